// An image in square tiles at every power of two, fetched as they come into view.

import { Disconnected } from "../model/api.js";
import { state } from "../model/state.js";
import { TILE } from "../model/view.js";

const KEPT = 120;
const AT_ONCE = 2; // a browser opens six connections, and strokes must always find one

const nameOf = ({ level, column, row }) => `${level}/${column}/${row}`;

function placesIn({ level, edges: [left, top, right, bottom] }) {
  const side = TILE * 2 ** level;
  const places = [];
  for (let row = Math.floor(top / side); row * side < bottom; row++) {
    for (let column = Math.floor(left / side); column * side < right; column++) places.push({ level, column, row });
  }
  const distance = ({ column, row }) => Math.hypot((2 * column + 1) * side - left - right, (2 * row + 1) * side - top - bottom);
  return places.sort((one, other) => distance(one) - distance(other));
}

export class Tiles {
  #tiles = new Map(); // the least recently drawn first
  #loading = new Set();
  #subject;
  #version;

  // `load` gives a tile's content from its name, and `onLoad` hears of it.
  constructor(onLoad) {
    this.onLoad = onLoad;
  }

  // As with a resource, a tile of an older version stays on show until its successor is in.
  // Returns whether all in view are current.
  want(subject, version, sight, load) {
    if (subject !== this.#subject) {
      this.#tiles = new Map();
      this.#loading = new Set();
    }
    [this.#subject, this.#version] = [subject, version];
    const missing = placesIn(sight).map(nameOf).filter((name) => this.#tiles.get(name)?.version !== version);
    for (const name of missing) {
      if (this.#loading.size < AT_ONCE && !this.#loading.has(name) && state.connection === "open") this.#fetch(name, load);
    }
    return !missing.length;
  }

  async #fetch(name, load) {
    const [tiles, loading, version] = [this.#tiles, this.#loading, this.#version];
    loading.add(name);
    try {
      tiles.set(name, { version, content: await load(name) });
    } catch (error) {
      if (error instanceof Disconnected) return;
      tiles.set(name, { version, content: null });
      throw error;
    } finally {
      loading.delete(name);
      if (tiles.size > KEPT) tiles.delete(tiles.keys().next().value);
      this.onLoad();
    }
  }

  #take(place) {
    const name = nameOf(place);
    const tile = this.#tiles.get(name);
    if (!tile) return [];
    this.#tiles.delete(name);
    this.#tiles.set(name, tile);
    const step = 2 ** place.level;
    return [{ content: tile.content, x: place.column * TILE * step, y: place.row * TILE * step, step }];
  }

  // A tile that isn't in yet is stood in for by a coarser one, or by the finer ones it holds.
  #best({ level, column, row }, coarsest) {
    for (let up = 0; level + up <= coarsest; up++) {
      const found = this.#take({ level: level + up, column: column >> up, row: row >> up });
      if (found.length) return found;
    }
    return [0, 1, 2, 3].flatMap((at) => this.#take({ level: level - 1, column: 2 * column + (at & 1), row: 2 * row + (at >> 1) }));
  }

  // Each tile to draw, with the edges of the place that it fills.
  shown(sight) {
    const side = TILE * 2 ** sight.level;
    return placesIn(sight).flatMap((place) => {
      const edges = [place.column * side, place.row * side, (place.column + 1) * side, (place.row + 1) * side];
      return this.#best(place, sight.coarsest).flatMap((tile) => (tile.content ? [{ ...tile, edges }] : []));
    });
  }
}
