// The one dialog.

import { byId, say } from "./dom.js";

// Resolves to the field's value, to true if there is no field, or to null if the user declines.
export function ask({ title, text, action, field, isDangerous }) {
  const dialog = byId("question");
  say("question-title", title);
  say("question-text", text);
  say("agree", action).className = isDangerous ? "primary danger" : "primary";
  byId("answer").replaceChildren(...(field ? [field] : []));
  byId("refuse").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  field?.select?.();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? (field?.value ?? true) : null);
  });
}

export function textField(ariaLabel, value = "") {
  return Object.assign(document.createElement("input"), { ariaLabel, value, required: true, maxLength: 200, autocomplete: "off" });
}
