/** Keeps the browser's address and history in step with the viewer, so that Back goes back. */

import { restoreState } from "./link_opening.js";
import { parseState, placeOf, stateText } from "./link_state.js";

/** @import { Viewer } from "../viewer.js" */

const PAUSE = 150; // milliseconds after the last move of the camera, since browsers limit writes

/**
 * A page of its own has the state in its address, and TensorBoard's frame only in its history.
 * A notebook's frame has no address, and leaves the notebook's history alone.
 */
export class Address {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.host = viewer.host;
    // Assigning the listener drops that of the viewer which this one replaces.
    if (this.host.address) window.onpopstate = (event) => this.travel(event);
  }

  /** @returns {string} */
  get text() {
    if (this.host.ownsAddress) return location.hash.slice(1);
    return this.host.address && history.state?.address === this.host.address
      ? history.state.text
      : "";
  }

  /** Show what the address holds, or else the first picture. */
  open(keepsTheme = false) {
    const { viewer, text } = this;
    const state = parseState(text);
    if (state?.theme && !keepsTheme && !this.host.theme) viewer.root.dataset.theme = state.theme;
    const lacking = state && restoreState(viewer, state);
    if (!state || lacking) viewer.begin();
    if (lacking) viewer.say(`This graph no longer has ${lacking}, so here is its first picture.`);
    if (text && !state) viewer.say("This link is damaged, so here is the first picture.");
    this.write("replaceState");
  }

  /**
   * Follow Back, Forward, or a pasted link, which is the one that has no state of ours.
   *
   * @param {PopStateEvent} event
   */
  travel({ state }) {
    const { viewer, host } = this;
    if (!viewer.root.isConnected) return;
    if (host.showLinkedRun && parseState(this.text)?.run !== host.run) host.showLinkedRun();
    else {
      viewer.clear();
      this.open(Boolean(state));
    }
  }

  /** Note a change. All that one gesture changes makes one entry, and a pan makes none. */
  follow() {
    if (!this.host.address) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.write("replaceState"), PAUSE);
    queueMicrotask(() => this.place === this.currentPlace() || this.write("pushState"));
  }

  /** Let what this gesture has changed replace the current entry, and so add no step to Back. */
  amend() {
    this.place = this.currentPlace();
  }

  currentPlace() {
    return JSON.stringify(placeOf(this.viewer));
  }

  /** @param {"pushState" | "replaceState"} method */
  write(method) {
    const { viewer, host } = this;
    if (!host.address || !viewer.root.isConnected) return;
    const text = stateText(viewer);
    this.place = this.currentPlace();
    history[method]({ address: host.address, text }, "", host.ownsAddress ? `#${text}` : null);
  }
}
