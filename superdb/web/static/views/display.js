// The panel of the method, the opacity, the bands and the contrast.

import { collection, openPhoto } from "../model/resources.js";
import { state, update, watch } from "../model/state.js";
import { byId, element, offer } from "./dom.js";

const LEAST_RANGE = 0.02;

// Each band, or mix of bands, keeps its own contrast.
export function displayOf(id) {
  const { bands = "", ranges = {} } = state.displays[id] ?? {};
  return { bands, low: 0, high: 1, ...ranges[bands] };
}

const display = () => displayOf(openPhoto().id);

function show(changes) {
  const { id } = openPhoto();
  const { bands, ...range } = { ...display(), ...changes };
  const ranges = { ...state.displays[id]?.ranges, ...(bands === display().bands && { [bands]: range }) };
  update({ displays: { ...state.displays, [id]: changes && { bands, ranges } } });
}

export function showDisplay() {
  const mix = ["Red", "Green", "Blue"].map((ariaLabel) => element("select", { ariaLabel }));
  byId("mix").append(...mix);
  byId("mix").onchange = () => show({ bands: mix.map(({ value }) => value).join() });
  byId("bands").onchange = ({ target }) => show({ bands: target.value === "mix" ? `1,2,${Math.min(3, openPhoto().bands)}` : target.value });
  byId("black").oninput = ({ target }) => show({ low: Math.min(target.valueAsNumber, display().high - LEAST_RANGE) });
  byId("white").oninput = ({ target }) => show({ high: Math.max(target.valueAsNumber, display().low + LEAST_RANGE) });
  byId("reset-display").onclick = () => show();
  byId("opacity").oninput = ({ target }) => update({ opacity: target.valueAsNumber });
  byId("method").onchange = ({ target }) => update({ method: target.value });

  watch(
    () => [collection.value, state.method, state.opacity],
    (known, method, opacity) => {
      offer(byId("method"), [...new Set(["exemplar", ...(known?.methods ?? []), method])].map((name) => [name, name]), method);
      byId("opacity").value = opacity;
    },
  );
  watch(
    () => [openPhoto(), state.displays],
    (open) => {
      if (!open) return;
      const { bands, low, high } = display();
      const numbers = Array.from({ length: open.bands }, (_, at) => `${at + 1}`);
      const isMixed = bands.includes(",");
      const others = open.bands > 1 ? [...numbers.map((each) => [each, `Band ${each} alone`]), ["mix", "Three as colours"]] : [];
      offer(byId("bands"), [["", "Default"], ...others], isMixed ? "mix" : bands);
      mix.forEach((select, at) => offer(select, numbers.map((each) => [each, each]), bands.split(",")[at]));
      document.querySelectorAll(".mixing").forEach((each) => (each.hidden = !isMixed));
      [byId("black").value, byId("white").value] = [low, high];
    },
  );
}
