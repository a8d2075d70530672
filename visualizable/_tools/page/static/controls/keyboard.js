/** Handles the keyboard, wherever in the page the focus is. */

import { closestTo } from "../dom.js";
import { activate, closeBox, unitAt } from "./gestures.js";

/**
 * @import { Drawn } from "../layout/draw.js"
 * @import { Scene } from "../layout/scene.js"
 * @import { Unit } from "../model/tree.js"
 * @import { Viewer } from "../viewer.js"
 */

/** @type {Record<string, [right: number, down: number]>} */
const ARROWS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };
const PAN = 80;
// These elements keep all keys, the arrows, and Enter and the space bar for themselves.
const TAKES_TEXT = "input:not([type=checkbox], [type=range], [readonly]), textarea, [role=menu]";
const TAKES_ARROWS = "select, [type=range], .code, pre";
const TAKES_PRESSES = "button, summary, select, [type=checkbox], .code";

/** @type {[string, string][]} */
export const KEYS = [
  ["Click, Enter", "select, and open"],
  ["Double click, Backspace", "close a box"],
  ["Right click, M", "menu"],
  ["Drag, Shift + arrows", "pan"],
  ["Wheel, + and −", "zoom"],
  ["Arrows, Tab", "go to another node"],
  ["↑ and ↓ in the source", "go to another statement"],
  ["I, C, U", "information, computation, unfold"],
  ["/, F, Esc", "search, fit, clear"],
];

/** @param {Viewer} viewer */
export function listenToKeys(viewer) {
  // Assigning the listener drops that of the viewer which this one replaces.
  document.onkeydown = (event) => {
    if (!viewer.root.isConnected || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Tab") leaveOutUnseen(viewer.scene);
    const action = !isForControl(event) && actionFor(viewer, event);
    if (!action) return;
    event.preventDefault();
    action();
  };
}

/** @param {KeyboardEvent} event */
function isForControl(event) {
  const { key } = event;
  const isPress = key === "Enter" || key === " ";
  return (
    closestTo(event, TAKES_TEXT) ||
    (ARROWS[key] && closestTo(event, TAKES_ARROWS)) ||
    (isPress && closestTo(event, TAKES_PRESSES))
  );
}

/**
 * Takes the nodes that are off screen out of the order that Tab is about to follow.
 *
 * @param {Scene} scene
 */
function leaveOutUnseen({ nodes, camera }) {
  const { size } = camera;
  for (const box of nodes.values()) box.element.tabIndex = camera.sees(box, size) ? 0 : -1;
}

/** @param {Viewer} viewer @param {KeyboardEvent} event */
function actionFor(viewer, event) {
  const { scene } = viewer;
  const { camera } = scene;
  const unit = unitAt(scene, event) ?? scene.selected;
  if (ARROWS[event.key]) {
    const [right, down] = ARROWS[event.key];
    if (event.shiftKey) return () => camera.set(camera.x - right * PAN, camera.y - down * PAN);
    return () => step(viewer, unit, right, down);
  }
  const always = {
    "/": () => viewer.search.focus(),
    "+": () => camera.zoom(1.25),
    "=": () => camera.zoom(1.25),
    "-": () => camera.zoom(0.8),
    f: () => scene.fit(),
    escape: () => viewer.clear(),
    ...viewer.shortcuts,
  };
  const place = scene.nodes.get(unit)?.element.getBoundingClientRect();
  const onUnit = place && {
    enter: () => activate(viewer, unit),
    " ": () => activate(viewer, unit),
    backspace: () => closeBox(viewer, scene.nodes.get(unit).isOpen ? unit : unit.parent),
    m: () => viewer.openMenu(unit, place.left + 20, place.bottom),
    i: () => viewer.select(unit, "information"),
    c: () => viewer.select(unit, "computation"),
    u: () => unit.repeats && scene.toggleFold(unit.repeats),
  };
  /** @type {Record<string, () => unknown>} */
  const actions = { ...always, ...onUnit };
  return actions[event.key.toLowerCase()];
}

/**
 * Moves to the nearest node in a direction.
 *
 * @param {Viewer} viewer @param {Unit | null} unit @param {number} right @param {number} down
 */
function step(viewer, unit, right, down) {
  const { nodes, camera } = viewer.scene;
  const from = nodes.get(unit);
  /** @param {[Unit, Drawn]} node */
  const cost = ([, box]) => {
    if (!from) return box.y;
    const [x, y] = [box.x + box.width / 2 - from.x - from.width / 2, box.y - from.y];
    const [ahead, aside] = [x * right + y * down, Math.abs(x * down + y * right)];
    return ahead > 1 ? ahead + aside * (right ? 4 : 0.5) : Infinity;
  };
  const [next] = [...nodes]
    .filter((node) => cost(node) < Infinity)
    .sort((a, b) => cost(a) - cost(b));
  if (!next) return;
  viewer.select(next[0]);
  next[1].element.focus({ preventScroll: true });
  camera.show(next[1]);
  viewer.address.amend();
}
