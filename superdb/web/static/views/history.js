// The panel of a stored mask's revisions.

import { discard } from "../model/editing.js";
import { history, openPhoto, storedPiece } from "../model/resources.js";
import { amend } from "../model/route.js";
import { state, watch } from "../model/state.js";
import { change, tell } from "../model/tasks.js";
import { button, byId, counted, element, list, offer } from "./dom.js";
import { moveImages, removeImages, splitNames } from "./gallery.js";
import { ask } from "./question.js";

async function revert(to) {
  const { image, revision } = storedPiece();
  const { message } = await change("Going back…", "POST", "images/revert", { image, to, base: revision });
  amend({ revision: null, piece: null });
  tell(message);
}

function row({ number, origin, created_at, pixels_changed, isCurrent, isShown }) {
  const time = new Date(created_at).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
  const show = () => amend(isCurrent ? { revision: null, piece: null } : { revision: number, piece: storedPiece().id });
  const title = element("span", {}, element("strong", {}, `Revision ${number}`), element("span", { className: "quiet" }, ` · ${time}`));
  const about = element("button", { className: "revision", ariaPressed: isShown, onclick: show }, title, element("span", { className: "quiet" }, `${counted(pixels_changed, "pixel")} changed · ${origin}`));
  const action = isCurrent ? element("span", { className: "badge" }, "Current") : button("Go back", () => revert(number));
  return element("div", { className: "row" }, about, action);
}

export function showHistory() {
  byId("split").onchange = ({ target }) => moveImages([storedPiece().image], target.value);
  byId("remove").onclick = () => removeImages([storedPiece().image]);
  byId("discard").onclick = async () => {
    if (await ask({ title: "Discard the unsaved changes?", text: "Redo brings them back, until you paint again.", action: "Discard" })) await discard();
  };
  watch(
    () => [history.value, storedPiece(), state.route.revision, openPhoto()?.unsaved],
    (revisions, piece, shown, unsaved) => {
      byId("unsaved").hidden = !unsaved;
      byId("unsaved").firstChild.textContent = counted(unsaved ?? 0, "unsaved change");
      byId("never-stored").hidden = Boolean(piece);
      byId("keeping").hidden = !piece;
      if (piece) offer(byId("split"), splitNames().map((name) => [name, name]), piece.split);
      const marked = (each) => ({ ...each, isCurrent: each.number === piece.revision, isShown: each.number === Number(shown ?? piece.revision) });
      list(byId("revisions"), piece && revisions ? revisions.map(marked).reverse() : [], row);
    },
  );
}
