// The page Co-occurrence: which classes go together.

import { collection, pairs } from "../model/resources.js";
import { amend } from "../model/route.js";
import { state, watch } from "../model/state.js";
import { byId, element, nameTag, percent, quiet, say } from "./dom.js";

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
  const strength = 85 * Math.sqrt(share);
  made.style.background = `color-mix(in oklab, var(--accent) ${strength}%, var(--panel))`;
  if (strength > 60) made.style.color = "white";
  return made;
}

function table(names, counts) {
  const key = (...classes) => JSON.stringify(classes);
  const found = new Map(counts.map((pair) => [key(pair.label, pair.other), pair]));
  const heading = (name, scope) => element("th", { scope }, nameTag(name));
  const top = element("tr", {}, element("th"), ...names.map((name) => heading(name, "col")));
  const rows = names.map((name) =>
    element("tr", {}, heading(name, "row"), ...names.map((other) => cell(found.get(key(name, other))))),
  );
  return element("table", {}, element("thead", {}, top), element("tbody", {}, ...rows));
}

export function showHeatmap() {
  byId("together").onchange = ({ target }) => amend({ together: target.value });
  watch(
    () => [state.route.together ?? "image", pairs.value, pairs.error, collection.value],
    (together, counts, error, known) => {
      for (const input of byId("together").elements) input.checked = input.value === together;
      if (!counts || !known) return byId("heatmap").replaceChildren(error?.message ?? "");
      const names = known.classes.filter(({ images }) => images).map(({ name }) => name);
      const cut = names.length > MAX_CLASSES ? ` These are the ${MAX_CLASSES} largest classes.` : "";
      say("pairs-text", KINDS[together].meaning + cut);
      byId("heatmap").replaceChildren(counts.length ? table(names.slice(0, MAX_CLASSES), counts) : quiet(KINDS[together].empty, "empty"));
    },
  );
}
