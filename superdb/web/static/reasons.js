// The panel that says why a point got its label.

import { card } from "./cards.js";
import { byId, element, nameTag } from "./dom.js";

const SHOWN_SCORES = 3;

export function showReasons(explanation, openRegion) {
  byId("reasons").hidden = !explanation;
  if (!explanation) return;
  const scores = Object.entries(explanation.scores).sort((one, other) => other[1] - one[1]);
  // Some methods score in log ratios, so bars run from the lowest score and not from zero.
  const lowest = Math.min(0, scores.at(-1)[1]);
  const rows = scores.slice(0, SHOWN_SCORES).flatMap(([name, score]) => [
    nameTag(name),
    element("progress", { max: scores[0][1] - lowest || 1, value: score - lowest, ariaLabel: name }),
    element("span", { className: "quiet" }, score.toFixed(2)),
  ]);
  const cards = explanation.regions.map((region) =>
    card(region, `${region.weight.toFixed(2)} ${region.label}`, region.image, () => openRegion(region)),
  );
  byId("reasons").replaceChildren(
    element("h3", {}, `Why ${explanation.label}?`),
    element("div", { className: "scores" }, ...rows),
    element("p", { className: "quiet" }, "The stored regions that weighed most:"),
    element("div", { className: "cards" }, ...cards),
  );
}
