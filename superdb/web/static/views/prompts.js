// The words over the stage: what is under the pointer, and what needs a decision.

import { takeAsNew } from "../model/editing.js";
import { classes, guess, openPhoto, openSuspect, showsGuess } from "../model/resources.js";
import { amend } from "../model/route.js";
import { state, watch } from "../model/state.js";
import { view } from "../model/view.js";
import { labelsAt } from "../viewer/layers.js";
import { shownPixel } from "../viewer/tools.js";
import { suspectQuestion, suspectVerdict } from "./audit.js";
import { button, byId, element, say } from "./dom.js";

function pointed() {
  const [x, y] = shownPixel(state.cursor);
  if (x < 0 || y < 0 || x >= openPhoto().width || y >= openPhoto().height) return "";
  const { own, guessed } = labelsAt(state.cursor);
  return [`${x}, ${y}`, own ? `${own.name} (labelled)` : guessed?.name].filter(Boolean).join(" · ");
}

function caption() {
  if (!view()) return "";
  if (showsGuess() && guess.error) return guess.error.message;
  if (showsGuess() && guess.value?.isEmpty) {
    return classes().length < 2 ? "Make two classes, and paint a stroke of each." : "Paint a stroke of two classes to see a parse.";
  }
  if (state.cursor && pointed()) return pointed();
  if (!showsGuess()) return "";
  if (guess.isBehind) return "Parsing…";
  return guess.value?.note || (state.layer === "doubt" ? "The pinker, the less sure." : "");
}

function prompt(open, route, suspect) {
  const text = (words) => element("span", {}, words);
  if (open?.is_removed) return [text("This image was removed from the collection."), button("Treat it as new", () => takeAsNew())];
  if (route.revision) return [text(`Revision ${route.revision}`), button("Show the current one", () => amend({ revision: null, piece: null }))];
  return suspect ? [suspectQuestion(suspect), suspectVerdict(suspect)] : [];
}

export function showPrompts() {
  watch(
    () => [showsGuess() && guess.value?.caution],
    (caution) => (say("caution", caution ? `${caution} Don't trust this parse. Label some of it, and save.` : "").hidden = !caution),
  );
  watch(
    () => [state.cursor, state.layer, guess.value, guess.error, guess.isBehind, classes(), openPhoto(), state.sketches],
    () => say("caption", caption()).classList.toggle("busy", guess.isBehind),
  );
  watch(
    () => [openPhoto(), state.route, openSuspect(), classes()],
    (...facts) => {
      byId("prompt").replaceChildren(...prompt(...facts));
      byId("prompt").hidden = !byId("prompt").hasChildNodes();
    },
  );
}
