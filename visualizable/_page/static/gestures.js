/** Handles the mouse and the keyboard on the graph. */

const ARROWS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };
const PAN = 80;

export const KEYS = [
  ["Click, Enter", "select, and open"],
  ["Double click, Backspace", "close"],
  ["Right click, M", "menu"],
  ["Drag, Shift + arrows", "pan"],
  ["Wheel, + and −", "zoom"],
  ["Arrows, Tab", "go to another node"],
  ["I, C, U", "information, computation, unfold"],
  ["/, F, Esc", "search, fit, clear"],
];

/** @param {import("./viewer.js").Viewer} viewer */
export function listenToGraph(viewer) {
  const { scene } = viewer;
  const unitAt = (event) =>
    scene.tree.byPath.get(event.target.closest("[data-path]")?.dataset.path);
  let justOpened = false; // by the first click of a double click, which must not close it again
  scene.canvas.addEventListener("click", (event) => {
    if (event.detail > 1 || (scene.camera.wasDragged && event.detail)) return;
    const unit = unitAt(event);
    justOpened = Boolean(unit?.children.length) && !scene.open.has(unit.path);
    if (event.target.closest(".badge")) scene.toggleFold(unit.fold);
    else activate(viewer, unit ?? null);
  });
  scene.canvas.addEventListener("dblclick", (event) => {
    if (!(justOpened && event.detail > 1)) close(viewer, unitAt(event));
  });
  scene.canvas.addEventListener("contextmenu", (event) => {
    const unit = unitAt(event);
    if (!unit) return;
    event.preventDefault();
    viewer.openMenu(unit, event.clientX, event.clientY);
  });
  viewer.root.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.closest("input, select, [role=menu]")) return;
    const isOnGraph = scene.canvas.contains(event.target);
    const action = actionFor(viewer, event, unitAt(event) ?? scene.selected, isOnGraph);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

function activate(viewer, unit) {
  viewer.select(unit);
  if (unit?.children.length && !viewer.scene.open.has(unit.path)) viewer.scene.expand(unit);
}

/** Closes an open scope, or else the one around the unit. */
function close(viewer, unit) {
  const scope = viewer.scene.nodes.get(unit)?.isOpen ? unit : unit?.parent;
  if (!scope?.parent) return;
  viewer.scene.contract(scope);
  viewer.select(scope);
}

function actionFor(viewer, event, unit, isOnGraph) {
  const { scene } = viewer;
  const { camera } = scene;
  const anywhere = {
    "/": () => viewer.search.focus(),
    "+": () => camera.zoom(1.25),
    "=": () => camera.zoom(1.25),
    "-": () => camera.zoom(0.8),
    f: () => scene.fit(),
    Escape: () => viewer.clear(),
  };
  if (!isOnGraph || anywhere[event.key]) return anywhere[event.key];
  if (ARROWS[event.key]) {
    const [right, down] = ARROWS[event.key];
    if (event.shiftKey) return () => camera.set(camera.x - right * PAN, camera.y - down * PAN);
    return () => step(viewer, unit, right, down);
  }
  const place = scene.nodes.get(unit)?.element.getBoundingClientRect();
  const onUnit = {
    Enter: () => activate(viewer, unit),
    " ": () => activate(viewer, unit),
    Backspace: () => close(viewer, unit),
    m: () => viewer.openMenu(unit, place.left + 20, place.bottom),
    i: () => viewer.select(unit, "information"),
    c: () => viewer.select(unit, "computation"),
    u: () => unit.repeats && scene.toggleFold(unit.repeats),
  };
  return place && onUnit[event.key];
}

/** Moves to the nearest node in a direction. */
function step(viewer, unit, right, down) {
  const { nodes, camera } = viewer.scene;
  const from = nodes.get(unit);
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
}
