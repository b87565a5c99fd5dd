// The stored images, by class.

import { json } from "./api.js";
import { card } from "./cards.js";
import { catalogue, refreshCatalogue } from "./catalogue.js";
import { byId, element, emptyState, nameTag, percent, swatch } from "./dom.js";
import { whileShowing } from "./notices.js";
import { openStored } from "./opening.js";

const PAGE = 48;
let label = null;
let latestListing;

function chip(name, ...content) {
  const button = element("button", { ariaPressed: name === label }, ...content);
  button.onclick = () => {
    label = name;
    for (const each of byId("filters").children) each.ariaPressed = each === button;
    return listFrom(0);
  };
  return button;
}

async function listFrom(offset) {
  const listing = (latestListing = json("GET", "images", { label, offset, limit: PAGE + 1 }));
  const found = await whileShowing("Loading…", () => listing);
  if (listing !== latestListing) return;
  const cards = found.slice(0, PAGE).map((each) => {
    const detail = label === null ? each.split : `${each.split} · ${percent(each.share)} ${label}`;
    return card(each, each.name, detail, () => openStored(each.image, { from: "collection" }));
  });
  if (offset === 0) byId("gallery").replaceChildren();
  byId("gallery").append(...cards);
  if (offset === 0 && !cards.length) {
    byId("gallery").append(emptyState("No images here yet. Paint and save a photo under Label, or run `superdb ingest FOLDER`."));
  }
  Object.assign(byId("more"), { hidden: found.length <= PAGE, onclick: () => listFrom(offset + PAGE) });
}

export async function showGallery() {
  await whileShowing("Loading…", refreshCatalogue);
  const chips = catalogue.classes.map(({ name, colour }) => chip(name, swatch(colour), nameTag(name)));
  byId("filters").replaceChildren(chip(null, "All"), ...chips);
  await listFrom(0);
}
