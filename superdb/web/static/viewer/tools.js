// What each tool does when it is pressed, moved and released, in the image's coordinates.

import { accept, draw, newEdit } from "../model/editing.js";
import { chosenClass, openPhoto, showsGuess } from "../model/resources.js";
import { amend } from "../model/route.js";
import { UNLABELLED, state, update } from "../model/state.js";
import { partInView, view } from "../model/view.js";

const CLOSING_DISTANCE = 8; // on the screen

const isInside = ([x, y]) => x >= 0 && y >= 0 && x < openPhoto().width && y < openPhoto().height;

// An odd brush is centred on a pixel and an even one on a corner, so both are as wide as they say.
export const snap = (at, size) => at.map((value) => (size % 2 ? Math.floor(value) + 0.5 : Math.round(value)));

function mayEdit() {
  if (state.route.revision) throw new Error("This is an earlier revision. Show the current one to paint.");
  if (state.layer === "none") throw new Error("Labels are hidden. Show another layer to paint.");
}

function labelToPaint() {
  if (!chosenClass()) throw new Error("Choose a class to paint first, or make one with New class.");
  return chosenClass().id;
}

function extend(at) {
  const { sketch } = state;
  if (sketch && String(at) !== String(sketch.points.at(-1))) update({ sketch: { ...sketch, points: [...sketch.points, at] } });
}

const dragging = (facts) => ({
  press(at) {
    mayEdit();
    const edit = newEdit(facts());
    update({ sketch: { ...edit, points: [snap(at, edit.size)] } });
  },
  move: (at) => state.sketch && extend(snap(at, state.sketch.size)),
  release: () => state.sketch && draw(state.sketch),
});

export function closePolygon() {
  if (state.sketch?.kind === "polygon" && state.sketch.points.length > 2) return draw(state.sketch);
}

function addCorner(at) {
  const corner = at.map(Math.round);
  mayEdit();
  if (!state.sketch) return update({ sketch: newEdit({ kind: "polygon", label: labelToPaint(), points: [corner] }) });
  const [x, y] = state.sketch.points[0];
  const isAtStart = Math.hypot(at[0] - x, at[1] - y) * view().scale < CLOSING_DISTANCE;
  return isAtStart && state.sketch.points.length > 2 ? closePolygon() : extend(corner);
}

export function acceptAt(at) {
  mayEdit();
  if (!showsGuess()) throw new Error("Only a parse can be accepted. Show the layer Parse first.");
  return accept(at?.map(Math.floor));
}

function ask(at) {
  amend({ at: at.map(Math.floor).join() });
  update({ panel: "why" });
}

// Clicks act on release, because a first finger may turn out to be the start of a pinch.
export const tools = {
  brush: dragging(() => ({ kind: "stroke", label: labelToPaint(), size: state.brushSize })),
  eraser: dragging(() => ({ kind: "stroke", label: UNLABELLED, size: state.brushSize })),
  fill: dragging(() => ({ kind: "fill", label: labelToPaint(), size: 1, box: partInView().box })),
  polygon: { click: addCorner },
  accept: { click: (at) => isInside(at) && acceptAt(at) },
  ask: { click: (at) => isInside(at) && ask(at) },
  move: {},
};
