/** Handles the mouse on the graph. */

import { closestTo } from "../dom.js";
import { openedWith } from "../model/tree.js";

/**
 * @import { Scene } from "../layout/scene.js"
 * @import { Unit } from "../model/tree.js"
 * @import { Viewer } from "../viewer.js"
 */

/** @param {Viewer} viewer */
export function listenToMouse(viewer) {
  const { scene } = viewer;
  /** @type {Unit | null} The box that was open before the first click of a double click. */
  let closable = null;
  scene.canvas.addEventListener("click", (event) => {
    if (event.detail > 1 || (scene.camera.wasDragged && event.detail)) return;
    const [unit, badge] = [unitAt(scene, event), closestTo(event, ".badge")];
    closable = !badge && scene.nodes.get(unit)?.isOpen ? unit : null;
    if (badge) scene.toggleFold(unit.fold);
    else activate(viewer, unit ?? null);
  });
  scene.canvas.addEventListener("dblclick", (event) => {
    const unit = event.detail ? closable : unitAt(scene, event); // A script sends no clicks.
    if (scene.nodes.get(unit)?.isOpen) closeBox(viewer, unit);
  });
  scene.canvas.addEventListener("contextmenu", (event) => {
    const unit = unitAt(scene, event);
    if (!unit) return;
    event.preventDefault();
    viewer.openMenu(unit, event.clientX, event.clientY);
  });
}

/** @param {Scene} scene @param {Event} event */
export function unitAt(scene, event) {
  return scene.tree.byPath.get(closestTo(event, "[data-path]")?.dataset.path);
}

/**
 * Selects a unit, and opens it if it is a closed box.
 *
 * @param {Viewer} viewer @param {Unit | null} unit
 */
export function activate(viewer, unit) {
  viewer.select(unit);
  if (unit?.children.length && !viewer.scene.open.has(unit.path)) viewer.scene.expand(unit);
}

/**
 * Closes and selects a box, or the chain that it is part of, unless it is the whole graph.
 *
 * @param {Viewer} viewer @param {Unit} box
 */
export function closeBox(viewer, box) {
  if (!box.parent) return;
  const [outermost] = openedWith(box);
  viewer.scene.contract(outermost);
  viewer.select(outermost);
}
