/** Puts the viewer in the state that a link holds, in a window and a graph that may differ. */

/**
 * @import { Scene } from "../layout/scene.js"
 * @import { Viewer } from "../viewer.js"
 * @import { State } from "./link_state.js"
 */

/**
 * @param {Viewer} viewer @param {State} state
 * @returns {string | undefined} What the graph lacks, if the state cannot be shown for that.
 */
export function restoreState(viewer, state) {
  const { scene } = viewer;
  if (state.run !== viewer.host.run) return "the run";
  Object.assign(scene, { open: new Set(state.open), options: state.options, selected: null });
  scene.build(viewer.graphAt(state.step));
  const lacking = lackingName(scene, state);
  if (lacking) return lacking;
  scene.draw();
  const { camera, tree } = scene;
  const [x, y, scale] = state.camera;
  camera.set(x + (state.width ? Math.round(camera.size.width) - state.width : 0) / 2, y, scale);
  const showsSelection = state.selected && !state.isAway;
  let unit = tree.byName.get(state.selected) ?? null;
  if (showsSelection && !scene.nodes.has(unit)) unit = scene.reveal(state.selected);
  viewer.select(
    unit,
    Object.hasOwn(viewer.panels, state.panel) ? state.panel : viewer.steps?.panel,
  );
  const traced = scene.tree.byName.get(state.trace?.name);
  if (traced) viewer.trace(traced, state.trace.direction);
  if (state.line) viewer.markLine(state.line);
  if (state.trace && !traced) viewer.say(`This graph no longer has ${state.trace.name} to trace.`);
  // This comes last, since the remarks and the breadcrumbs take some of the canvas's height.
  if (showsSelection) camera.bringIn(scene.nodes.get(unit));
  scene.avoidBlank();
}

/**
 * A link is still of use without some of its open boxes, but not without its selection.
 *
 * @param {Scene} scene @param {State} state
 */
function lackingName({ tree, graph }, { selected, open }) {
  if (selected && !tree.byName.has(selected) && !graph.byName.has(selected)) return selected;
  const paths = [...open];
  return paths.some((path) => tree.byPath.has(path)) ? undefined : paths[0];
}
