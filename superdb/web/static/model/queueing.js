// The photos to label: adding to them, and moving through them.

import { json } from "./api.js";
import { refresh } from "./connection.js";
import { queue } from "./resources.js";
import { amend, go } from "./route.js";
import { state, watch } from "./state.js";
import { during } from "./tasks.js";

export const place = () => queue.value?.photos.findIndex(({ id }) => id === state.route.photo) ?? -1;

// Next leads to a photo that isn't done for as long as there is one, wherever it stands.
export function neighbour(offset) {
  const photos = queue.value?.photos ?? [];
  const undone = offset > 0 && [...photos.slice(place() + 1), ...photos.slice(0, Math.max(place(), 0))].find(({ is_done }) => !is_done);
  return undone || (place() >= 0 ? photos[place() + offset] : undefined);
}

export function step(offset) {
  if (neighbour(offset)) go({ page: "label", photo: neighbour(offset).id });
}

let isAdding = false;

export async function addFiles(files) {
  const added = [];
  const problems = [];
  isAdding = true;
  try {
    for (const [number, file] of files.entries()) {
      await during(`Adding ${number + 1} of ${files.length}…`, () =>
        json("POST", "queue", { name: file.name }, { body: file }).then(
          ({ id }) => added.push(id),
          (error) => problems.push(error.message),
        ),
      );
    }
    await refresh();
  } finally {
    isAdding = false;
  }
  if (added.length) go({ page: "label", photo: added.length === 1 ? added[0] : null, among: added.length > 1 ? "new" : null });
  if (problems.length) throw new Error(`${problems.length} of ${files.length} not added. ${problems.slice(0, 3).join(" ")}`);
}

// With no photo named, the page opens unsaved work, or else the most useful photo.
watch(
  () => [state.route, queue.value, queue.isBehind],
  (route, listing, isBehind) => {
    if (route.page !== "label" || route.photo || !listing || isBehind || isAdding) return;
    const unsaved = route.among ? undefined : listing.unsaved[0];
    const todo = listing.is_ranked ? listing.photos.filter(({ is_done }) => !is_done) : [];
    const first = unsaved ?? todo.find(({ is_visited }) => !is_visited) ?? todo[0];
    if (first) amend({ photo: first.id, among: null });
  },
);

// The server reorders only those that nobody has looked at, so Previous leads back.
watch(
  () => [queue.value?.photos[place()]?.is_visited === false && state.route.page === "label" && state.route.photo],
  (id) => id && json("POST", `queue/${id}/visit`),
);
