// The list of doubtful labels. It runs on the server, so it outlasts a reload.

import { json } from "./api.js";
import { card } from "./cards.js";
import { byId, emptyState, percent } from "./dom.js";
import { openStored } from "./opening.js";

const POLL_MILLISECONDS = 500;

function suspectCard(suspect) {
  const { image, box, label, suggested, score } = suspect;
  const onSaved = () => {
    made.classList.add("edited");
    made.lastChild.textContent = `Edited · ${image}`;
  };
  const made = card(suspect, `${label}, or ${suggested}?`, `${percent(score)} · ${image}`, () =>
    openStored(image, { from: "audit", box, suggested, onSaved }),
  );
  return made;
}

async function follow(method) {
  const show = (...children) => byId("suspects").replaceChildren(...children);
  const started = Date.now();
  byId("run-audit").disabled = true;
  try {
    let audit = await json(method, "audit");
    while (audit.running) {
      const seconds = Math.round((Date.now() - started) / 1000);
      show(emptyState(`Checking every stored region (${seconds} s). Thousands of images can take minutes.`, "busy"));
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      audit = await json("GET", "audit");
    }
    if (!audit.suspects) show(emptyState("Run the audit to find labels that look wrong."));
    else if (!audit.suspects.length) show(emptyState("No label is contradicted by the other images."));
    else show(...audit.suspects.map(suspectCard));
  } catch (error) {
    show(emptyState(error.message));
  } finally {
    byId("run-audit").disabled = false;
  }
}

export async function showAudit() {
  byId("run-audit").onclick = () => follow("POST");
  if (!byId("suspects").hasChildNodes()) await follow("GET");
}
