// Draws labels over the photo.

import { catalogue } from "./catalogue.js";
import { byId } from "./dom.js";
import { UNTOUCHED } from "./edits.js";

const WHITE = [255, 255, 255];
const DOUBT = [255, 40, 190];
const SURE = [10, 12, 24];

export function drawPicture(photo) {
  for (const id of ["picture", "overlay"]) Object.assign(byId(id), photo.grid);
  byId("stage").style.setProperty("--ratio", photo.grid.width / photo.grid.height);
  byId("picture").getContext("2d").drawImage(photo.picture, 0, 0);
}

// Classes are tints with white borders, and unsaved edits are striped.
export function drawOverlay(photo, labels, { opacity, confidence, superpixels }) {
  const { width, height } = photo.grid;
  const image = new ImageData(width, height);
  const { data } = image;
  const edited = photo.edits.values;
  const colours = [];
  for (const { id, colour } of catalogue.classes) colours[id] = colour;
  const stripe = Math.max(2, Math.round(width / 200));
  const strong = Math.min(1, opacity * 1.8);
  const onBorder = (grid, at, x, y) =>
    (x > 0 && grid[at] !== grid[at - 1]) || (y > 0 && grid[at] !== grid[at - width]);

  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at++) {
      let colour = colours[labels[at]];
      let alpha = opacity;
      if (onBorder(labels, at, x, y)) {
        colour = WHITE;
        alpha = strong;
      } else if (superpixels && onBorder(superpixels, at, x, y)) {
        colour = WHITE;
        alpha = 0.45;
      } else if (edited[at] !== UNTOUCHED) {
        if ((x + y) % (3 * stripe) < stripe) {
          colour ??= WHITE;
          alpha = Math.max(strong, 0.5);
        }
      } else if (confidence) {
        const doubt = Math.min(1, (100 - confidence[at]) / 45);
        for (let channel = 0; channel < 3; channel++) {
          data[4 * at + channel] = SURE[channel] + (DOUBT[channel] - SURE[channel]) * doubt;
        }
        data[4 * at + 3] = 255 * (opacity + (strong - opacity) * doubt);
        continue;
      }
      if (!colour) continue;
      for (let channel = 0; channel < 3; channel++) data[4 * at + channel] = colour[channel];
      data[4 * at + 3] = 255 * alpha;
    }
  }
  byId("overlay").getContext("2d").putImageData(image, 0, 0);
}

// Puts a marker over the photo, by shares of its sides; without them, hides it.
export function placeMarker(id, shares) {
  byId(id).hidden = !shares;
  for (const [side, share] of Object.entries(shares ?? {})) byId(id).style[side] = `${100 * share}%`;
}
