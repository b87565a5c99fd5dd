// The panel of areas, objects and downloads, which are the same on every layer.

import { download } from "../model/editing.js";
import { classes, collection, measurements } from "../model/resources.js";
import { amend } from "../model/route.js";
import { watch } from "../model/state.js";
import { byId, counted, element, nameTag, number, offer, percent, quiet, swatch } from "./dom.js";

const FORMAT_NAMES = {
  mask: "Mask (PNG)",
  labelme: "labelme",
  coco: "COCO",
  yolo: "YOLO",
  labelstudio: "Label Studio",
  geojson: "GeoJSON",
  measurements: "Objects and areas (CSV)",
};

const named = (name) => element("span", { className: "bar" }, swatch(classes().find((each) => each.name === name)?.colour), nameTag(name));

function table(headings, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element("table", { className: "figures" }, row("th", headings), ...rows.map((cells) => row("td", cells)));
}

function content(found, error, isBehind) {
  if (isBehind || !found) return [error && !isBehind ? quiet(error.message) : quiet("Measuring…", "busy")];
  const area = `Area, ${found.unit}`;
  const areas = found.areas.filter((each) => each.area);
  if (!areas.length) return [quiet(found.is_partial ? "Nothing is labelled in this part." : "Nothing is labelled yet.")];
  const finder = ({ object, box }) => element("button", { className: "link", onclick: () => amend({ box: box.join() }) }, `Object ${object}`);
  return [
    ...(found.is_partial ? [quiet("These are of the part at the centre of the view.")] : []),
    table(["Class", "Objects", area, "Share"], areas.map((each) => [named(each.class), number(each.count), number(each.area), percent(each.share)])),
    quiet(found.objects.length < found.count ? `The largest ${found.objects.length} of ${counted(found.count, "object")}:` : `${counted(found.count, "object")}:`),
    table(["Class", "", area], found.objects.map((each) => [named(each.class), finder(each), number(each.area)])),
  ];
}

export function showResults() {
  byId("download").onclick = () => download(byId("format").value);
  watch(
    () => [collection.value],
    (known) => offer(byId("format"), (known?.formats ?? []).map((name) => [name, FORMAT_NAMES[name] ?? name])),
  );
  watch(
    () => [measurements.value, measurements.error, measurements.isBehind, classes()],
    (...facts) => byId("measured").replaceChildren(...content(...facts)),
  );
}
