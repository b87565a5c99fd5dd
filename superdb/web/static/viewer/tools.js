// What each tool does when it is pressed, moved and released, in the image's coordinates.

import { accept, closePolygon, draw, labelToPaint, mend, newEdit } from "../model/editing.js";
import { corners, setCorners } from "../model/polygons.js";
import { guess, openPhoto, showsGuess } from "../model/resources.js";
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

const mending = (kind, facts = () => ({})) => ({
  ...dragging(() => ({ kind, size: 1, ...facts() })),
  release: () => state.sketch && mend(state.sketch),
});

const mendingAt = (kind) => ({
  click(at) {
    mayEdit();
    return isInside(at) && mend(newEdit({ kind, points: [snap(at, 1)] }));
  },
});

function addCorner(at) {
  const [corner, points] = [at.map(Math.round), corners()];
  mayEdit();
  labelToPaint();
  const isAtStart = points.length > 2 && Math.hypot(at[0] - points[0][0], at[1] - points[0][1]) * view().scale < CLOSING_DISTANCE;
  if (isAtStart) return closePolygon();
  if (String(corner) !== String(points.at(-1))) setCorners([...points, corner]);
}

// Zoomed out, only every few pixels are on show. This is the one that stands for a point.
export function shownPixel(at) {
  const { box: [left, top] = [0, 0], step = 1 } = (showsGuess() && guess.value) || {};
  return [left, top].map((start, axis) => start + Math.floor((at[axis] - start) / step) * step);
}

export function acceptAt(at) {
  mayEdit();
  if (!showsGuess()) throw new Error("Only a parse can be accepted. Show the layer Parse first.");
  return accept(at?.map(Math.floor));
}

function ask(at) {
  amend({ at: shownPixel(at).join() });
  update({ panel: "why" });
}

// Clicks act on release, because a first finger may turn out to be the start of a pinch.
export const tools = {
  brush: dragging(() => ({ kind: "stroke", label: labelToPaint(), size: state.brushSize })),
  eraser: dragging(() => ({ kind: "stroke", label: UNLABELLED, size: state.brushSize })),
  fill: dragging(() => ({ kind: "fill", label: labelToPaint(), size: 1, box: partInView().box })),
  polygon: { click: addCorner },
  accept: { click: (at) => isInside(at) && acceptAt(at) },
  cut: mending("cut"),
  join: mending("join"),
  add: mending("add", () => ({ label: labelToPaint() })),
  delete: mendingAt("delete"),
  grow: mendingAt("grow"),
  shrink: mendingAt("shrink"),
  ask: { click: (at) => isInside(at) && ask(at) },
  move: {},
};
