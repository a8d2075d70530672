/** Unpacks the page's data into linked ops. `graph_data.py` packs it. */

/**
 * @typedef {object} Op
 * @property {string} name
 * @property {string} place Its path in the tree of scopes.
 * @property {string} type
 * @property {"op"|"input"|"variable"|"gradient"|"update"|"detail"|"read"} role
 * @property {{op: Op, port: number}[]} inputs
 * @property {Op[]} controls
 * @property {Op[]} consumers
 * @property {string[]} outputs Such as `float32[1,32]`.
 * @property {Op | null} forward For a gradient op.
 * @property {number | null} stack Where it was made.
 * @property {number | null} source Where it leads back to: for a gradient op, the forward statement.
 * @property {number} index Its place in the data, where its values are found.
 *
 * @typedef {object} Graph
 * @property {Op[]} ops
 * @property {Map<string, Op>} byName
 * @property {Map<string, object>} scopes The figures of each scope, as the table has them.
 * @property {string[][][]} repeats Each run lists its repeats, and each repeat its paths.
 */

const PATHS = ["name", "live", "place"];
const SHARED = "type role outputs variable device attributes unknown spareUnknown".split(" ");
const NUMBERS = ["stack", "source", "flops", "spareFlops", "params"];

/** @returns {Graph} */
export function unpackGraph(data) {
  const paths = [];
  for (const [parent, part] of data.paths)
    paths.push(parent < 0 ? part : `${paths[parent]}/${part}`);
  const { columns, shared } = data;
  const ops = columns.name.map((_, index) => {
    const op = { index };
    for (const key of PATHS) op[key] = paths[columns[key][index]];
    for (const key of SHARED) op[key] = shared[columns[key][index]];
    for (const key of NUMBERS) op[key] = columns[key][index];
    return op;
  });
  ops.forEach((op, index) => {
    op.inputs = columns.inputs[index].map(([source, port]) => ({ op: ops[source], port }));
    op.controls = columns.controls[index].map((source) => ops[source]);
    op.forward = ops[columns.forward[index]] ?? null;
  });
  const scopes = new Map();
  for (const [path, params, flops, unknown, source] of data.scopes)
    scopes.set(paths[path], { params, flops, unknown: shared[unknown], source });
  const repeats = data.repeats.map((run) => run.map((repeat) => repeat.map((at) => paths[at])));
  return { ...linkedGraph(ops), scopes, repeats };
}

/** @param {Op[]} ops @returns {Graph} */
export function linkedGraph(ops) {
  for (const op of ops) op.consumers = [];
  for (const op of ops) for (const source of producersOf(op)) source.consumers.push(op);
  return { ops, byName: new Map(ops.map((op) => [op.name, op])) };
}

export function producersOf(op) {
  return new Set([...op.inputs.map((input) => input.op), ...op.controls]);
}

/** Returns all that `ops` lead to through `following`, themselves included. */
export function reachable(ops, following) {
  const found = new Set(ops);
  for (const op of found) for (const next of following(op)) found.add(next);
  return found;
}

/** Lists the tensors that enter a set of ops, and those that leave it or end in it. */
export function borderOf(ops) {
  const inside = new Set(ops);
  const [inputs, outputs] = [new Map(), new Map()];
  const note = (map, op, port) => map.set(`${op.name}:${port}`, { op, port });
  for (const op of ops) {
    for (const input of op.inputs) if (!inside.has(input.op)) note(inputs, input.op, input.port);
    if (!op.consumers.length || ops.length === 1)
      op.outputs.forEach((_, i) => note(outputs, op, i));
    for (const consumer of op.consumers.filter((user) => !inside.has(user))) {
      for (const input of consumer.inputs) if (input.op === op) note(outputs, op, input.port);
    }
  }
  return { inputs: [...inputs.values()], outputs: [...outputs.values()] };
}

/** Lists the frames of a stack, outermost first. */
export function framesOf(data, stack) {
  const frames = [];
  for (let row = stack; row !== null; row = data.stacks[row][0]) {
    const [file, line, name, lines] = data.frames[data.stacks[row][1]];
    frames.unshift({ file, line, name, lines });
  }
  return frames;
}
