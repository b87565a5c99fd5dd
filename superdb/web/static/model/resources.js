// What the page knows of the server, and what each piece depends on.

import { request } from "./api.js";
import { Resource } from "./resource.js";
import { state } from "./state.js";

export const GALLERY_PAGE = 48;

const on = (page) => state.status && state.route.page === page;

export const collection = new Resource(() => state.status && { path: "collection", version: state.status.collection });

export const queue = new Resource(
  () => state.status && { path: "queue", version: [state.status.collection, state.status.queue] },
);

export const photo = new Resource(() =>
  on("label") && state.route.photo
    ? { path: `photos/${encodeURIComponent(state.route.photo)}`, version: [state.status.collection, state.status.drafts] }
    : null,
);

export const openPhoto = () => (on("label") && photo.value?.id === state.route.photo ? photo.value : null);
export const plane = () => Math.min(Number(state.route.plane) || 0, (openPhoto()?.planes ?? 1) - 1);
export const point = () => state.route.at?.split(",").map(Number);
export const showsGuess = () => ["parse", "doubt"].includes(state.layer) && !state.route.revision;

function aboutPhoto(name, query, extra) {
  const open = openPhoto();
  return open && { path: `photos/${open.id}/${name}`, query: { plane: plane(), ...query }, version: open.version, extra };
}

// Null unless it was measured on this photo.
export const part = () => (state.part?.photo === state.route.photo ? state.part : null);

// A scene too large to parse at once is worked on around the part in view.
export const workingArea = () => (openPhoto()?.by_window ? { box: (showsGuess() && guess.value?.box) || part()?.box } : {});

// An image has one set of results on every layer: people's labels over the parse, or an old revision.
export const resultsQuery = () => ({ method: state.method, revision: state.route.revision, piece: state.route.piece });

export const OBJECT_TOOLS = ["cut", "join", "add", "delete", "grow", "shrink"];
const showsObjects = () => state.layer !== "none" && (state.panel === "results" || OBJECT_TOOLS.includes(state.tool));

async function loadOutlines(path, query, options) {
  const response = await request("GET", path, query, options);
  return { ...JSON.parse(response.headers.get("X-Outlines")), ends: new Uint8Array(await response.arrayBuffer()) };
}

async function loadGuess(path, query, options) {
  const response = await request("GET", path, query, options);
  const about = JSON.parse(response.headers.get("X-Guess"));
  if (!about) return { isEmpty: true };
  const [bytes, count] = [await response.arrayBuffer(), about.columns * about.rows];
  return { ...about, labels: new Uint16Array(bytes, 0, count), confidence: new Uint8Array(bytes, 2 * count) };
}

export const guess = new Resource(
  () => (showsGuess() && part() ? aboutPhoto("guess", { method: state.method }, { box: part().box, level: part().level }) : null),
  loadGuess,
);

export const explanation = new Resource(() =>
  point() ? aboutPhoto("explanation", { method: state.method, x: point()[0], y: point()[1] }) : null,
);

export const measurements = new Resource(() =>
  state.panel === "results" && part() ? aboutPhoto("measurements", resultsQuery(), workingArea()) : null,
);

export const outlines = new Resource(
  () => (showsObjects() && part() ? aboutPhoto("outlines", resultsQuery(), { ...workingArea(), level: part().level }) : null),
  loadOutlines,
);

export const job = new Resource(() => state.status && { path: "job", version: state.status.job });

// The stored image at the centre of the view. A stack or a large scene is stored as several.
export function storedPiece() {
  const [open, view] = [openPhoto(), state.views[state.route.photo]];
  const pieces = open?.pieces.filter((piece) => piece.plane === plane()) ?? [];
  if (!open?.by_window || !view) return pieces[0];
  return pieces.find(({ box: [x, y, width, height] }) => x <= view.x && view.x < x + width && y <= view.y && view.y < y + height);
}

export const history = new Resource(() =>
  state.panel === "history" && storedPiece()
    ? { path: "images/history", query: { image: storedPiece().image }, version: state.status.collection }
    : null,
);

export const gallery = new Resource(() => {
  if (!on("collection")) return null;
  const { find, split } = state.route;
  const query = { class_id: state.route.class, split };
  return { path: "images", query, extra: { find, limit: state.galleryPages * GALLERY_PAGE + 1 }, version: state.status.collection };
});

export const pairs = new Resource(() =>
  on("pairs") ? { path: "cooccurrence", query: { together: state.route.together ?? "image" }, version: state.status.collection } : null,
);

export const audit = new Resource(() =>
  on("audit") || (on("label") && state.route.suspect)
    ? { path: "audit", version: [state.status.collection, state.status.audit] }
    : null,
);

export const openSuspect = () => audit.value?.suspects?.find(({ id }) => id === state.route.suspect);

// A class as it is now, by an id that it or a class merged into it has had.
export function classOf(id) {
  const { classes, successors } = collection.value ?? { classes: [], successors: {} };
  return classes.find((each) => each.id === (successors[id] ?? Number(id)));
}

// Stored slices are named from 0, but people count them from 1, as the slider and the tables do.
export function titleOf(name) {
  const source = collection.value?.sources.findLast((each) => name.startsWith(`${each}_`));
  const place = source === undefined ? "" : name.slice(source.length).replace(/#\d+$/, "");
  if (!/^(_[a-z]+\d+)+$/.test(place)) return name;
  return source + place.replace(/_([a-z]+)(\d+)/g, (_, axis, at) => ` · ${axis} ${Number(at) + !"xy".includes(axis)}`);
}

const NONE = [];
const sorted = new WeakMap();

// By id, so that no row moves when the shares change.
export function classes() {
  const known = collection.value?.classes ?? NONE;
  if (!sorted.has(known)) sorted.set(known, known.toSorted((one, other) => one.id - other.id));
  return sorted.get(known);
}

export const chosenClass = () => (state.classId === undefined ? classes()[0] : classOf(state.classId));
