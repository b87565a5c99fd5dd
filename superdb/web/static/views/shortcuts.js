// Keys that stand for the editor's controls.

import { redo, undo } from "../model/editing.js";
import { corners, setCorners } from "../model/polygons.js";
import { classes, openPhoto } from "../model/resources.js";
import { amend } from "../model/route.js";
import { state, update } from "../model/state.js";
import { byId } from "./dom.js";
import { setBrushSize } from "./editor.js";

const CONTROLS = { ",": "previous", ".": "next", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "fit" };
const TYPED_INTO = "input[type=search], input[type=text]";

function withModifier(event, key) {
  if (key === "s") return () => byId("save").click();
  const undoesTyping = event.target.matches(TYPED_INTO) && event.target.value;
  return !undoesTyping && { y: redo, z: event.shiftKey ? redo : undo }[key];
}

function alone(event, key) {
  if (event.target.matches(`${TYPED_INTO}, select`) || (event.target.type === "number" && /[\d.,]/.test(key))) return null;
  const control = byId(CONTROLS[key]) ?? [...document.getElementsByName("tool")].find((input) => input.dataset.key === key);
  if (control) return () => control.click();
  if (/^[1-9]$/.test(key)) return classes()[key - 1] && (() => update({ classId: classes()[key - 1].id }));
  const change = Math.ceil(state.brushSize / 5);
  return {
    "[": () => setBrushSize(state.brushSize - change),
    "]": () => setBrushSize(state.brushSize + change),
    escape: () => (state.sketch ? update({ sketch: null }) : corners().length ? setCorners([]) : amend({ at: null, box: null })),
  }[key];
}

export function watchShortcuts() {
  addEventListener("keydown", (event) => {
    if (!openPhoto() || byId("question").open || !event.key) return;
    const key = event.key.toLowerCase();
    const isCommand = (event.ctrlKey || event.metaKey) && !event.altKey; // AltGr counts as both
    const act = isCommand ? withModifier(event, key) : alone(event, key);
    if (!act) return;
    event.preventDefault();
    act();
  });
}
