// What the user painted or accepted, with its history.

export const UNTOUCHED = -1;
const MAX_STEPS = 50;

export class Edits {
  #committed;
  #done = [];
  #undone = [];

  constructor(size) {
    this.values = new Int32Array(size).fill(UNTOUCHED);
    this.#committed = this.values.slice();
  }

  get any() { return this.values.some((value) => value !== UNTOUCHED); }
  get canUndo() { return this.#done.length > 0; }
  get canRedo() { return this.#undone.length > 0; }

  // Makes one step of all that was written to `values` since the last.
  commit() {
    const changed = [];
    this.values.forEach((value, at) => value !== this.#committed[at] && changed.push(at));
    if (!changed.length) return;
    const places = Int32Array.from(changed);
    const step = { places, others: places.map((at) => this.#committed[at]) };
    this.#done = [...this.#done, step].slice(-MAX_STEPS);
    this.#undone = [];
    this.#committed.set(this.values);
  }

  undo() { this.#swap(this.#done, this.#undone); }
  redo() { this.#swap(this.#undone, this.#done); }

  #swap(from, to) {
    const step = from.pop();
    if (!step) return;
    step.places.forEach((at, index) => {
      [this.values[at], step.others[index]] = [step.others[index], this.values[at]];
    });
    this.#committed.set(this.values);
    to.push(step);
  }
}
