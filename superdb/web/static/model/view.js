// Which part of the photo is on the screen.

import { openPhoto } from "./resources.js";
import { state, update, watch } from "./state.js";

export const TILE = 512;
const MAX_SCALE = 64;
const REST_MILLISECONDS = 120;
const WHOLE_PIXELS = 400_000; // a photo this small is always parsed whole
const SNAP = 32; // so that a nudge asks for no new guess

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
export const density = () => Math.min(devicePixelRatio, 2);

function fitting([x, y, width, height], share) {
  const scale = share * Math.min(state.stage.width / width, state.stage.height / height);
  return { x: x + width / 2, y: y + height / 2, scale: Math.min(scale, MAX_SCALE) };
}

const whole = () => fitting([0, 0, openPhoto().width, openPhoto().height], 0.96);

// A photo that the user hasn't moved fits the stage, whatever its size.
export const view = () => (openPhoto() && state.stage ? (state.views[openPhoto().id] ?? whole()) : null);

function setView({ x, y, scale }) {
  const { id, width, height } = openPhoto();
  update({ views: { ...state.views, [id]: { x: clamp(x, 0, width), y: clamp(y, 0, height), scale } } });
}

export const fit = () => update({ views: { ...state.views, [openPhoto().id]: undefined } });

export function showBox(box) {
  const around = fitting(box, 0.6);
  if (around.scale <= whole().scale) fit();
  else setView({ ...around, scale: Math.min(around.scale, Math.max(8, whole().scale)) });
}

export function toImage([across, down]) {
  const { x, y, scale } = view();
  return [x + (across - state.stage.width / 2) / scale, y + (down - state.stage.height / 2) / scale];
}

export function pan(across, down) {
  const { x, y, scale } = view();
  setView({ x: x - across / scale, y: y - down / scale, scale });
}

// The point under `anchor` stays where it is on the screen.
export function zoom(factor, anchor = [state.stage.width / 2, state.stage.height / 2]) {
  const before = view();
  const scale = clamp(before.scale * factor, Math.min(whole().scale / 2, 1), MAX_SCALE);
  const [x, y] = toImage(anchor);
  const kept = before.scale / scale;
  setView({ x: x + (before.x - x) * kept, y: y + (before.y - y) * kept, scale });
}

// The level of the tiles to show, and the box in view as left, top, right and bottom.
export function visible() {
  const { width, height } = openPhoto();
  const coarsest = Math.max(0, Math.ceil(Math.log2(Math.max(width, height) / TILE)));
  const level = clamp(Math.floor(0.3 - Math.log2(view().scale * density())), 0, coarsest);
  const [left, top] = toImage([0, 0]);
  const [right, bottom] = toImage([state.stage.width, state.stage.height]);
  const edges = [Math.max(0, Math.floor(left)), Math.max(0, Math.floor(top)), Math.min(width, Math.ceil(right)), Math.min(height, Math.ceil(bottom))];
  return { level, coarsest, edges };
}

export function partInView() {
  const { id, width, height } = openPhoto();
  if (width * height <= WHOLE_PIXELS) return { photo: id, box: [0, 0, width, height], level: 0 };
  const { level, edges } = visible();
  const step = 2 ** level;
  const [left, top] = edges.map((edge) => Math.floor(edge / step / SNAP) * step * SNAP);
  const [, , right, bottom] = edges.map((edge) => Math.ceil(edge / step / SNAP) * step * SNAP);
  return { photo: id, box: [left, top, Math.min(right, width) - left, Math.min(bottom, height) - top], level };
}

// A region that a card or a link names is brought into view once, on arrival.
let shownRegion;
watch(
  () => [view() && state.route.box && `${state.route.photo} ${state.route.box}`],
  (region) => {
    if (region && region !== shownRegion) showBox(state.route.box.split(",").map(Number));
    shownRegion = region || shownRegion;
  },
);

let resting;
watch(
  () => [openPhoto()?.id, state.views, state.stage],
  (id) => {
    clearTimeout(resting);
    const measure = () => view() && update({ part: partInView() });
    if (id === state.part?.photo) resting = setTimeout(measure, REST_MILLISECONDS);
    else measure();
  },
);
