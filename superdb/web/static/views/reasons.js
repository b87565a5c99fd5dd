// The panel that says why a point got its label.

import { classes, explanation, openPhoto, point, titleOf } from "../model/resources.js";
import { go } from "../model/route.js";
import { watch } from "../model/state.js";
import { change } from "../model/tasks.js";
import { card } from "./cards.js";
import { byId, element, meter, nameTag, quiet } from "./dom.js";

const SHOWN_SCORES = 3;
const SHOWN_PIXELS = 3;

async function openRegion(image, box) {
  const { id } = await change("Opening…", "POST", "photos/stored", { image });
  go({ page: "label", photo: id, box }, openPhoto().name);
}

function regionCards(regions) {
  const made = regions.map(({ image, box, label, detail }) =>
    card(["images/thumbnail", { image, box }], () => openRegion(image, box), [element("strong", {}, label), nameTag(detail ?? titleOf(image), "quiet")]),
  );
  return element("div", { className: "cards small" }, ...made);
}

function scoreBars(found) {
  const scores = Object.entries(found.scores).sort((one, other) => other[1] - one[1]);
  // Some methods score in log ratios, so bars run from the lowest score and not from zero.
  const lowest = Math.min(0, scores.at(-1)[1]);
  const rows = scores.slice(0, SHOWN_SCORES).flatMap(([name, score]) => [
    nameTag(name),
    meter((score - lowest) / (scores[0][1] - lowest || 1)),
    element("span", { className: "quiet" }, score.toFixed(2)),
  ]);
  return element("div", { className: "scores" }, ...rows);
}

function answer(found) {
  const pixels = (found.pixels ?? []).slice(0, SHOWN_PIXELS).map((each) => ({ ...each, box: [each.x, each.y, 1, 1] }));
  return [
    element("h3", {}, `Why ${found.label}?`),
    scoreBars(found),
    ...[found.note, found.overruled].filter(Boolean).map((text) => element("p", {}, text)),
    quiet("The stored regions that weighed most:"),
    regionCards(found.regions.map((each) => ({ ...each, detail: `${each.weight.toFixed(2)} · ${titleOf(each.image)}` }))),
    ...(pixels.length ? [quiet("The stored pixels most like this one:"), regionCards(pixels)] : []),
  ];
}

function content(isAsked, found, error, isBehind) {
  if (!isAsked) return [quiet("Choose the tool Ask why (Q), and click the photo to see which stored regions decided that point.")];
  if (isBehind) return [quiet("Looking…", "busy")];
  return found ? answer(found) : [quiet(error?.message ?? "")];
}

export function showReasons() {
  watch(
    () => [Boolean(point()), explanation.value, explanation.error, explanation.isBehind, classes()],
    (...facts) => byId("why-panel").replaceChildren(...content(...facts)),
  );
}
