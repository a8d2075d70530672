/** Keeps the one choice of a plane, or of an element, that all the cards of a panel follow. */

import { html } from "../dom.js";

/**
 * @typedef {object} Plane What is stored of one slice of a tensor. `previews.py` packs it.
 * @property {string} slice Such as `[0,:,:,2]`.
 * @property {string[][]} numbers
 * @property {number[]} [start] The row and column of the first of those, if not the corner.
 * @property {object} [heat] Only the first of the planes with one `slice` has it.
 * @property {{index: string, for: string, cell: number[]}} [spot] The element that the numbers
 *   surround, which is kept for the bad element at the index `for`, here or in another tensor.
 *
 * @typedef {Plane & {planes?: Plane[], bad?: {index: string, kind: string}}} Preview
 */

/** Each viewer's last choice lasts, so that one plane can be followed from layer to layer. */
const lastChoices = new WeakMap();

/** @param {Preview} preview @returns {Plane[]} */
export function planesOf(preview) {
  return [preview, ...(preview.planes ?? [])];
}

function choiceFor({ slice, spot }) {
  return spot ? `around ${spot.for}` : slice;
}

function axesIn(choice) {
  return choice.split(",").length;
}

export class PlaneChoice {
  /** @param {Preview[]} previews The first one's first plane is chosen at the start. */
  constructor(viewer, previews) {
    Object.assign(this, { viewer, previews, listeners: [] });
    const offering = previews.filter((preview) => preview.planes);
    const choices = [...new Set(offering.flatMap(planesOf).map(choiceFor))];
    const options = choices.map((choice) => html("option", {}, choice));
    const onchange = () => this.choose(this.select.value);
    this.select = html("select", { "aria-label": "Plane", onchange }, options);
    if (choices.includes(lastChoices.get(viewer))) this.select.value = lastChoices.get(viewer);
    this.element = choices.length > 1 && html("label", {}, "Plane ", this.select);
  }

  startAtBadElement() {
    const bad = this.previews.find((preview) => preview.bad)?.bad;
    if (bad) this.goTo(bad.index);
  }

  goTo(index) {
    this.choose(choiceFor({ spot: { for: index } }));
  }

  choose(choice) {
    this.select.value = choice;
    lastChoices.set(this.viewer, choice);
    for (const listener of this.listeners) listener();
  }

  /**
   * Calls `show` now and after each choice, with a tensor's plane.
   *
   * @param {Preview} preview
   * @param {(plane: Plane, isOther: boolean) => void} show `isOther` says that the plane could be
   *   taken for the chosen one, which is not stored for this tensor.
   */
  follow(preview, show) {
    const listener = () => {
      const choice = this.select.value;
      const planes = planesOf(preview);
      const chosen = planes.find((plane) => choiceFor(plane) === choice);
      const ownBad = choice.startsWith("around") && preview.bad && planes.find(({ spot }) => spot);
      const isComparable = Boolean(choice) && axesIn(choice) === axesIn(preview.slice);
      show(chosen || ownBad || preview, !chosen && isComparable);
    };
    this.listeners.push(listener);
    listener();
  }
}
