// Class ids and confidence as pictures.

import { collection } from "../model/resources.js";

const DOUBT = [255, 30, 160];
const pack = ([red, green, blue], alpha) => new Uint32Array(new Uint8Array([red, green, blue, alpha]).buffer)[0];
const doubtPalette = Uint32Array.from({ length: 256 }, (_, sure) => pack(DOUBT, Math.min(255, Math.max(0, 100 - sure) * 5)));
const OUTLINE = Uint32Array.of(0, pack([255, 255, 255], 220));
let classPalette = { key: null };

function paletteOfClasses() {
  const classes = collection.value?.classes ?? [];
  if (classPalette.classes === classes) return classPalette.colours;
  const key = classes.map(({ id, colour }) => `${id}:${colour}`).sort().join();
  const colours = key === classPalette.key ? classPalette.colours : new Uint32Array(65536);
  for (const { id, colour } of classes) colours[id] = pack(colour, 255);
  classPalette = { classes, key, colours };
  return colours;
}

const made = new WeakMap();

function picture(values, columns, palette) {
  if (made.get(values)?.palette !== palette) {
    const image = new ImageData(columns, values.length / columns);
    const pixels = new Uint32Array(image.data.buffer);
    for (let at = 0; at < values.length; at++) pixels[at] = palette[values[at]];
    const canvas = new OffscreenCanvas(image.width, image.height);
    canvas.getContext("2d").putImageData(image, 0, 0);
    made.set(values, { palette, canvas });
  }
  return made.get(values).canvas;
}

export const labelPicture = ({ labels, columns }) => picture(labels, columns, paletteOfClasses());
export const outlinePicture = ({ ends, columns }) => picture(ends, columns, OUTLINE);
export const doubtPicture = ({ confidence, columns }) => picture(confidence, columns, doubtPalette);
