/** Keeps the one choice of a plane, or of an element, that all the cards of a panel follow. */

import { html } from "../dom.js";

/**
 * @import { Plane, Preview } from "../model/packed.js"
 * @import { Viewer } from "../viewer.js"
 */

/** @type {WeakMap<Viewer, string>} A choice lasts, to follow one plane from layer to layer. */
const lastChoices = new WeakMap();

/** @param {Preview} preview @returns {Plane[]} */
export function planesOf(preview) {
  return [preview, ...(preview.planes ?? [])];
}

/** @param {{slice?: string, spot?: {for: string}}} plane */
function choiceFor({ slice, spot }) {
  return spot ? `around ${spot.for}` : slice;
}

/** @param {string} choice */
function axesIn(choice) {
  return choice.split(",").length;
}

export class PlaneChoice {
  /**
   * @param {Viewer} viewer
   * @param {Preview[]} previews The first one's first plane is chosen at the start.
   */
  constructor(viewer, previews) {
    this.viewer = viewer;
    this.previews = previews;
    /** @type {(() => void)[]} */
    this.listeners = [];
    const offering = previews.filter((preview) => preview.planes);
    const choices = [...new Set(offering.flatMap(planesOf).map(choiceFor))];
    const options = choices.map((choice) => html("option", {}, choice));
    const onchange = () => this.choose(this.select.value);
    /** @type {HTMLSelectElement} */
    this.select = html("select", { "aria-label": "Plane", onchange }, options);
    if (choices.includes(lastChoices.get(viewer))) this.select.value = lastChoices.get(viewer);
    this.element = choices.length > 1 && html("label", {}, "Plane ", this.select);
  }

  startAtBadElement() {
    const bad = this.previews.find((preview) => preview.bad)?.bad;
    if (bad) this.goTo(bad.index);
  }

  /** @param {string} index */
  goTo(index) {
    this.choose(choiceFor({ spot: { for: index } }));
  }

  /** @param {string} choice */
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
