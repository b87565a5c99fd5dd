// Changes to a photo's unsaved labels. The server keeps them, so they outlast the tab and itself.

import { Disconnected, json, request } from "./api.js";
import { connected, refresh } from "./connection.js";
import { openPhoto, photo, plane, shownLabels, workingArea } from "./resources.js";
import { state, update } from "./state.js";
import { during, tell } from "./tasks.js";

let last = Promise.resolve();
let waiting = 0;

async function persistently(work) {
  for (;;) {
    await connected();
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Disconnected)) throw error;
    }
  }
}

// Runs after all that was asked for before, and waits for a server that is away.
function inTurn(work) {
  waiting++;
  const done = last.then(() => persistently(work)).finally(() => waiting--);
  last = done.catch(() => {});
  return done;
}

function command(name, query, body) {
  const { id } = openPhoto();
  return inTurn(async () => {
    const about = await json("POST", `photos/${id}/${name}`, query, { body });
    if (photo.value?.id === id) photo.put(about);
    return about;
  });
}

const forget = (test) => update({ sketches: state.sketches.filter((each) => !test(each)) });

// Called once the tiles on show are those of the photo's latest version.
export function forgetShownSketches() {
  if (state.sketches.some(({ isKept }) => isKept)) forget(({ isKept }) => isKept);
}

export const newEdit = (facts) => ({ id: crypto.randomUUID(), plane: plane(), ...facts });

export async function draw(edit) {
  const sketch = { ...edit, photo: openPhoto().id };
  update({ sketch: null, sketches: [...state.sketches, sketch] });
  try {
    await command("edits", {}, edit);
    sketch.isKept = true;
    update({ sketches: [...state.sketches] });
  } catch (error) {
    forget((each) => each === sketch);
    throw error;
  }
}

// With a point, the one region there. The server does it at the image's own resolution.
export function accept(point) {
  const edit = newEdit({ kind: "accept", method: state.method, point, ...workingArea() });
  return during("Accepting…", () => command("edits", {}, edit));
}

export function undo() {
  const { sketch } = state;
  if (!sketch) return command("undo");
  const isLong = sketch.kind === "polygon" && sketch.points.length > 1;
  update({ sketch: isLong ? { ...sketch, points: sketch.points.slice(0, -1) } : null });
}

export const redo = () => state.sketch || command("redo");
export const discard = () => command("discard");
export const takeAsNew = () => command("renew");

export async function save() {
  if (state.sketch?.kind === "polygon" && state.sketch.points.length > 2) draw(state.sketch);
  const { name, pieces } = await during("Saving…", () => command("commit").finally(refresh));
  const isEvidence = pieces.some(({ split }) => split === "train");
  tell(pieces.length ? `Saved ${name}.${isEvidence ? " The next parse learns from it." : ""}` : "Nothing is labelled, so nothing was saved.");
}

export async function download(format) {
  const { id } = openPhoto();
  const query = { format, plane: plane(), ...shownLabels(), ...workingArea() };
  const response = await during("Preparing the download…", () => inTurn(() => request("GET", `photos/${id}/download`, query)));
  const href = URL.createObjectURL(await response.blob());
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

addEventListener("beforeunload", (event) => waiting && event.preventDefault());
