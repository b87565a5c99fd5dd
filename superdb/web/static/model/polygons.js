// Each photo's open polygon. The browser keeps them, so they outlast other tools, photos and a reload.

import { openPhoto, plane } from "./resources.js";
import { state, update } from "./state.js";

const KEY = "superdb polygons";
const read = () => JSON.parse(localStorage.getItem(KEY)) ?? {};
const place = () => `${state.status?.database} ${openPhoto()?.id} ${plane()}`;
const NONE = [];

export const corners = () => state.polygons[place()] ?? NONE;

export function setCorners(points) {
  localStorage.setItem(KEY, JSON.stringify({ ...read(), [place()]: points.length ? points : undefined }));
  update({ polygons: read() });
}

addEventListener("storage", () => update({ polygons: read() }));
update({ polygons: read() });
