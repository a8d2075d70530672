/** The network simplex method, which chooses both the rows and the columns of a layout. */

/**
 * @typedef {object} Arc Asks that `to` be at least `length` beyond `from`.
 * @property {number} from
 * @property {number} to
 * @property {number} length
 * @property {number} weight A whole number: the cost of each unit between the two.
 */

// Every step keeps the lengths, so stopping early only leaves a huge scope less compact.
const MOST_SIMPLEX_WORK = 4e6;

/**
 * Gives each of `count` nodes a value from 0 up, so that the arcs cost least. They have no cycle.
 *
 * @param {number} count @param {Arc[]} arcs @returns {number[]}
 */
export function leastCostValues(count, arcs) {
  const root = count;
  const around = Array.from({ length: count + 1 }, () => /** @type {Arc[]} */ ([]));
  /** @type {number[]} What it costs to raise a node by one, and later all that hangs from it. */
  const costs = Array(count + 1).fill(0);
  const floors = Array.from({ length: count }, (_, to) => ({
    from: root,
    to,
    length: 0,
    weight: 0,
  }));
  for (const arc of floors.concat(arcs)) {
    around[arc.from].push(arc);
    around[arc.to].push(arc);
    costs[arc.from] -= arc.weight;
    costs[arc.to] += arc.weight;
  }
  const { values, holders } = tightTree(root, around);
  /** @param {number} node */
  const parentOf = (node) => otherEnd(holders[node], node);
  let work = 0;
  /** @param {number} top */
  const subtree = (top) => {
    const found = [top];
    for (const node of found) {
      work += around[node].length;
      for (const arc of around[node])
        if (holders[otherEnd(arc, node)] === arc) found.push(otherEnd(arc, node));
    }
    return found;
  };
  /** @param {number} node @param {number} cost */
  const addAbove = (node, cost) => {
    for (; node !== root; work++) costs[(node = parentOf(node))] += cost;
  };
  for (const node of subtree(root).slice(1).reverse()) costs[parentOf(node)] += costs[node];
  const visits = Array(count + 1).fill(0);
  /** @param {number} top @param {number} direction In which all that hangs from it moves. */
  const pivot = (top, direction) => {
    const [moved, visit] = [subtree(top), work];
    for (const node of moved) visits[node] = visit;
    let [least, node, holder] = [Infinity, top, holders[top]];
    for (const inner of moved)
      for (const arc of around[inner]) {
        if (visits[direction > 0 ? arc.to : arc.from] === visit) continue;
        const slack = values[arc.to] - values[arc.from] - arc.length;
        if (slack < least) [least, node, holder] = [slack, inner, arc];
      }
    for (const inner of moved) values[inner] += direction * least;
    const whole = costs[top];
    addAbove(top, -whole);
    // It now hangs from the arc that stopped it, so the way from there to its old top turns round.
    for (let below = 0, isDone = false; !isDone; ) {
      const [next, old, cost] = [parentOf(node), holders[node], costs[node]];
      [holders[node], costs[node], isDone] = [holder, whole - below, node === top];
      if (visits[parentOf(node)] !== visit) addAbove(node, whole);
      [node, holder, below] = [next, old, cost];
    }
  };
  for (
    let node = 0, calm = 0;
    calm < count && work < MOST_SIMPLEX_WORK;
    node = (node + 1) % count
  ) {
    const direction = holders[node].to === node ? 1 : -1;
    calm = direction * costs[node] < 0 ? 0 : calm + 1;
    if (!calm) pivot(node, direction);
  }
  return values.slice(0, count);
}

/** @param {Arc} arc @param {number} node */
function otherEnd({ from, to }, node) {
  return from === node ? to : from;
}

/**
 * Finds a first answer, in which each node is held by an arc that has no slack.
 *
 * @param {number} root @param {Arc[][]} around
 */
function tightTree(root, around) {
  const waiting = around.map((arcs, node) => arcs.filter(({ to }) => to === node).length);
  const values = around.map((_, node) => (node === root ? 0 : -Infinity));
  /** @type {Arc[]} */
  const holders = around.map(() => /** @type {Arc} */ (null));
  const ready = [root];
  for (const node of ready)
    for (const arc of around[node]) {
      if (arc.from !== node) continue;
      if (values[node] + arc.length >= values[arc.to])
        [values[arc.to], holders[arc.to]] = [values[node] + arc.length, arc];
      if (!--waiting[arc.to]) ready.push(arc.to);
    }
  // A source that holds nothing goes as far as it can, which saves a step for each.
  for (const [node, arcs] of around.entries()) {
    const onward = arcs.filter(({ from }) => from === node);
    if (onward.length !== arcs.length - 1 || onward.some((arc) => holders[arc.to] === arc))
      continue;
    onward.forEach((arc, at) => {
      if (!at || values[arc.to] - arc.length < values[node])
        [values[node], holders[node]] = [values[arc.to] - arc.length, arc];
    });
  }
  return { values, holders };
}
