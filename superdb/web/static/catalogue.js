// The collection's classes, methods and size, as last read.

import { json } from "./api.js";
import { byId, counted } from "./dom.js";

export const UNLABELLED = 65535;
export const catalogue = { classes: [], methods: [], classById: new Map() };

export async function refreshCatalogue() {
  Object.assign(catalogue, await json("GET", "collection"));
  const { classes, images, methods, max_upload_bytes: limit } = catalogue;
  catalogue.classById = new Map(classes.map((each) => [each.id, each]));
  const total = Object.values(images).reduce((sum, count) => sum + count, 0);
  byId("totals").textContent =
    `${counted(total, "image", "images")} · ${counted(classes.length, "class", "classes")}`;
  byId("upload-limit").textContent = `JPEG, PNG, WebP or TIFF, up to ${limit / 1e6} MB`;
  byId("welcome-text").textContent = methods.length
    ? "superdb labels every pixel, shows which stored regions decided it, and learns from your corrections."
    : "Nothing has been taught yet. Open a photo, name a few classes and paint a stroke on each: superdb labels the rest.";
}
