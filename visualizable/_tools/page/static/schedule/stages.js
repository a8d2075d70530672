/** Rebuilds the graph at each step of the schedule, from what `schedule_data.py` packs. */

import { lastPart, parentPath } from "../dom.js";
import { linkedGraph } from "../model/graph.js";
import { isDetail } from "../model/tree.js";

const HANDS_ON = /^(Ref)?(Enter|Exit|NextIteration|Identity)$/;
const UNCOUNTED = { params: 0, flops: 0, unknown: [], spareFlops: 0, spareUnknown: [] };
const ADDED = { outputs: [], stack: null, source: null, forward: null, role: "op" };

/** Returns the graph after a pass. With `marksChanges`, what it removed is still drawn. */
export function graphAfter(written, schedule, position, marksChanges) {
  const nodes = new Map();
  const gone = new Map();
  schedule.passes.slice(0, position + 1).forEach((pass, at) => {
    for (const name of pass.gone) {
      if (at === position) gone.set(name, nodes.get(name));
      nodes.delete(name);
    }
    for (const [name, node] of Object.entries(pass.nodes)) nodes.set(name, node);
  });
  const { changes, fused } = schedule.passes[position];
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

function asWritten(op) {
  const inputs = op.inputs.map((input) => [input.op.name, input.port]);
  return { type: op.type, like: op.index, sources: [op.index], inputs, controls: [] };
}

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
    node: name,
  };
}

/** Puts the ops that a fused node does the work of in its place, to be drawn as a group. */
function openFusion(written, ops, fusion) {
  const parts = fusion.sources
    .map((index) => written.ops[index])
    .filter((op) => op.name === fusion.name || !ops.has(op.name));
  if (parts.length < 2) return null;
  const members = new Map(
    parts.map((op) => [op, { ...op, sources: [op.index], mark: fusion.mark }]),
  );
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

/** Groups the written graph by XLA's fusions. */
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

function finished(written, ops, groups, schedule) {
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
    const total = (amounts) => sources.reduce((sum, index) => sum + (amounts[index] ?? 0), 0);
    Object.assign(op, { time: total(schedule.times), memory: total(schedule.held) });
  }
  ops.sort((a, b) => (a.index ?? 0) - (b.index ?? 0));
  return { ...written, ...linkedGraph(ops), groups: types };
}
