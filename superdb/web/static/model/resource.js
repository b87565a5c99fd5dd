// A copy of something on the server, which is fetched again whenever it may have changed.

import { Disconnected, json } from "./api.js";
import { state, update, watch } from "./state.js";

// `wanted` gives null while nobody looks, or else:
//   path, query: what it is. The value of anything else is never shown in its place.
//   version:     what it depends on. The last value stays on show until the new one is in.
//   extra:       more of the query, which counts as a version.
export class Resource {
  value = null;
  error = null;
  #subject;
  #loaded;
  #loading = null;

  constructor(wanted, load = (path, query, options) => json("GET", path, query, options)) {
    this.wanted = wanted;
    this.load = load;
    watch(() => [JSON.stringify(wanted()), state.connection], () => this.#follow());
  }

  get isBehind() {
    const wanted = this.wanted();
    return Boolean(wanted) && JSON.stringify(wanted) !== this.#loaded;
  }

  // Takes a value that came with the reply to a change. A load in flight may be older than that.
  put(value) {
    this.#loading?.abort();
    Object.assign(this, { value, error: null });
    update();
  }

  // One load runs at a time, so that quick changes don't pile up work for the server.
  async #follow() {
    const wanted = this.wanted();
    if (!wanted) return;
    const subject = JSON.stringify([wanted.path, wanted.query]);
    if (subject !== this.#subject) {
      this.#subject = subject;
      this.#loaded = undefined;
      this.put(null);
    }
    if (this.#loading || !this.isBehind || state.connection !== "open") return;
    const { signal } = (this.#loading = new AbortController());
    const outcome = await this.load(wanted.path, { ...wanted.query, ...wanted.extra }, { signal }).then(
      (value) => ({ value, error: null }),
      (error) => ({ value: null, error }),
    );
    this.#loading = null;
    if (!signal.aborted && !(outcome.error instanceof Disconnected)) {
      Object.assign(this, outcome);
      this.#loaded = JSON.stringify(wanted);
    }
    update();
    this.#follow();
  }
}
