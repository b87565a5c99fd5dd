// The open photo with its layers and tools.

import { catalogue, refreshCatalogue } from "./catalogue.js";
import { byId, chosen, element, radio } from "./dom.js";
import { selectClass, selectedClass, showLegend, watchLegend } from "./legend.js";
import { dismissFailure, showFailure, showSuccess, whileShowing } from "./notices.js";
import { drawOverlay, drawPicture, placeMarker } from "./overlay.js";
import { acceptAll, acceptRegion, brush, fill } from "./painting.js";
import { watchPointing } from "./pointing.js";
import { showReasons } from "./reasons.js";

const HINTS = {
  ask: "Click the photo to see the evidence.",
  fill: "Pick a class, then click superpixels.",
  brush: "Pick a class, then paint a few strokes.",
  accept: "Click a correct region to keep it as truth.",
};
const CAPTIONS = {
  parse: "superdb's guess. Only what you paint or accept, shown striped, is saved.",
  doubt: "The brighter the pink, the less sure superdb is.",
  truth: "What the collection holds of this photo, with your unsaved changes striped.",
};

let photo = null;
let labels = null; // as last drawn
let pointed = null;
let drawIsDue = false;
let openRegion;

const tool = () => chosen("tool");
const layer = () => chosen("layer");
const method = () => byId("method").value;
const paints = () => tool() === "fill" || tool() === "brush";
const brushRadius = () =>
  Math.ceil((byId("brush-size").value * Math.max(photo.grid.width, photo.grid.height)) / 400);
const sharesOf = ({ x, y }) => ({ left: (x + 0.5) / photo.grid.width, top: (y + 0.5) / photo.grid.height });

// `suggested` is the name of a class to have ready for painting.
export function edit(opened, { showTruth = false, box, suggested } = {}) {
  photo = opened;
  strokes.leave();
  byId("welcome").hidden = true;
  byId("editor").hidden = false;
  byId("photo-name").textContent = photo.name;
  drawPicture(photo);
  placeMarker("highlight", box && {
    left: box[0] / photo.width,
    top: box[1] / photo.height,
    width: box[2] / photo.width,
    height: box[3] / photo.height,
  });
  const canParse = offerMethods();
  const ready = catalogue.classes.find(({ name }) => name === suggested);
  if (ready) selectClass(ready.id);
  radio("layer", canParse && !showTruth ? "parse" : "truth").checked = true;
  radio("tool", !canParse ? "brush" : showTruth ? "fill" : "ask").checked = true;
  update();
  byId("frame").focus({ preventScroll: true });
  return load();
}

function offerMethods() {
  const { methods } = catalogue;
  const current = method();
  byId("method").replaceChildren(...methods.map((name) => element("option", { selected: name === current }, name)));
  const needParse = [radio("layer", "parse"), radio("layer", "doubt"), radio("tool", "ask"), radio("tool", "accept")];
  for (const control of [byId("method"), ...needParse]) control.disabled = !methods.length;
  return methods.length > 0;
}

// Fetches whatever the chosen layer, method and tool still lack.
async function load() {
  const [subject, wanted] = [photo, method()];
  const parsed = () => subject.parse?.method === wanted;
  update();
  if (layer() !== "truth" && !parsed()) {
    const parse = await whileShowing("Labelling…", () => subject.fetchParse(wanted));
    if (wanted !== method()) return;
    subject.parse = parse;
  }
  if (layer() === "doubt" && parsed() && !subject.parse.confidence) await subject.loadConfidence();
  if (tool() === "fill" && !subject.superpixels) {
    await whileShowing("Finding superpixels…", () => subject.loadSuperpixels());
  }
  update();
}

function update() {
  draw();
  showLegend(labels);
  byId("hint").textContent = HINTS[tool()];
  byId("caption").textContent = CAPTIONS[layer()];
  byId("brush-setting").hidden = tool() !== "brush";
  byId("frame").classList.toggle("painting", paints());
  byId("undo").disabled = !photo.edits.canUndo;
  byId("redo").disabled = !photo.edits.canRedo;
  byId("save").disabled = !photo.edits.any;
  byId("accept-all").disabled = !photo.parse || layer() === "truth";
  showQuestion();
}

function draw() {
  drawIsDue = false;
  labels = photo.shown(layer());
  drawOverlay(photo, labels, {
    opacity: byId("opacity").value / 100,
    confidence: layer() === "doubt" && photo.parse?.confidence,
    superpixels: tool() === "fill" && photo.superpixels,
  });
  namePointed();
}

function namePointed() {
  const name = pointed && (catalogue.classById.get(labels[photo.indexOf(pointed)])?.name ?? "unlabelled");
  byId("pointed").textContent = name;
}

function drawSoon() {
  if (!drawIsDue) requestAnimationFrame(draw);
  drawIsDue = true;
}

let shownExplanation = null;
function showQuestion() {
  const { point, explanation } = photo.question ?? {};
  placeMarker("pin", point && sharesOf(point));
  if (explanation !== shownExplanation) showReasons(explanation, openRegion);
  shownExplanation = explanation;
}

async function ask(point) {
  const question = (photo.question = { point });
  showQuestion();
  question.explanation = await whileShowing("Looking for the reasons…", () => photo.explain(point, method()));
  showQuestion();
  byId("reasons").querySelector(".card")?.scrollIntoView({ block: "nearest" });
}

function change(apply) {
  apply();
  photo.edits.commit();
  update();
}

async function save() {
  const subject = photo;
  byId("editor").inert = true; // or strokes made meanwhile would pass for saved
  try {
    await whileShowing("Saving…", () => subject.save().then(refreshCatalogue));
  } finally {
    byId("editor").inert = false;
  }
  showSuccess(`Saved ${subject.name}. The next parse learns from it.`);
  subject.onSaved?.();
  const couldParse = !byId("method").disabled;
  if (offerMethods() && !couldParse) radio("layer", "parse").checked = true;
  byId("frame").focus({ preventScroll: true });
  await load();
}

async function download(format, ending) {
  const query = { format, labels: layer() === "truth" ? "truth" : "parse", method: method() };
  const name = photo.name + ending;
  const href = URL.createObjectURL(await whileShowing("Preparing the file…", () => photo.export(query)));
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

const strokes = {
  hover(point) {
    placeMarker("cursor", sharesOf(point));
    byId("cursor").style.width = tool() === "brush" ? `${(200 * brushRadius()) / photo.grid.width}%` : "";
    pointed = point;
    namePointed();
  },
  leave() {
    placeMarker("cursor", null);
    pointed = null;
    namePointed();
  },
  stroke(from, to) {
    if (!paints()) return;
    if (selectedClass() === null) return showFailure("No class is chosen. Pick one under Classes, or add one.");
    if (tool() === "brush") brush(photo, from, to, brushRadius(), selectedClass());
    else if (photo.superpixels) fill(photo, from, to, selectedClass());
    drawSoon();
  },
  finish(point) {
    if (point && tool() === "ask") return ask(point);
    change(() => point && tool() === "accept" && photo.parse && acceptRegion(photo, point));
  },
};

export function watchEditor(onRegion) {
  openRegion = onRegion;
  watchPointing(strokes);
  watchLegend(() => {
    dismissFailure();
    if (!paints()) radio("tool", "fill").click();
  });
  // Asking and accepting are about the parse, so they go with a layer that shows it.
  const clash = () => !paints() && layer() === "truth";
  const loadAfterSwitching = (name, value) => () => {
    if (clash()) radio(name, value).checked = true;
    return load();
  };
  byId("tools").onchange = loadAfterSwitching("layer", "parse");
  byId("layers").onchange = loadAfterSwitching("tool", "brush");
  byId("method").onchange = () => {
    photo.question = null;
    return load();
  };
  byId("opacity").oninput = drawSoon;
  byId("undo").onclick = () => change(() => photo.edits.undo());
  byId("redo").onclick = () => change(() => photo.edits.redo());
  byId("accept-all").onclick = () => change(() => acceptAll(photo));
  byId("save").onclick = save;
  byId("download-mask").onclick = () => download("mask", ".labels.png");
  byId("download-labelme").onclick = () => download("labelme", ".json");
}
