// Line drawings on a grid of 20, for elements that name one in data-icon.

const PATHS = {
  accept: "M10 2.5a7.5 7.5 0 1 0 .01 0M6.5 10.2l2.5 2.5 4.5-5",
  ask: "M10 2.5a7.5 7.5 0 1 0 .01 0M7.8 8a2.2 2.2 0 1 1 3.3 1.9c-.7.4-1.1.8-1.1 1.6M10 14v.1",
  back: "M16 10H4M9 5l-5 5 5 5",
  brush: "M17 3c-3 1-6.5 4.5-8.5 7.5l1.8 1.5C13 10 16 6 17 3M8 11.5c-2.5 0-3 2-3.2 3.3-.1.9-.9 1.5-1.8 1.7 3 1.3 6.8.5 6.5-3.5",
  download: "M10 3v10M6 9l4 4 4-4M4 17h12",
  eraser: "M8 16.5h9M8 16.5H6L2.8 13 11.5 4l5.5 5.5-7 7M6.5 9.2l5.5 5.3",
  fill: "M8 2.5l7 7-6.5 6.5L3 10.5l6.5-6.5M3.5 10.5H14M16.5 13c-2 2.7-1.2 4 0 4s2-1.3 0-4",
  minus: "M5 10h10",
  move: "M10 2.5v15M2.5 10h15M8 4.5l2-2 2 2M8 15.5l2 2 2-2M4.5 8l-2 2 2 2M15.5 8l2 2-2 2",
  next: "M8 5l5 5-5 5",
  objects: "M6.5 5a4.5 4.5 0 0 0 0 10M13.5 5a4.5 4.5 0 0 1 0 10M6.5 5v10M13.5 5v10M10 2v2.5M10 7v2M10 11v2M10 15.5V18",
  plus: "M5 10h10M10 5v10",
  polygon: "M4 6l8-3 5 6-3 8-10-2.5z",
  previous: "M12 5l-5 5 5 5",
  redo: "M13 4l4 4-4 4M17 8H8a4.2 4.2 0 0 0 0 8.4h3",
  undo: "M7 4 3 8l4 4M3 8h9a4.2 4.2 0 0 1 0 8.4H9",
};

export function showIcons() {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const holder of document.querySelectorAll("[data-icon]")) {
    const [svg, path] = [make("svg"), make("path")];
    svg.setAttribute("viewBox", "0 0 20 20");
    path.setAttribute("d", PATHS[holder.dataset.icon]);
    svg.append(path);
    holder.prepend(svg);
  }
}
