// Which classes go together.

import { json } from "./api.js";
import { catalogue, refreshCatalogue } from "./catalogue.js";
import { byId, chosen, element, emptyState, nameTag, percent } from "./dom.js";
import { whileShowing } from "./notices.js";

const MAX_CLASSES = 40;
const KINDS = {
  image: {
    meaning: "Of the training images with the row's class, the percentage that also show the column's.",
    empty: "No training image has two classes yet.",
  },
  touching: {
    meaning: "Of the superpixels next to one of the row's class, the percentage that are of the column's.",
    empty: "No labelled superpixels touch yet. This view needs the build slico100.",
  },
};

function cell(pair) {
  const share = pair?.probability ?? 0;
  const made = element("td", {}, pair ? percent(share).slice(0, -1) : "");
  if (pair) made.title = `${pair.label} with ${pair.other}: ${percent(share)} (${pair.count})`;
  // The root keeps rare pairs visible beside common ones.
  const lightness = 97 - 62 * Math.sqrt(share);
  made.style.background = pair ? `oklch(${lightness}% ${0.02 + 0.14 * Math.sqrt(share)} 260)` : "var(--panel)";
  made.style.color = lightness < 60 ? "white" : "black";
  return made;
}

function table(names, pairs) {
  const key = (...classes) => JSON.stringify(classes);
  const found = new Map(pairs.map((pair) => [key(pair.label, pair.other), pair]));
  const heading = (name, scope) => element("th", { scope }, nameTag(name));
  const top = element("tr", {}, element("th"), ...names.map((name) => heading(name, "col")));
  const rows = names.map((name) =>
    element("tr", {}, heading(name, "row"), ...names.map((other) => cell(found.get(key(name, other))))),
  );
  return element("table", {}, element("thead", {}, top), element("tbody", {}, ...rows));
}

export async function showHeatmap() {
  byId("together").onchange = showHeatmap;
  const together = chosen("together");
  const [pairs] = await whileShowing("Counting…", () =>
    Promise.all([json("GET", "cooccurrence", { together }), refreshCatalogue()]),
  );
  if (together !== chosen("together")) return;
  const names = catalogue.classes.filter(({ images }) => images).map(({ name }) => name);
  const cut = names.length > MAX_CLASSES ? ` These are the ${MAX_CLASSES} largest classes.` : "";
  byId("pairs-text").textContent = KINDS[together].meaning + cut;
  byId("heatmap").replaceChildren(
    pairs.length ? table(names.slice(0, MAX_CLASSES), pairs) : emptyState(KINDS[together].empty),
  );
}
