// One open photo: its grids from the server, and the user's edits.

import { json, request } from "./api.js";
import { UNLABELLED } from "./catalogue.js";
import { Edits, UNTOUCHED } from "./edits.js";

export class Photo {
  parse = null; // { method, labels, confidence }
  question = null; // { point, explanation }
  superpixels = null;
  #send;

  static fromFile = (file) => new Photo().#load(() => json("POST", "photos", { name: file.name }, file));
  static fromCollection = (image) => new Photo().#load(() => json("POST", "photos/stored", { image }));

  async #load(send) {
    this.#send = send;
    Object.assign(this, await send());
    const size = this.grid.width * this.grid.height;
    this.edits = new Edits(size);
    this.truth = this.stored ? await this.#grid("GET", "truth") : new Uint16Array(size).fill(UNLABELLED);
    this.picture = await createImageBitmap(await (await this.#call("GET", "picture")).blob());
    return this;
  }

  // The server holds only recent photos, and a long edit must outlast that.
  async #call(method, path, query, body) {
    const call = () => request(method, `photos/${this.id}/${path}`, query, body);
    try {
      return await call();
    } catch (error) {
      if (error.status !== 410) throw error;
      await this.#send();
      return call();
    }
  }

  async #grid(...call) {
    return new Uint16Array(await (await this.#call(...call)).arrayBuffer());
  }

  indexOf = ({ x, y }) => y * this.grid.width + x;

  // The labels as the layer shows them: its own, under the edits.
  shown(layer) {
    const labels = (layer === "truth" ? this.truth : (this.parse?.labels ?? this.truth)).slice();
    const { values } = this.edits;
    for (let at = 0; at < values.length; at++) if (values[at] !== UNTOUCHED) labels[at] = values[at];
    return labels;
  }

  // Fetches what is missing, and gives the same promise to all who ask meanwhile.
  #pending = new Map();
  #once(key, fetch) {
    if (!this.#pending.has(key)) this.#pending.set(key, fetch().finally(() => this.#pending.delete(key)));
    return this.#pending.get(key);
  }

  async fetchParse(method) {
    const labels = await this.#once(method, () => this.#grid("POST", "parse", { method }));
    return { method, labels, confidence: null };
  }

  async loadConfidence() {
    const { parse } = this;
    parse.confidence = await this.#grid("GET", "confidence", { method: parse.method });
  }

  async loadSuperpixels() {
    this.superpixels = await this.#once("superpixels", () => this.#grid("GET", "superpixels"));
  }

  async explain(point, method) {
    const x = Math.floor(((point.x + 0.5) * this.width) / this.grid.width);
    const y = Math.floor(((point.y + 0.5) * this.height) / this.grid.height);
    return (await this.#call("GET", "explanation", { x, y, method })).json();
  }

  async save() {
    const response = await this.#call("POST", "save", {}, new Blob([this.edits.values]));
    this.stored = (await response.json()).stored;
    this.truth = this.shown("truth");
    this.edits = new Edits(this.truth.length);
    this.parse = this.question = null;
  }

  async export(query) {
    return (await this.#call("POST", "export", query, new Blob([this.edits.values]))).blob();
  }
}
