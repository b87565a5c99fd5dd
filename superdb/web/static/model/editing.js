// Changes to a photo's unsaved labels. The server keeps them, so they outlast the tab and itself.

import { Disconnected, json, request } from "./api.js";
import { connected, refresh } from "./connection.js";
import { corners, setCorners } from "./polygons.js";
import { chosenClass, openPhoto, photo, plane, resultsQuery, showsGuess, workingArea } from "./resources.js";
import { amend, link } from "./route.js";
import { state, update, watch } from "./state.js";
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

export function labelToPaint() {
  if (!chosenClass()) throw new Error("Choose a class to paint first, or make one with New class.");
  return chosenClass().id;
}

// It has the class that is chosen as it closes.
export function closePolygon() {
  if (corners().length < 3) return;
  const edit = newEdit({ kind: "polygon", label: labelToPaint(), points: corners() });
  setCorners([]);
  return draw(edit);
}

// The server works out what becomes of the objects that a line or a point touches.
export function mend(edit) {
  update({ sketch: null });
  return during("Mending…", () => command("edits", {}, { ...edit, method: state.method, ...workingArea() }));
}

export function undo() {
  if (state.sketch) return update({ sketch: null });
  return state.tool === "polygon" && corners().length ? setCorners(corners().slice(0, -1)) : command("undo");
}

export const redo = () => state.sketch || command("redo");
export const discard = () => command("discard");
export const takeAsNew = () => command("renew");

export async function save() {
  closePolygon();
  const { name, pieces } = await during("Saving…", () => command("commit").finally(refresh));
  const isEvidence = pieces.some(({ split }) => split === "train");
  tell(pieces.length ? `Saved ${name}.${isEvidence ? " The next parse learns from it." : ""}` : "Nothing is labelled, so nothing was saved.");
}

export async function saveAs(path, query) {
  const response = await inTurn(() => request("GET", path, query));
  const href = URL.createObjectURL(await response.blob());
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Labels are those of the layer on show. Tables are the same on every layer.
export function download(format) {
  const labels = showsGuess() || format === "measurements" ? "parse" : "truth";
  const query = { format, labels, plane: plane(), ...resultsQuery(), ...workingArea() };
  return during("Preparing the download…", () => saveAs(`photos/${openPhoto().id}/download`, query));
}

// A server on another port can't be called from here, so unsent strokes travel in its link.
export function moveTo(text) {
  const address = URL.parse(text.trim());
  if (address?.protocol !== "http:" || !["127.0.0.1", "localhost"].includes(address.hostname)) {
    throw new Error("That is not a link of superdb's. It starts with http://127.0.0.1.");
  }
  const unsent = { database: state.status.database, edits: state.sketches.filter(({ isKept }) => !isKept) };
  address.hash = link({ ...state.route, unsent: JSON.stringify(unsent) });
  waiting = 0;
  location.assign(address);
}

watch(
  () => [state.status && state.route.unsent],
  async (unsent) => {
    if (!unsent) return;
    const { database, edits } = JSON.parse(unsent);
    if (database !== state.status.database) throw new Error("This server has another collection. Go back, and use a link to the same one.");
    for (const { photo: id, ...body } of edits) await json("POST", `photos/${encodeURIComponent(id)}/edits`, {}, { body });
    amend({ unsent: null });
    await refresh();
  },
);

addEventListener("beforeunload", (event) => waiting && event.preventDefault());
