// Elements are made from nodes and strings, never from markup, so names stay text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const nameTag = (text, extraClass = "") =>
  element("span", { className: `name ${extraClass}`, title: text }, text);

export const emptyState = (text, className = "") =>
  element("div", { className: "empty" }, element("p", { className }, text));

export function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.background = `rgb(${colour})`;
  return made;
}

export const radio = (name, value) => document.querySelector(`[name=${name}][value=${value}]`);
export const chosen = (name) => document.querySelector(`[name=${name}]:checked`).value;

export const percent = (share) => (share > 0 && share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`);
export const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
