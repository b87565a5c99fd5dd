// The page Collection: finding, moving and removing stored images.

import { json } from "../model/api.js";
import { GALLERY_PAGE, classOf, classes, collection, gallery, titleOf } from "../model/resources.js";
import { amend, go } from "../model/route.js";
import { state, update, watch } from "../model/state.js";
import { change, tell } from "../model/tasks.js";
import { card } from "./cards.js";
import { byId, counted, element, list, nameTag, offer, percent, say, swatch } from "./dom.js";
import { ask } from "./question.js";

const NAMED_REMOVALS = 5;

export const splitNames = () => [...new Set(["train", "val", "test", ...Object.keys(collection.value?.images ?? {})])];

export async function moveImages(images, split) {
  await change("Moving…", "POST", "images/split", { split }, { body: images });
  tell(`${counted(images.length, "image is", "images are")} in ${split} now.`);
}

export async function removeImages(images) {
  const { removals } = await json("POST", "images/remove", { dry_run: true }, { body: images });
  const rest = removals.length > NAMED_REMOVALS ? [`and ${removals.length - NAMED_REMOVALS} more`] : [];
  const text = [...removals.slice(0, NAMED_REMOVALS), ...rest, "This can't be undone."].join("\n");
  if (!(await ask({ title: `Remove ${counted(images.length, "image")}?`, text, action: "Remove", isDangerous: true }))) return;
  await change("Removing…", "POST", "images/remove", {}, { body: images });
  tell(`Removed ${counted(images.length, "image")}.`);
}

function filter(changes) {
  update({ galleryPages: 1, selected: [] });
  amend(changes);
}

function chip({ id, name, colour }) {
  return element("button", { value: id, onclick: () => filter({ class: id }) }, colour && swatch(colour), nameTag(name));
}

function imageCard({ image, photo, name, title, split, share }) {
  const onchange = ({ target }) => update({ selected: target.checked ? [...state.selected, image] : state.selected.filter((each) => each !== image) });
  const tick = element("input", { type: "checkbox", className: "corner", value: image, ariaLabel: `Select ${name}`, onchange });
  const content = [nameTag(title), nameTag(share === null ? split : `${split} · ${percent(share)}`, "quiet")];
  return card(["images/thumbnail", { image }], () => go({ page: "label", photo }, "Collection"), content, tick);
}

const listed = () => gallery.value?.slice(0, state.galleryPages * GALLERY_PAGE) ?? [];
const selected = () => listed().map(({ image }) => image).filter((image) => state.selected.includes(image));

function showSelection() {
  byId("unselect").onclick = () => update({ selected: [] });
  byId("remove-selected").onclick = () => removeImages(selected());
  byId("move-selected").onclick = async () => {
    const field = element("select", { ariaLabel: "Split" });
    offer(field, splitNames().map((name) => [name, name]));
    const split = await ask({ title: `Move ${counted(selected().length, "image")}`, text: "Only images in train are learned from.", action: "Move", field });
    if (split) await moveImages(selected(), split);
  };
  watch(
    () => [state.selected, gallery.value],
    () => {
      for (const tick of byId("gallery").querySelectorAll("input")) tick.checked = state.selected.includes(tick.value);
      byId("selection").hidden = !selected().length;
      say("selected", `${selected().length} selected`);
    },
  );
}

export function showGallery() {
  byId("image-search").oninput = ({ target }) => filter({ find: target.value });
  byId("split-filter").onchange = ({ target }) => filter({ split: target.value });
  byId("more").onclick = () => update({ galleryPages: state.galleryPages + 1 });
  watch(
    () => [state.route, collection.value],
    (route, known) => {
      if (route.page !== "collection" || !known) return;
      const chosen = String(route.class ? (classOf(route.class)?.id ?? "") : "");
      if (chosen !== (route.class ?? "")) amend({ class: chosen });
      list(byId("filters"), [{ id: "", name: "All" }, ...classes().map(({ id, name, colour }) => ({ id, name, colour }))], chip);
      for (const each of byId("filters").children) each.ariaPressed = each.value === chosen;
      offer(byId("split-filter"), [["", "All splits"], ...splitNames().map((name) => [name, `${name} (${known.images[name] ?? 0})`])], route.split ?? "");
      byId("image-search").value = route.find ?? "";
    },
  );
  watch(
    () => [gallery.value, gallery.error, state.galleryPages, collection.value],
    (images, error) => {
      list(byId("gallery"), listed().map(({ matches, ...each }) => ({ ...each, title: titleOf(each.name) })), imageCard);
      say("gallery-count", images?.length && counted(images[0].matches, "image"));
      byId("more").hidden = !(images?.length > listed().length);
      const isEmpty = !Object.keys(collection.value?.images ?? {}).length;
      const none = isEmpty ? "No images yet. Paint and save a photo under Label." : "No image matches.";
      say("gallery-text", error?.message ?? (images?.length === 0 && none));
    },
  );
  showSelection();
}
