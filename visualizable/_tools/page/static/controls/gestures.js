/** Handles the mouse on the graph. */

import { openedWith } from "../model/tree.js";

/** @param {import("../viewer.js").Viewer} viewer */
export function listenToMouse(viewer) {
  const { scene } = viewer;
  let closable = null; // This is the box that was open before the first click of a double click.
  scene.canvas.addEventListener("click", (event) => {
    if (event.detail > 1 || (scene.camera.wasDragged && event.detail)) return;
    const [unit, badge] = [unitAt(scene, event), event.target.closest(".badge")];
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

export function unitAt(scene, event) {
  return scene.tree.byPath.get(event.target.closest("[data-path]")?.dataset.path);
}

/** Selects a unit, and opens it if it is a closed box. */
export function activate(viewer, unit) {
  viewer.select(unit);
  if (unit?.children.length && !viewer.scene.open.has(unit.path)) viewer.scene.expand(unit);
}

/** Closes and selects a box, or the chain that it is part of, unless it is the whole graph. */
export function closeBox(viewer, box) {
  if (!box.parent) return;
  const [outermost] = openedWith(box);
  viewer.scene.contract(outermost);
  viewer.select(outermost);
}
