// Opens photos, from files or from the collection, without losing unsaved work.

import { catalogue, refreshCatalogue } from "./catalogue.js";
import { byId } from "./dom.js";
import { edit } from "./editor.js";
import { whileShowing } from "./notices.js";
import { Photo } from "./photo.js";

// The last is being edited. Those before it wait while the user looks at their reasons.
let trail = [];
let latestOpening;

const hasUnsaved = (steps) => steps.some(({ photo }) => photo.edits.any);
const mayDrop = (steps) => !hasUnsaved(steps) || confirm("Discard the labels that you haven't saved?");

function showLast() {
  const { photo, view } = trail.at(-1);
  const earlier = trail.at(-2)?.photo.name ?? view.from;
  Object.assign(byId("back"), { hidden: !earlier, textContent: `← Back to ${earlier}` });
  location.hash = "label";
  dispatchEvent(new Event("hashchange")); // at once, so that the editor can take the focus
  return edit(photo, view);
}

async function open(load, view, kept = []) {
  if (!mayDrop(trail.slice(kept.length))) return;
  const opening = (latestOpening = whileShowing("Opening…", () => Promise.all([load(), refreshCatalogue()])));
  const [photo] = await opening;
  if (opening !== latestOpening) return;
  photo.onSaved = view.onSaved;
  trail = [...kept, { photo, view }];
  await showLast();
}

async function openFile(file) {
  if (!file) return;
  if (file.size > catalogue.max_upload_bytes) {
    throw new Error(`${file.name} is over ${catalogue.max_upload_bytes / 1e6} MB. Save it as a JPEG.`);
  }
  await open(() => Photo.fromFile(file), {});
}

// `view.from` names the page to go back to.
export const openStored = (image, view, kept) =>
  open(() => Photo.fromCollection(image), { showTruth: true, ...view }, kept);

export const openReason = ({ image, box }) => openStored(image, { box }, trail);

function goBack() {
  if (trail.length === 1) {
    location.hash = trail[0].view.from;
  } else if (mayDrop(trail.slice(-1))) {
    trail = trail.slice(0, -1);
    return showLast();
  }
}

export function watchOpening() {
  const picker = byId("file");
  for (const button of document.querySelectorAll(".choose")) button.onclick = () => picker.click();
  picker.onchange = () => {
    openFile(picker.files[0]);
    picker.value = "";
  };
  byId("back").onclick = goBack;
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") openFile(event.dataTransfer.files[0]);
    });
  }
  addEventListener("paste", (event) => openFile(event.clipboardData.files[0]));
  addEventListener("beforeunload", (event) => hasUnsaved(trail) && event.preventDefault());
}
