// The ways of writing into a photo's edits.

import { UNLABELLED } from "./catalogue.js";
import { UNTOUCHED } from "./edits.js";

function dab(photo, x, y, radius, label) {
  const { width, height } = photo.grid;
  for (let row = Math.max(0, y - radius); row <= Math.min(height - 1, y + radius); row++) {
    const reach = Math.floor(Math.sqrt(radius ** 2 - (row - y) ** 2));
    const [left, right] = [Math.max(0, x - reach), Math.min(width, x + reach + 1)];
    photo.edits.values.fill(label, row * width + left, row * width + right);
  }
}

function pointsBetween(from, to) {
  const steps = Math.max(Math.abs(to.x - from.x), Math.abs(to.y - from.y), 1);
  const along = (start, end, step) => Math.round(start + ((end - start) * step) / steps);
  return Array.from({ length: steps + 1 }, (_, step) => ({
    x: along(from.x, to.x, step),
    y: along(from.y, to.y, step),
  }));
}

export function brush(photo, from, to, radius, label) {
  for (const { x, y } of pointsBetween(from, to)) dab(photo, x, y, radius, label);
}

export function fill(photo, from, to, label) {
  const { superpixels, edits } = photo;
  const crossed = [];
  for (const point of pointsBetween(from, to)) crossed[superpixels[photo.indexOf(point)]] = true;
  superpixels.forEach((number, at) => crossed[number] && (edits.values[at] = label));
}

// Accepting takes the parse's label wherever the user hasn't painted.
export function acceptRegion(photo, point) {
  const { labels } = photo.parse;
  const { values } = photo.edits;
  const { width } = photo.grid;
  const waiting = [photo.indexOf(point)];
  const label = labels[waiting[0]];
  while (waiting.length) {
    const at = waiting.pop();
    if (labels[at] !== label || values[at] !== UNTOUCHED) continue;
    values[at] = label;
    waiting.push(at - width, at + width);
    if (at % width > 0) waiting.push(at - 1);
    if (at % width < width - 1) waiting.push(at + 1);
  }
}

// Labels stored earlier are the user's too, so only the gaps are filled.
export function acceptAll(photo) {
  const { values } = photo.edits;
  photo.parse.labels.forEach((label, at) => {
    if (values[at] === UNTOUCHED && photo.truth[at] === UNLABELLED) values[at] = label;
  });
}
