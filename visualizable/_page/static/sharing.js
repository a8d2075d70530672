/** Makes a link that restores the view, and saves the picture as a file. */

import { html, svg } from "./dom.js";

export function stateText(viewer) {
  const { open, options, selected, camera } = viewer.scene;
  const state = {
    ...options,
    unfolded: [...options.unfolded],
    open: [...open],
    selected: selected?.name,
    panel: viewer.panel,
    step: viewer.steps?.position,
    camera: [camera.x, camera.y, camera.scale].map((number) => Number(number.toFixed(3))),
  };
  return encodeURIComponent(JSON.stringify(state));
}

/** Reads a link's state, or returns null for a text that is no link of ours. */
export function parseState(text) {
  try {
    const state = JSON.parse(decodeURIComponent(text));
    const [x, y, scale] = state.camera;
    if (![x, y, scale].every(Number.isFinite) || scale <= 0) return null;
    const colour = ["params", "flops", "time"].includes(state.colour) ? state.colour : "";
    const [details, together] = [state.details, state.together].map(Boolean);
    const options = { details, together, colour, unfolded: new Set(state.unfolded) };
    return { ...state, open: new Set(state.open), options };
  } catch {
    return null;
  }
}

/** @param {string} styles The graph's own, which the file needs to stand alone. */
export function downloadPicture(scene, styles, theme, name) {
  const [width, height] = [scene.bounds.width + 24, scene.bounds.height + 24];
  const world = scene.world.cloneNode(true);
  world.setAttribute("transform", "translate(12 12)");
  const attributes = {
    class: scene.canvas.getAttribute("class"),
    "data-theme": theme,
    width,
    height,
  };
  const paper = svg("rect", { class: "paper", width, height });
  const picture = svg(
    "svg",
    { ...attributes, viewBox: `0 0 ${width} ${height}` },
    svg("style", {}, styles),
    paper,
    world,
  );
  const file = new Blob([new XMLSerializer().serializeToString(picture)], {
    type: "image/svg+xml",
  });
  const href = URL.createObjectURL(file);
  html("a", { href, download: `${name}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
