// The page Queue: the photos to label, the most useful first.

import { queue } from "../model/resources.js";
import { go } from "../model/route.js";
import { state, update, watch } from "../model/state.js";
import { change } from "../model/tasks.js";
import { card } from "./cards.js";
import { button, byId, counted, element, list, nameTag, say } from "./dom.js";
import { ask } from "./question.js";

const PAGE = 96;

async function drop({ id, name, unsaved }) {
  const question = { title: `Take ${name} off the queue?`, text: "Its unsaved changes are lost.", action: "Take off", isDangerous: true };
  if (!unsaved || (await ask(question))) await change("Taking off…", "DELETE", `queue/${id}`);
}

function photoCard(photo) {
  const { id, name, is_done, unsaved } = photo;
  const marks = [is_done && ["✓ Done", "good"], unsaved && ["Unsaved", "warning"]];
  const badges = marks.filter(Boolean).map(([text, kind]) => element("span", { className: `badge ${kind}` }, text));
  const content = [nameTag(name), element("span", { className: "badges" }, ...badges)];
  const cross = Object.assign(button("×", () => drop(photo), "corner"), { ariaLabel: `Take ${name} off the queue`, title: "Take off the queue" });
  return card([`photos/${id}/thumbnail`], () => go({ page: "label", photo: id }, "Queue"), content, cross);
}

function summary({ photos, is_ranked }) {
  if (!photos.length) return "The queue is empty. Drop photos on this page, or press Add photos.";
  const done = photos.filter(({ is_done }) => is_done).length;
  return `${done} of ${counted(photos.length, "photo")} done. ${is_ranked ? "Those that would teach the collection most come first." : "Choosing the most useful…"}`;
}

export function showQueue() {
  byId("more-queue").onclick = () => update({ queuePages: state.queuePages + 1 });
  byId("clear-done").onclick = () => change("Clearing…", "DELETE", "queue");
  watch(
    () => [state.route.page === "queue" && queue.value, state.queuePages * PAGE],
    (listing, shown) => {
      if (!listing) return;
      const queued = new Set(listing.photos.map(({ id }) => id));
      const photos = [...listing.unsaved.filter(({ id }) => !queued.has(id)), ...listing.photos];
      list(byId("queue"), photos.slice(0, shown).map(({ is_visited, ...photo }) => photo), photoCard);
      say("queue-text", summary(listing));
      byId("more-queue").hidden = photos.length <= shown;
      byId("clear-done").disabled = !photos.some(({ is_done, unsaved }) => is_done && !unsaved);
    },
  );
}
