/** Rebuilds the graph at each step of the schedule, from what `schedule_data.py` packs. */

import { sumOf } from "../model/collections.js";
import { linkedGraph } from "../model/graph.js";
import { lastPart, parentPath } from "../model/text.js";
import { isDetail } from "../model/tree.js";

/**
 * @import { Graph, Op } from "../model/graph.js"
 * @import { Schedule, StageNode } from "./packed_schedule.js"
 */

/**
 * @typedef {object} Staged What an op has on a schedule's page.
 * @property {number} [time]
 * @property {number} [memory]
 * @property {number[]} [sources] The ops as written whose work it does.
 * @property {string} [mark] What the chosen pass did to it.
 * @property {string} [inGroup] Its path in the frame of a fusion.
 *
 * @typedef {{type: string, members: Op[]}} Group The ops of one fusion.
 */

const HANDS_ON = /^(Ref)?(Enter|Exit|NextIteration|Identity)$/;
/** @type {Partial<Op>} */
const UNCOUNTED = { params: 0, flops: 0, unknown: [], spareFlops: 0, spareUnknown: [] };
// An op that a pass added has no more than this to start from.
const ADDED = /** @type {Op} */ ({
  outputs: [],
  stack: null,
  source: null,
  forward: null,
  role: "op",
});

/**
 * Returns the graph after a pass. With `marksChanges`, what it removed is still drawn.
 *
 * @param {Graph} written @param {Schedule} schedule @param {number} position
 * @param {boolean} marksChanges
 */
export function graphAfter(written, schedule, position, marksChanges) {
  /** @type {Map<string, StageNode>[]} */
  const [nodes, gone] = [new Map(), new Map()];
  schedule.passes.slice(0, position + 1).forEach((pass, at) => {
    for (const name of pass.gone) {
      if (at === position) gone.set(name, nodes.get(name));
      nodes.delete(name);
    }
    for (const [name, node] of Object.entries(pass.nodes)) nodes.set(name, node);
  });
  const { changes, fused } = schedule.passes[position];
  /** @type {Map<string, string>} */
  const marks = new Map();
  for (const { kind, sources, results } of marksChanges ? changes : []) {
    const name = results.at(-1) ?? written.ops[sources[0]].name;
    const shown = sources.some((index) => !isDetail(written.ops[index]));
    if (shown && kind === "removed" && !nodes.has(name))
      nodes.set(name, gone.get(name) ?? asWritten(written.ops[sources[0]]));
    if (shown) marks.set(name, kind);
  }
  const ops = new Map(
    [...nodes].map(([name, node]) => [name, stageOp(written, name, node, marks.get(name))]),
  );
  for (const [name, { inputs, controls }] of nodes) {
    ops.get(name).inputs = inputs
      .map(([source, port]) => ({ op: ops.get(source), port }))
      .filter(({ op }) => op);
    ops.get(name).controls = controls.map((source) => ops.get(source)).filter(Boolean);
  }
  for (const op of ops.values()) if (op.role === "read" && !op.inputs.length) op.role = "detail";
  const groups = fused.map((name) => openFusion(written, ops, ops.get(name)));
  return finished(written, [...ops.values()], groups, schedule);
}

/** @param {Op} op @returns {StageNode} */
function asWritten(op) {
  /** @type {StageNode["inputs"]} */
  const inputs = op.inputs.map((input) => [input.op.name, input.port]);
  return { type: op.type, like: op.index, sources: [op.index], inputs, controls: [] };
}

/**
 * @param {Graph} written @param {string} name @param {StageNode} node @param {string} [mark]
 * @returns {Op}
 */
function stageOp(written, name, { type, like, sources, attributes }, mark) {
  const model = written.ops[like] ?? ADDED;
  const isSame = model.type === type;
  const plain = ["variable", "input"].includes(model.role) || isDetail(model) ? "op" : model.role;
  const other =
    type === "Const" || type === "NoOp" ? "detail" : HANDS_ON.test(type) ? "read" : plain;
  const shown = name.replace(/\/_\d+(?=\/)/g, "").replace(/\/(_\d+)$/, "$1");
  return {
    ...model,
    ...(isSame ? {} : { type, attributes, ...UNCOUNTED }),
    name: shown,
    place: shown === model.name ? model.place : shown,
    role: mark ? plain : isSame ? model.role : other,
    sources,
    mark,
  };
}

/**
 * Puts the ops that a fused node does the work of in its place, to be drawn as a group.
 *
 * @param {Graph} written @param {Map<string, Op>} ops @param {Op} fusion @returns {Group | null}
 */
function openFusion(written, ops, fusion) {
  const parts = fusion.sources
    .map((index) => written.ops[index])
    .filter((op) => op.name === fusion.name || !ops.has(op.name));
  if (parts.length < 2) return null;
  const members = new Map(
    parts.map((op) => [op, { ...op, sources: [op.index], mark: fusion.mark }]),
  );
  /** @param {Op} op @param {Op} from @returns {boolean} */
  const reads = (op, from) =>
    op.index === from.index || (op.role === "read" && reads(op.inputs[0].op, from));
  for (const [op, member] of members) {
    member.inputs = op.inputs
      .filter((input) => members.has(input.op))
      .map((input) => ({ ...input, op: members.get(input.op) }));
    member.controls = [];
  }
  for (const input of fusion.inputs) {
    const user =
      parts.find((op) => op.inputs.some((source) => reads(source.op, input.op))) ?? parts[0];
    members.get(user).inputs.push(input);
  }
  // Its consumers point at the fused node, so that becomes the last member.
  const [all, type] = [[...members.values()], fusion.type];
  all[all.length - 1] = Object.assign(fusion, all.at(-1));
  for (const member of all.slice(0, -1)) ops.set(member.name, member);
  return { type, members: all };
}

/**
 * Groups the written graph by XLA's fusions.
 *
 * @param {Graph} written @param {Schedule} schedule
 */
export function graphForXla(written, schedule) {
  const ops = written.ops.map((op) => ({ ...op }));
  for (const op of ops) {
    op.inputs = op.inputs.map((input) => ({ ...input, op: ops[input.op.index] }));
    op.controls = op.controls.map(({ index }) => ops[index]);
  }
  const groups = schedule.xla.fusions.map(({ type, members: positions }) => {
    const members = positions.map((index) => ops[index]).filter((op) => !isDetail(op));
    return members.length ? { type, members } : null;
  });
  return finished(written, ops, groups, schedule);
}

/**
 * @param {Graph} written @param {Op[]} ops @param {(Group | null)[]} groups
 * @param {Schedule} schedule @returns {Graph}
 */
function finished(written, ops, groups, schedule) {
  /** @type {Map<string, string>} */
  const types = new Map();
  for (const { type, members } of groups.filter(Boolean)) {
    let scope = parentPath(members[0].name);
    while (scope && !members.every(({ name }) => name.startsWith(`${scope}/`)))
      scope = parentPath(scope);
    const labels = members.map(({ name }) =>
      name.slice(scope ? scope.length + 1 : 0).replaceAll("/", " › "),
    );
    const title =
      labels.length > 3
        ? `${lastPart(members[0].name)} + … + ${lastPart(members.at(-1).name)}`
        : members.map(({ name }) => lastPart(name)).join(" + ");
    let path = `${scope && `${scope}/`}${title} `; // no op's name has a space
    while (types.has(path)) path += "′";
    types.set(path, type);
    members.forEach((member, position) => (member.inGroup = `${path}/${labels[position]}`));
  }
  for (const op of ops) {
    const sources = op.mark === "removed" ? [] : (op.sources ?? [op.index]);
    op.time = sumOf(sources, (index) => schedule.times[index]);
    op.memory = sumOf(sources, (index) => schedule.held[index]);
  }
  ops.sort((a, b) => (a.index ?? 0) - (b.index ?? 0));
  return { ...written, ...linkedGraph(ops), groups: types };
}
