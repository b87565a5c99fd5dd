// What is going on, what went well and what failed.

import { json } from "./api.js";
import { refresh } from "./connection.js";
import { state, update } from "./state.js";

const SHOWN_MILLISECONDS = 5000;

export function tell(text) {
  const notice = { text };
  update({ notice });
  setTimeout(() => state.notice === notice && update({ notice: null }), SHOWN_MILLISECONDS);
}

export async function during(text, work) {
  const task = { text };
  update({ tasks: [...state.tasks, task], notice: null });
  try {
    return await work();
  } finally {
    update({ tasks: state.tasks.filter((each) => each !== task) });
  }
}

// Changes something on the server. Whatever that outdates is then fetched again by itself.
export const change = (text, ...call) => during(text, () => json(...call).finally(refresh));

// The second click of a double click would do a change again, or hit whatever has taken its place.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button") || event.target.closest("#toolbar, #zoom, #steps")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  update({ notice: { text: event.reason.message, isFailure: true } });
});
