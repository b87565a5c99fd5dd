// Tells the user what is going on, what went well and what failed.

import { byId } from "./dom.js";

const tasks = new Set();
let successTimer;

function showTasks() {
  const latest = [...tasks].at(-1);
  Object.assign(byId("working"), { hidden: !latest, textContent: latest?.text ?? "" });
}

export async function whileShowing(text, work) {
  const task = { text };
  tasks.add(task);
  dismissFailure();
  showTasks();
  try {
    return await work();
  } finally {
    tasks.delete(task);
    showTasks();
  }
}

export function showSuccess(text) {
  Object.assign(byId("success"), { hidden: false, textContent: text });
  clearTimeout(successTimer);
  successTimer = setTimeout(() => (byId("success").hidden = true), 5000);
}

export function showFailure(text) {
  byId("failure").firstChild.textContent = text;
  byId("failure").hidden = false;
}

export function dismissFailure() {
  byId("failure").hidden = true;
}

byId("failure").lastChild.onclick = dismissFailure;
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showFailure(event.reason.message);
});
