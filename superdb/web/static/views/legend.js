// The classes beside the photo, one of which is being painted.

import { chosenClass, classes } from "../model/resources.js";
import { update, watch } from "../model/state.js";
import { addClass } from "./classes.js";
import { byId, element, list, meter, nameTag, percent, swatch } from "./dom.js";

const SEARCH_FROM = 7; // classes

function row({ id, name, colour, iou }) {
  const input = element("input", { type: "radio", name: "class", value: id, ariaLabel: name, onchange: () => update({ classId: id }) });
  const score = iou !== null && element("span", { className: "score quiet" }, meter(iou), percent(iou));
  return element("label", {}, input, swatch(colour), nameTag(name), score);
}

export function showLegend() {
  const search = byId("class-search");
  const wanted = () => search.value.trim().toLowerCase();
  const found = () => classes().filter(({ name }) => name.toLowerCase().includes(wanted()));
  const choose = (classId) => {
    search.value = "";
    update({ classId });
  };
  search.oninput = () => update();
  search.onkeydown = ({ key }) => {
    const match = found().find(({ name }) => name.toLowerCase() === wanted()) ?? found()[0];
    if (key === "Enter" && wanted() && match) choose(match.id);
  };
  byId("new-class").onclick = async () => {
    const id = await addClass(search.value);
    if (id !== null) choose(id);
  };
  watch(
    () => [classes(), chosenClass(), search.value],
    (all, chosen) => {
      search.hidden = all.length < SEARCH_FROM && !search.value;
      byId("palette").classList.toggle("scored", all.some(({ iou }) => iou !== null));
      list(byId("legend"), found().map(({ id, name, colour, iou }) => ({ id, name, colour, iou })), row);
      for (const input of byId("legend").elements) input.checked = Number(input.value) === chosen?.id;
    },
  );
  watch(
    () => [chosenClass()?.id],
    (classId) => {
      if (classId !== undefined) update({ classId }); // so that no other takes its place if it goes
      byId("legend").querySelector(":checked")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    },
  );
}
