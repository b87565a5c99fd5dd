// Where the user is. It is kept in the address, so that Back, Forward and reloading work.

import { queryText } from "./api.js";
import { update } from "./state.js";

const PAGES = ["label", "queue", "collection", "classes", "pairs", "audit"];
const lastVisits = {};

export function link({ page, ...query }) {
  const text = queryText(query);
  return `#${page}${text && "?"}${text}`;
}

function read() {
  const [page, query] = location.hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), page: PAGES.includes(page) ? page : "label" };
}

function arrive() {
  const route = read();
  lastVisits[route.page] = route;
  update({ route, sketch: null });
}

export const lastVisit = (page) => lastVisits[page] ?? { page };

// `from` names the place that the page's own Back button returns to.
export function go(route, from = null) {
  history.pushState({ from }, "", link(route));
  arrive();
}

// A change that is no step for Back, such as a filter.
export function amend(changes) {
  history.replaceState(history.state, "", link({ ...read(), ...changes }));
  arrive();
}

addEventListener("popstate", arrive);
arrive();
