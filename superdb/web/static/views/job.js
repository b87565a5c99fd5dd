// Results for a whole stack, scene or queue, which the server works out in the background.

import { address } from "../model/api.js";
import { saveAs } from "../model/editing.js";
import { collection, job, openPhoto, queue } from "../model/resources.js";
import { state, watch } from "../model/state.js";
import { change, during } from "../model/tasks.js";
import { button, byId, counted, element, meter, percent } from "./dom.js";
import { ask } from "./question.js";

const NAMED = 3;

async function start(photo, hasUnsaved) {
  const text = "It goes by what is saved, so unsaved changes have no part in it.";
  if (hasUnsaved && !(await ask({ title: "Start without the unsaved changes?", text, action: "Start" }))) return;
  await change("Starting…", "POST", "job", { photo, method: state.method });
}

const some = (names) => names.slice(0, NAMED).join(" ") + (names.length > NAMED ? ` And ${names.length - NAMED} more.` : "");

function content({ name, state: stage, progress, problems, unfamiliar }) {
  const text = (words) => element("span", {}, words);
  const end = (words) => button(words, () => change("Ending…", "DELETE", "job"));
  const subject = name === "queue" ? "the queue" : name;
  if (stage === "running") return [text(`Measuring ${subject}`), meter(progress), text(percent(progress)), end("Cancel")];
  if (stage === "failed") return [text(`Measuring ${subject} failed. ${some(problems)}`), end("Close")];
  const cautions = [
    problems.length && `Left out: ${some(problems)}`,
    unfamiliar.length && `${counted(unfamiliar.length, "image is", "images are")} unlike the labelled ones; see the column unfamiliar.`,
  ];
  const fetchIt = () => Object.assign(element("a"), { href: address("job/download"), download: "" }).click();
  return [text([`The results of ${subject} are ready.`, ...cautions].filter(Boolean).join(" ")), button("Download them", fetchIt, "primary"), end("Close")];
}

export function showJob() {
  byId("measure-whole").onclick = () => start(openPhoto().id, openPhoto().unsaved);
  byId("measure-queue").onclick = () => start(null, queue.value.unsaved.length);
  byId("export").onclick = () => during("Exporting…", () => saveAs("segmenter"));
  watch(
    () => [job.value, openPhoto(), collection.value, queue.value],
    (running, open, known, listing) => {
      byId("job").hidden = !running;
      byId("job").replaceChildren(...(running ? content(running) : []));
      const canStart = Boolean(known?.methods.length) && running?.state !== "running";
      const whole = open?.planes > 1 ? "stack" : open?.by_window && "scene";
      Object.assign(byId("measure-whole"), { hidden: !whole, disabled: !canStart, textContent: `Measure the whole ${whole}` });
      byId("measure-queue").disabled = !(canStart && listing?.photos.length);
      byId("export").disabled = !known?.methods.includes("exemplar");
    },
  );
}
