// Starts the page, and shows the part that the address names.

import { showAudit } from "./audit.js";
import { refreshCatalogue } from "./catalogue.js";
import { byId } from "./dom.js";
import { watchEditor } from "./editor.js";
import { showGallery } from "./gallery.js";
import { showHeatmap } from "./heatmap.js";
import { openReason, watchOpening } from "./opening.js";
import { watchShortcuts } from "./shortcuts.js";

const PAGES = { label: null, collection: showGallery, pairs: showHeatmap, audit: showAudit };

function showPage() {
  const named = location.hash.slice(1);
  const current = Object.hasOwn(PAGES, named) ? named : "label";
  for (const page of Object.keys(PAGES)) {
    byId(`${page}-page`).hidden = page !== current;
    document.querySelector(`nav [href="#${page}"]`).ariaCurrent = page === current ? "page" : null;
  }
  PAGES[current]?.();
}

watchEditor(openReason);
watchOpening();
watchShortcuts();
addEventListener("hashchange", showPage);
showPage();
refreshCatalogue();
