/** Draws the picture that Python asks for: with a depth, and with boxes opened or hidden. */

import { standIn } from "../model/folds.js";
import { openToDepth } from "../model/levels.js";
import { opsIn } from "../model/tree.js";
import { pictureText } from "./picture_export.js";

/**
 * @import { Scene } from "../layout/scene.js"
 */

/**
 * @typedef {object} Choice
 * @property {number | null} depth The levels of boxes to show, or null for the first picture's.
 * @property {string[]} open Names, in which `*` stands for any text within one part.
 * @property {string[]} hide
 */

/**
 * @param {Scene} scene @param {Choice} choice
 * @returns {{text: string} | {unknown: string, names: string[]}} The SVG, or a name that nothing has.
 */
export function drawChoice(scene, { depth, open, hide }) {
  // A layer that made no op has no unit, but its name is no mistake.
  const names = [...scene.tree.byName.keys(), ...Object.keys(scene.boxes)].filter(Boolean);
  const unknown = [...open, ...hide].find((pattern) => !names.some(matcherOf(pattern)));
  if (unknown !== undefined) return { unknown, names: [...scene.tree.byName.keys()] };
  const hidden = hide.flatMap((pattern) => unitsNamed(scene, pattern));
  if (depth !== null) scene.open = new Set(openToDepth(scene.tree.root, depth));
  scene.options.hidden = new Set(hidden.flatMap((unit) => opsIn(unit)));
  scene.build();
  const wanted = open.flatMap((pattern) => unitsNamed(scene, pattern));
  const chosen = new Set(wanted);
  // Repeats that are all opened stay folded, since the first shows them.
  for (const unit of wanted.filter((unit) => !(unit.alias && chosen.has(standIn(unit))))) {
    scene.reveal(unit.name);
    scene.open.add(unit.path);
  }
  // A frame around everything reads as the figure's title, and `main` says nothing of the model.
  const [first, ...others] = scene.tree.root.children;
  const isMain = first?.path === "main" && !others.length && scene.open.has("main");
  scene.draw(isMain ? first : undefined);
  return { text: pictureText(scene) };
}

/** @param {string} pattern @returns {(name: string) => boolean} */
function matcherOf(pattern) {
  /** @param {string} text */
  const literal = (text) => text.replace(/[^\w/]/g, "\\$&");
  const matcher = new RegExp(`^${pattern.split("*").map(literal).join("[^/]*")}$`);
  return (name) => matcher.test(name);
}

/** @param {Scene} scene @param {string} pattern */
function unitsNamed(scene, pattern) {
  const matches = matcherOf(pattern);
  return [...scene.tree.byName].filter(([name]) => name && matches(name)).map(([, unit]) => unit);
}
