/** Writes what the viewer shows as the text of a link, and reads it back. */

import { LARGEST } from "../layout/camera.js";

/**
 * @import { Line } from "../model/line_results.js"
 * @import { Options } from "../model/tree.js"
 * @import { Trace, Viewer } from "../viewer.js"
 */

/**
 * @typedef {object} State Links of earlier releases lack the fields from `theme` on.
 * @property {Set<string>} open
 * @property {Options} options
 * @property {[number, number, number]} camera
 * @property {string} [selected]
 * @property {string} [panel]
 * @property {number} [run]
 * @property {number} [step]
 * @property {"light" | "dark"} [theme]
 * @property {Trace} [trace]
 * @property {Line} [line]
 * @property {number} [width] Of the canvas that the camera was set for.
 * @property {boolean} [isAway] Whether the selection was out of sight.
 */

/**
 * Returns the part of the state whose change is a step for Back to undo.
 *
 * @param {Viewer} viewer
 */
export function placeOf(viewer) {
  const { open, options, selected, tree } = viewer.scene;
  return {
    details: options.details,
    together: options.together,
    unfolded: [...options.unfolded],
    open: [...open].filter((path) => tree.byPath.has(path)),
    selected: selected?.name,
    trace: viewer.traced,
    line: viewer.markedLine,
    run: viewer.host.run,
    step: viewer.steps?.position,
  };
}

/** @param {Viewer} viewer */
export function stateText(viewer) {
  const { options, selected, nodes, camera } = viewer.scene;
  const state = {
    ...placeOf(viewer),
    colour: options.colour,
    panel: viewer.panel,
    theme: viewer.root.dataset.theme,
    camera: [camera.x, camera.y, camera.scale].map((number) => Number(number.toFixed(3))),
    width: Math.round(camera.size.width),
    isAway: selected ? !camera.glimpses(nodes.get(selected)) : undefined,
  };
  return encodeURIComponent(JSON.stringify(state));
}

/** @param {string} text @returns {State | null} Null stands for a text that is no link of ours. */
export function parseState(text) {
  try {
    const state = JSON.parse(decodeURIComponent(text));
    if (!isWellFormed(state)) return null;
    const colour = ["params", "flops", "time", "memory"].includes(state.colour) ? state.colour : "";
    const [details, together] = [state.details, state.together].map(Boolean);
    const options = { details, together, colour, unfolded: new Set(state.unfolded) };
    return { ...state, open: new Set(state.open), options };
  } catch {
    return null;
  }
}

/** @param {State & {unfolded?: string[]}} state Nothing is known of it yet, and this may throw. */
function isWellFormed({ camera, width, open, unfolded, selected, panel, theme, trace, line }) {
  /** @param {unknown} value */
  const isText = (value) => typeof value === "string";
  const [x, y, scale] = camera;
  return (
    [x, y, scale, width ?? 0].every(Number.isFinite) &&
    scale > 0 &&
    scale <= LARGEST &&
    [...(open ?? []), ...(unfolded ?? []), selected ?? "", panel ?? ""].every(isText) &&
    ["light", "dark", undefined].includes(theme) &&
    (!trace || (isText(trace.name) && ["inputs", "outputs"].includes(trace.direction))) &&
    (!line || (isText(line.file) && Number.isInteger(line.line) && isText(line.side ?? "")))
  );
}
