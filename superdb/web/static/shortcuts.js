// Keys that stand for the editor's controls.

import { byId } from "./dom.js";

function controlFor(event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) return byId({ z: event.shiftKey ? "redo" : "undo", s: "save" }[key]);
  return [...byId("tools").elements].find((input) => input.dataset.key === key && !event.altKey);
}

export function watchShortcuts() {
  addEventListener("keydown", (event) => {
    const editor = byId("editor");
    if (!editor.checkVisibility() || editor.inert || event.target.matches("#class-name, select")) return;
    const control = controlFor(event);
    if (!control) return;
    event.preventDefault();
    control.click();
  });
}
