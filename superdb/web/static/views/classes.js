// The page Classes: how well each is learned, and changing them.

import { classes, collection } from "../model/resources.js";
import { link } from "../model/route.js";
import { watch } from "../model/state.js";
import { change, tell } from "../model/tasks.js";
import { button, byId, counted, element, list, meter, offer, percent } from "./dom.js";
import { ask, textField } from "./question.js";

async function post(text, path, query) {
  const reply = await change(text, "POST", path, query);
  if (reply.message) tell(reply.message);
  return reply;
}

// Resolves to the new class's id, or to null.
export async function addClass(suggestion) {
  const name = await ask({ title: "New class", action: "Add", field: textField("Name", suggestion) });
  return name ? (await post("Adding…", "classes", { name })).id : null;
}

async function rename({ id, name: old }) {
  const name = await ask({ title: `Rename ${old}`, action: "Rename", field: textField("Name", old) });
  if (name && name !== old) await post("Renaming…", `classes/${id}/rename`, { name });
}

async function merge({ id, name }) {
  const field = element("select", { ariaLabel: "Merge into" });
  offer(field, classes().filter((each) => each.id !== id).map((each) => [each.id, each.name]));
  const into = await ask({ title: `Merge ${name}`, text: "Its pixels, in every image, become those of:", action: "Merge", field });
  if (into) await post("Merging…", `classes/${id}/merge`, { into });
}

async function remove({ id, name }) {
  const text = "Its pixels become unlabelled in every image. You can restore it from this page.";
  if (await ask({ title: `Delete ${name}?`, text, action: "Delete", isDangerous: true })) await post("Deleting…", `classes/${id}/delete`);
}

function row(each) {
  const { id, name, colour, images, share, iou } = each;
  const value = `#${colour.map((part) => part.toString(16).padStart(2, "0")).join("")}`;
  const onchange = ({ target }) => post("Recolouring…", `classes/${id}/colour`, { colour: target.value });
  const score = iou === null ? ["no held-out IoU yet"] : [meter(iou), `${percent(iou)} held-out IoU`];
  const actions = [button("Rename", () => rename(each)), button("Merge", () => merge(each)), button("Delete", () => remove(each), "danger")];
  return element(
    "div",
    { className: "class-row", role: "group", ariaLabel: name },
    element("input", { type: "color", value, ariaLabel: `Colour of ${name}`, onchange }),
    element("strong", {}, name),
    element("a", { href: link({ page: "collection", class: id }), className: "quiet" }, `${counted(images, "training image")} · ${percent(share)}`),
    element("span", { className: "score quiet" }, ...score),
    element("span", { className: "bar" }, ...actions),
  );
}

export function showClasses() {
  byId("add-class").onclick = () => addClass();
  watch(
    () => [classes(), collection.value?.retired],
    (all, retired = []) => {
      list(byId("class-table"), all, row);
      byId("class-table").hidden = !all.length;
      byId("no-classes").hidden = all.length > 0;
      byId("retired-title").hidden = !retired.length;
      list(byId("retired"), retired, (name) => button(`Restore ${name}`, () => post("Restoring…", "classes/restore", { name })));
    },
  );
}
