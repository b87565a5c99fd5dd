// Draws the stage: the picture, the guess over it, people's labels over that, and then marks.

import { address, request } from "../model/api.js";
import { forgetShownSketches } from "../model/editing.js";
import { corners } from "../model/polygons.js";
import { OBJECT_TOOLS, chosenClass, classOf, collection, guess, openPhoto, openSuspect, outlines, plane, point, showsGuess } from "../model/resources.js";
import { UNLABELLED, state, update, watch } from "../model/state.js";
import { TILE, density, view, visible } from "../model/view.js";
import { byId } from "../views/dom.js";
import { displayOf } from "../views/display.js";
import { doubtPicture, labelPicture, outlinePicture } from "./colouring.js";
import { Tiles } from "./tiles.js";

const NAMES = ["picture", "guess", "labels", "marks"];
const contexts = Object.fromEntries(NAMES.map((name) => [name, byId(`${name}-layer`).getContext("2d")]));
const outdated = new Set();
const [pictureTiles, labelTiles] = [new Tiles(() => redraw("picture")), new Tiles(() => redraw("labels", "guess"))];
const isCurrent = { picture: false, labels: false };
const scratch = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

function toCanvas(x, y) {
  const [centre, { width, height }] = [view(), state.stage];
  return [(width / 2 + (x - centre.x) * centre.scale) * density(), (height / 2 + (y - centre.y) * centre.scale) * density()];
}

// Draws what lies within `edges` of an image whose corner is at x, y and whose pixels span `step`.
// Corners are rounded to the canvas's pixels, or seams would show between tiles.
function blit(context, image, { x, y, step, edges }) {
  const seen = visible().edges;
  const start = (origin, axis) => Math.max(0, Math.floor((Math.max(edges[axis], seen[axis]) - origin) / step));
  const end = (origin, axis, size) => Math.min(size, Math.ceil((Math.min(edges[axis], seen[axis]) - origin) / step));
  const [left, top, right, bottom] = [start(x, 0), start(y, 1), end(x, 2, image.width), end(y, 3, image.height)];
  if (right <= left || bottom <= top) return;
  const { width, height } = openPhoto();
  const corner = (across, down) => toCanvas(Math.min(x + across * step, width), Math.min(y + down * step, height)).map(Math.round);
  const [from, to] = [corner(left, top), corner(right, bottom)];
  context.drawImage(image, left, top, right - left, bottom - top, ...from, to[0] - from[0], to[1] - from[1]);
}

function drawPicture(context) {
  const [{ id }, sight] = [openPhoto(), visible()];
  const query = { plane: plane(), ...displayOf(id) };
  const load = async (name) => createImageBitmap(await (await request("GET", `photos/${id}/tiles/${name}`, query)).blob());
  const want = (part) => pictureTiles.want(id, JSON.stringify(query), part, load);
  want({ ...sight, level: sight.coarsest });
  isCurrent.picture = want(sight);
  for (const tile of pictureTiles.shown(sight)) {
    context.imageSmoothingEnabled = view().scale < 3 || tile.step > 1;
    blit(context, tile.content, tile);
  }
}

function trace(context, points) {
  context.beginPath();
  for (const at of points) context.lineTo(...at);
}

// At the tiles' own resolution, so that a stroke looks as it will be stored.
function drawSketch(context, { kind, points, size, label }, { level, edges }) {
  const step = 2 ** level;
  const [x, y] = edges.map((edge) => Math.floor(edge / step) * step);
  const { canvas } = scratch;
  [canvas.width, canvas.height] = [Math.ceil((edges[2] - x) / step), Math.ceil((edges[3] - y) / step)];
  scratch.setTransform(1 / step, 0, 0, 1 / step, -x / step, -y / step);
  const colour = `rgb(${classOf(label)?.colour ?? "0 0 0"})`;
  Object.assign(scratch, { fillStyle: colour, strokeStyle: colour, lineCap: "round", lineJoin: "round", lineWidth: Math.max(size ?? 1, step) });
  trace(scratch, [[points[0][0] + 0.001, points[0][1]], ...points]); // a dot needs some length
  if (kind === "polygon") scratch.fill();
  else scratch.stroke();
  if (view().scale >= 3) {
    const image = scratch.getImageData(0, 0, canvas.width, canvas.height);
    for (let at = 3; at < image.data.length; at += 4) image.data[at] = image.data[at] > 127 ? 255 : 0;
    scratch.putImageData(image, 0, 0);
  }
  context.globalCompositeOperation = label === UNLABELLED ? "destination-out" : "source-over";
  blit(context, canvas, { x, y, step, edges });
}

const isMending = () => OBJECT_TOOLS.includes(state.sketch?.kind);

function drawLabels(context) {
  const [{ id, version }, sight] = [openPhoto(), visible()];
  const query = { plane: plane(), revision: state.route.revision, piece: state.route.piece };
  const load = async (name) => {
    const response = await request("GET", `photos/${id}/labels/${name}`, query);
    return response.status === 204 ? null : { labels: new Uint16Array(await response.arrayBuffer()), columns: Number(response.headers.get("X-Columns")) };
  };
  isCurrent.labels = labelTiles.want(JSON.stringify([id, query]), version, sight, load);
  if (isCurrent.labels) forgetShownSketches();
  if (state.layer !== "none") {
    for (const tile of labelTiles.shown(sight)) blit(context, labelPicture(tile.content), tile);
  }
  const waiting = state.sketches.filter((each) => each.photo === id && each.plane === plane());
  const polygon = corners().length && { kind: "polygon", label: chosenClass()?.id, points: corners() };
  for (const sketch of [...waiting, polygon, !isMending() && state.sketch].filter(Boolean)) drawSketch(context, sketch, sight);
}

const shownGuess = () => (showsGuess() && guess.value?.labels ? guess.value : null);
const edgesOf = ([x, y, width, height]) => [x, y, x + width, y + height];

function drawGuess(context) {
  const shown = shownGuess();
  if (!shown) return;
  const picture = state.layer === "doubt" ? doubtPicture(shown) : labelPicture(shown);
  blit(context, picture, { x: shown.box[0], y: shown.box[1], step: shown.step, edges: edgesOf(shown.box) });
  context.globalCompositeOperation = "destination-out";
  context.drawImage(contexts.labels.canvas, 0, 0);
}

// White on black, to be seen on any picture.
function outline(context, colour = "#fff", dashes = []) {
  for (const [strokeStyle, width, pattern] of [["#000a", 3, []], [colour, 1.5, dashes]]) {
    Object.assign(context, { strokeStyle, lineWidth: width * density() }).setLineDash(pattern);
    context.stroke();
  }
}

function ring(context, at, radius) {
  context.beginPath();
  context.arc(...toCanvas(...at), radius * density(), 0, 2 * Math.PI);
  outline(context);
}

function frame(context, box, ...style) {
  const [left, top, right, bottom] = edgesOf(box);
  trace(context, [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]].map((at) => toCanvas(...at)));
  outline(context, ...style);
}

let suspectPicture = new Image();

function drawSuspect(context, { id, box }) {
  if (suspectPicture.id !== id) {
    suspectPicture = Object.assign(new Image(), { id, src: address(`audit/${id}/pixels`), onload: () => redraw("marks") });
  }
  if (suspectPicture.naturalWidth) blit(context, suspectPicture, { x: box[0], y: box[1], step: 1, edges: edgesOf(box) });
}

// A large scene is stored in squares, each of which holds some saved labels.
export const labelledSpots = () => openPhoto().pieces.filter((each) => each.plane === plane() && each.box[2] * each.box[3] < openPhoto().width * openPhoto().height);

function drawMarks(context) {
  const { sketch, cursor, tool, route } = state;
  if (outlines.wanted() && outlines.value) {
    const { box, step } = outlines.value;
    blit(context, outlinePicture(outlines.value), { x: box[0], y: box[1], step, edges: edgesOf(box) });
  }
  for (const { box } of labelledSpots()) frame(context, box, "#7ddba3");
  if (openSuspect()?.outcome === "open") drawSuspect(context, openSuspect());
  if (route.box) frame(context, route.box.split(",").map(Number), "#ffe600");
  if (shownGuess() && openPhoto().by_window) frame(context, shownGuess().box, "#fff", [8, 8]);
  if (point()) for (const radius of [1.5, 8]) ring(context, point().map((at) => at + 0.5), radius);
  if (isMending()) {
    trace(context, sketch.points.map((at) => toCanvas(...at)));
    outline(context, "#ffe600");
  }
  if (corners().length) {
    trace(context, [...corners(), ...(cursor && tool === "polygon" ? [cursor] : [])].map((at) => toCanvas(...at)));
    outline(context);
    corners().forEach((at, number) => ring(context, at, number ? 2 : 6));
  }
  if (!cursor) return;
  if (tool === "brush" || tool === "eraser") ring(context, cursor, Math.max(2, (state.brushSize * view().scale) / 2));
  else if (cursor.isKeyboard) ring(context, cursor, 5);
}

const painters = { picture: drawPicture, labels: drawLabels, guess: drawGuess, marks: drawMarks };

function drawFrame() {
  for (const [name, paint] of Object.entries(painters)) {
    if (!outdated.delete(name)) continue;
    const context = contexts[name];
    const size = { width: Math.round((state.stage?.width ?? 1) * density()), height: Math.round((state.stage?.height ?? 1) * density()) };
    if (context.canvas.width !== size.width || context.canvas.height !== size.height) Object.assign(context.canvas, size);
    context.reset();
    context.imageSmoothingEnabled = false;
    if (view()) paint(context);
  }
  markBusy();
}

function markBusy() {
  const isBehind = outdated.size || !isCurrent.picture || !isCurrent.labels || guess.isBehind || state.sketches.length;
  byId("stage").ariaBusy = Boolean(isBehind);
}

function redraw(...names) {
  if (!outdated.size) requestAnimationFrame(drawFrame);
  for (const name of names) outdated.add(name);
  markBusy();
}

// What people labelled at a point, if every pixel is on show, and what the guess is there.
export function labelsAt([x, y]) {
  const sample = ({ labels, columns }, left, top, step) => {
    const [column, row] = [Math.floor((x - left) / step), Math.floor((y - top) / step)];
    return column >= 0 && column < columns ? classOf(labels[row * columns + column]) : undefined;
  };
  const [tile] = labelTiles.shown({ ...visible(), edges: [x, y, x + 1 / TILE, y + 1 / TILE] });
  const shown = shownGuess();
  return { own: tile?.step === 1 && sample(tile.content, tile.x, tile.y, tile.step), guessed: shown && sample(shown, shown.box[0], shown.box[1], shown.step) };
}

export function showLayers() {
  new ResizeObserver(([{ contentRect: { width, height } }]) => width && height && update({ stage: { width, height } })).observe(byId("stage"));
  watch(() => [openPhoto(), state.route, state.views, state.stage, state.connection], () => redraw(...NAMES));
  watch(() => [state.displays], () => redraw("picture"));
  watch(() => [state.sketch, state.sketches, corners(), chosenClass(), state.layer, collection.value], () => redraw("labels", "guess", "marks"));
  watch(() => [guess.value, guess.isBehind], () => redraw("guess", "marks"));
  watch(() => [state.cursor, state.tool, state.brushSize, openSuspect(), outlines.value, state.panel], () => redraw("marks"));
  watch(
    () => [state.opacity],
    (opacity) => {
      contexts.guess.canvas.style.opacity = opacity ** 1.4;
      contexts.labels.canvas.style.opacity = Math.max(0.1, opacity ** 0.7);
    },
  );
}
