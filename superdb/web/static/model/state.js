// Everything that the user has chosen. Widgets change it with `update`, and draw it in `watch`.
// What the server knows is in resources.js, and follows from this.

export const UNLABELLED = 65535;

export const state = {
  route: { page: "label" }, // the address after the #
  connection: "open", // or "down", or "restarted" when the link is no longer the server's
  status: null, // the server's stamps, which change whenever what they stand for does
  tool: "brush",
  layer: "parse",
  method: "exemplar",
  classId: undefined, // until one is chosen
  brushSize: 8,
  opacity: 0.45,
  panel: "why",
  stage: null, // width and height on the screen
  views: {}, // by photo: the point at the centre, and screen pixels to an image pixel
  displays: {}, // by photo: the bands on show, and for each choice of them a black and a white point
  part: null, // the box and level of the part in view, once the view has come to rest
  cursor: null,
  sketch: null, // the stroke in hand
  polygons: {}, // open ones, by photo
  sketches: [], // finished ones, shown here until the server's tiles show them
  queuePages: 1,
  galleryPages: 1,
  selected: [], // images ticked in the gallery
  tasks: [],
  notice: null,
};

const watchers = [];
let isScheduled = false;

export function update(changes = {}) {
  Object.assign(state, changes);
  if (isScheduled) return;
  isScheduled = true;
  queueMicrotask(() => {
    isScheduled = false;
    for (const watcher of watchers) watcher();
  });
}

// Calls `react` with the values that `select` lists, whenever any of them is new.
export function watch(select, react) {
  let last = [{}];
  watchers.push(() => {
    const values = select();
    if (values.every((value, at) => value === last[at])) return;
    last = values;
    react(...values);
  });
  update();
}
