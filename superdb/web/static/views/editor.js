// The page Label: the bars around the stage.

import { closePolygon, redo, save, undo } from "../model/editing.js";
import { corners } from "../model/polygons.js";
import { neighbour, place, step } from "../model/queueing.js";
import { OBJECT_TOOLS, collection, guess, openPhoto, photo, plane, queue, showsGuess, storedPiece, titleOf } from "../model/resources.js";
import { amend, go } from "../model/route.js";
import { state, update, watch } from "../model/state.js";
import { change } from "../model/tasks.js";
import { clamp, fit, showBox, view, zoom } from "../model/view.js";
import { labelledSpots } from "../viewer/layers.js";
import { acceptAt } from "../viewer/tools.js";
import { bindRadios, byId, counted, element, list, say } from "./dom.js";

const HINTS = {
  brush: "Paint where the parse is wrong.",
  polygon: "Click each corner, then the first again.",
  fill: "Drag over patches of one colour.",
  eraser: "Takes labels away.",
  accept: "Click a region of the parse to keep it.",
  cut: "Draw a line across an object, to make it two.",
  join: "Drag from one object into another.",
  add: "Draw around an object that was missed.",
  delete: "Click an object that isn't one.",
  grow: "Click an object to widen it by a pixel.",
  shrink: "Click an object to narrow it by a pixel.",
  ask: "Click a point to see what decided it.",
  move: "Drag to move, and scroll or pinch to zoom.",
};

export const setBrushSize = (size) => update({ brushSize: clamp(Math.round(size) || 1, 1, Number(byId("brush-size").max)) });

function welcome() {
  if (photo.error && state.route.photo) return ["This photo can't be opened", photo.error.message];
  if (queue.value?.photos.some(({ is_done }) => !is_done)) {
    return ["Choosing the most useful photo…", "Or pick one yourself under Queue."];
  }
  return [
    queue.value?.photos.length ? "The queue is done. Drop more photos here" : "Drop photos here",
    collection.value?.methods.length
      ? "Each is labelled from what the collection holds. Paint where that is wrong, and save."
      : "Nothing has been taught yet. Open a photo, make two classes, and paint a stroke of each.",
  ];
}

function showPhotoBar() {
  const backText = byId("back").appendChild(element("span", { className: "name" }));
  byId("back").onclick = () => history.back();
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  const goOn = () => go({ page: "label", photo: neighbour(1)?.id, among: "queue" });
  byId("go-on").onclick = () => (neighbour(1) ? goOn() : go({ page: collection.value?.methods.length ? "collection" : "queue" }));
  byId("take-off").onclick = async () => {
    await change("Taking off…", "DELETE", `queue/${state.route.photo}`);
    go({ page: "label" });
  };
  let spot = 0;
  byId("next-spot").onclick = () => showBox(labelledSpots()[spot++ % labelledSpots().length].box);
  Object.entries({ save, undo, redo }).forEach(([id, act]) => (byId(id).onclick = () => act()));
  watch(
    () => [openPhoto(), photo.error, state.route, queue.value, collection.value, storedPiece()],
    (open, error, route, listing) => {
      const isWelcoming = !route.photo || Boolean(error);
      byId("welcome").hidden = !isWelcoming || !listing;
      byId("editor").hidden = isWelcoming;
      const [title, text] = welcome();
      say("welcome-title", title);
      say("welcome-text", text);
      byId("go-on").hidden = !error;
      byId("take-off").hidden = !error || place() < 0;

      const from = history.state?.from;
      Object.assign(byId("back"), { hidden: !from, ariaLabel: `Back to ${from}` });
      backText.textContent = from;
      Object.assign(byId("photo-name"), { textContent: open ? titleOf(open.name) : "Opening…", title: open?.name ?? "" });
      const [piece, spots] = [storedPiece() ?? open?.pieces[0], open ? labelledSpots().length : 0];
      const where = piece ? `in ${piece.split}` : "not saved yet";
      say("next-spot", spots && `${counted(spots, "labelled spot")} ›`);
      byId("photo-facts").textContent = open ? `${open.width} × ${open.height} · ${where}` : "";
      byId("steps").hidden = place() < 0 || listing.photos.length < 2;
      say("place", `${listing?.photos[place()]?.is_done ? "✓ " : ""}${place() + 1} of ${listing?.photos.length}`);
      byId("previous").disabled = !neighbour(-1);
      byId("next").disabled = !neighbour(1);
    },
  );
  watch(
    () => [openPhoto(), state.sketches, Boolean(state.sketch || corners().length)],
    (open, sketches, isSketching) => {
      const hasWork = Boolean(open && (open.unsaved || isSketching || sketches.some((each) => each.photo === open.id)));
      byId("save").disabled = byId("undo").disabled = !hasWork;
      byId("redo").disabled = !open?.undone;
    },
  );
}

function showOptions() {
  ["tool", "layer", "panel"].forEach(bindRadios);
  byId("brush-size").oninput = ({ target }) => target.value && setBrushSize(target.valueAsNumber);
  byId("brush-slider").oninput = ({ target }) => setBrushSize(2 ** target.valueAsNumber);
  byId("accept-all").onclick = async () => acceptAt();
  byId("objects-tool").onclick = () => update({ tool: "cut" });
  byId("close-polygon").onclick = closePolygon;
  watch(() => [state.tool], () => update({ sketch: null }));
  watch(
    () => [state.tool, state.brushSize, corners().length > 2, showsGuess() && Boolean(guess.value?.labels)],
    (tool, size, mayClose, hasGuess) => {
      byId("stage").dataset.tool = tool;
      say("hint", HINTS[tool]);
      byId("object-tools").hidden = !OBJECT_TOOLS.includes(tool);
      byId("objects-tool").ariaPressed = OBJECT_TOOLS.includes(tool);
      byId("brush-setting").hidden = tool !== "brush" && tool !== "eraser";
      byId("brush-size").value = size;
      if (Math.round(2 ** byId("brush-slider").valueAsNumber) !== size) byId("brush-slider").value = Math.log2(size);
      Object.assign(byId("accept-all"), { hidden: tool !== "accept", disabled: !hasGuess });
      Object.assign(byId("close-polygon"), { hidden: tool !== "polygon", disabled: !mayClose });
    },
  );
  watch(
    () => [state.panel],
    (panel) => document.querySelectorAll(".panel").forEach((each) => (each.hidden = each.id !== `${panel}-panel`)),
  );
}

// A stack's planes are numbered with the last axis running fastest.
function sliceName({ axes }) {
  let rest = plane();
  return Object.entries(axes).reverse().map(([axis, length]) => {
    const at = rest % length;
    rest = Math.floor(rest / length);
    return `${axis} ${at + 1}/${length}`;
  }).reverse().join(" · ");
}

function showViewControls() {
  byId("zoom-in").onclick = () => view() && zoom(2);
  byId("zoom-out").onclick = () => view() && zoom(0.5);
  byId("fit").onclick = () => view() && fit();
  watch(
    () => [view()?.scale ?? 1],
    (scale) => say("fit", `${Number((100 * scale).toPrecision(scale < 0.1 ? 1 : 4)).toFixed(scale < 0.01 ? 1 : 0)}%`),
  );
  byId("slice").oninput = ({ target }) => amend({ plane: target.value, revision: null });
  watch(
    () => [openPhoto(), plane()],
    (open, value) => {
      byId("slices").hidden = !(open?.planes > 1);
      if (!open) return;
      Object.assign(byId("slice"), { max: open.planes - 1, value });
      say("slice-name", sliceName(open));
      list(byId("labelled-slices"), open.labelled_planes, (each) => element("option", { value: each }));
    },
  );
}

export function showEditor() {
  showPhotoBar();
  showOptions();
  showViewControls();
}
