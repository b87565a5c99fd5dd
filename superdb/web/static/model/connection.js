// Keeps the server's stamps current, and finds the server again after a restart.

import { json } from "./api.js";
import { state, update } from "./state.js";

const POLL_MILLISECONDS = 1000;
const links = new BroadcastChannel("superdb");
let asked = 0;

export async function refresh() {
  const turn = ++asked;
  const status = await json("GET", "status");
  if (turn !== asked) return;
  if (!state.status) links.postMessage({ path: location.pathname, database: status.database });
  if (state.connection !== "open" || JSON.stringify(status) !== JSON.stringify(state.status)) {
    update({ status, connection: "open" });
  }
}

// A failure shows as `state.connection`, or as the error of whatever is asked for next.
const poll = () => refresh().catch(() => {});

export async function connected() {
  while (state.connection !== "open") await new Promise((resolve) => setTimeout(resolve, 100));
}

// Each start has a new token. A tab that is opened with it tells the older ones.
links.onmessage = ({ data }) => {
  if (data.database !== state.status?.database || data.path === location.pathname) return;
  history.replaceState(history.state, "", data.path + location.hash);
  poll();
};

export async function followServer() {
  document.addEventListener("visibilitychange", poll);
  addEventListener("focus", poll);
  for (;;) {
    if (!document.hidden || !state.status) await poll();
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}
