// The list of classes: the legend, and the choice of what to paint.

import { json } from "./api.js";
import { UNLABELLED, catalogue, refreshCatalogue } from "./catalogue.js";
import { byId, element, nameTag, percent, swatch } from "./dom.js";
import { whileShowing } from "./notices.js";

const ERASER = { id: UNLABELLED, name: "unlabelled (eraser)", colour: [0, 0, 0, 0] };
let selected = null;
let shares = new Float64Array(UNLABELLED + 1);

export const selectedClass = () => selected;

export function selectClass(id) {
  selected = id;
  list();
}

export function showLegend(labels) {
  shares = new Float64Array(UNLABELLED + 1);
  for (const label of labels) shares[label] += 1 / labels.length;
  list();
}

function list() {
  const wanted = byId("class-name").value.trim().toLowerCase();
  const classes = catalogue.classes
    .filter(({ name }) => name.toLowerCase().includes(wanted))
    .sort((one, other) => shares[other.id] - shares[one.id]);
  const hadFocus = byId("legend").contains(document.activeElement);
  byId("legend").replaceChildren(...[...classes, ERASER].map(row));
  if (hadFocus) byId("legend").querySelector(":checked")?.focus();
}

function row({ id, name, colour }) {
  const input = element("input", { type: "radio", name: "class", value: id, checked: id === selected });
  const share = element("span", { className: "quiet" }, shares[id] ? percent(shares[id]) : "");
  return element("label", {}, input, swatch(colour), nameTag(name), share);
}

export function watchLegend(onChoice) {
  byId("legend").onchange = (event) => {
    selected = Number(event.target.value);
    onChoice();
  };
  byId("class-name").oninput = list;
  byId("class-form").onsubmit = async (event) => {
    event.preventDefault();
    await whileShowing("Adding the class…", async () => {
      const { id } = await json("POST", "classes", { name: byId("class-name").value });
      await refreshCatalogue();
      event.target.reset();
      selectClass(id);
    });
    onChoice();
    byId("frame").focus();
  };
}
