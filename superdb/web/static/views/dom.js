// Elements are made from nodes and strings, never from markup, so names stay text.

import { state, update, watch } from "../model/state.js";

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

export const button = (text, onclick, className = "") => element("button", { onclick, className }, text);
export const quiet = (text, className = "") => element("p", { className: `quiet ${className}` }, text);
export const nameTag = (text, className = "") => element("span", { className: `name ${className}`, title: text }, text);

export function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.background = colour ? `rgb(${colour})` : "none";
  return made;
}

export function meter(share) {
  const filled = element("span");
  filled.style.width = `${100 * share}%`;
  return element("span", { className: "meter" }, filled);
}

// Shows text, or hides the element when there is none.
export const say = (id, text) => Object.assign(byId(id), { hidden: !text, textContent: text || "" });

// Keeps the element of each item that hasn't changed, and with it its picture, focus and place.
export function list(container, items, make) {
  const before = new Map([...container.children].map((child) => [child.shows, child]));
  const children = items.map((item) => {
    const shows = JSON.stringify(item);
    return before.get(shows) ?? Object.assign(make(item), { shows });
  });
  const kept = new Set(children);
  for (const child of [...container.children]) if (!kept.has(child)) child.remove();
  children.forEach((child, at) => container.children[at] === child || container.insertBefore(child, container.children[at]));
}

// Choices are pairs of a value and its text.
export function offer(select, choices, chosen = select.value) {
  list(select, choices, ([value, text]) => element("option", { value }, text));
  select.value = chosen;
  if (select.selectedIndex < 0) select.selectedIndex = 0;
}

// Ties radio buttons to the field of the state that has their name.
export function bindRadios(name) {
  const inputs = document.getElementsByName(name);
  for (const input of inputs) input.onchange = () => update({ [name]: input.value });
  watch(
    () => [state[name]],
    (value) => inputs.forEach((input) => (input.checked = input.value === value)),
  );
}

export const percent = (share) => (share > 0 && share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`);
export const number = (value) => value.toLocaleString("en", value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
