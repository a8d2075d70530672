/** Small graphs and seeded numbers for the tests of the viewer's modules. */

import { linkedGraph } from "../../visualizable/_tools/page/static/model/graph.js";
import { buildTree } from "../../visualizable/_tools/page/static/model/tree.js";

/** Returns a function that gives whole numbers below its argument. */
export function seeded(seed) {
  let state = seed * 7919 + 1;
  return (below) => Math.floor(((state = (state * 48271) % 2147483647) / 2147483647) * below);
}

/** Links ops that are given as `{ name: [names of its inputs, other fields] }`. */
export function graphOf(specs, { repeats = [], scopes = {} } = {}) {
  const ops = Object.entries(specs).map(([name, [, fields]], index) => ({
    ...{ index, name, live: name, place: name, type: "Tanh", role: "op", variable: null },
    ...{ outputs: ["float32[2]"], controls: [], forward: null, stack: null, source: null },
    ...{ params: 0, flops: 0, spareFlops: 0, unknown: [], spareUnknown: [], ...fields },
  }));
  const byName = new Map(ops.map((op) => [op.name, op]));
  for (const op of ops)
    op.inputs = specs[op.name][0].map((name) => ({ op: byName.get(name), port: 0 }));
  return { ...linkedGraph(ops), repeats, scopes: new Map(Object.entries(scopes)) };
}

export function treeOf(graph, options = {}) {
  const usual = { details: false, together: false, colour: "", unfolded: new Set() };
  return buildTree(graph, { ...usual, hidden: new Set(), ...options });
}

/** Three layers `h0` to `h2` that repeat, each with a weight, between `x` and `out`. */
export function chainOfLayers(more = {}) {
  const specs = { x: [[], { role: "input" }], mask: [[], { role: "input" }] };
  for (const n of [0, 1, 2]) {
    specs[`h${n}/w`] = [[], { role: "variable", params: 4 }];
    specs[`h${n}/y`] = [[n ? `h${n - 1}/y` : "x", `h${n}/w`, "mask"], { flops: 10 }];
  }
  const repeats = [{ isChain: true, paths: [["h0"], ["h1"], ["h2"]] }];
  return graphOf({ ...specs, out: [["h2/y"]], ...more }, { repeats });
}

/** Packs `{ name: [names of its inputs] }` as a page's data. No name has a slash. */
export function packed(specs) {
  const names = Object.keys(specs);
  const [numbers, all] = [[...names.keys()], (value) => names.map(() => value)];
  const columns = {
    ...{ name: numbers, live: numbers, place: numbers, type: all(0), role: all(1) },
    ...{ outputs: all(2), variable: all(3), device: all(3), attributes: all(3), unknown: all(4) },
    ...{ spareUnknown: all(4), flops: all(0), spareFlops: all(0), params: all(0) },
    ...{ stack: all(null), source: all(null), forward: all(-1), controls: all([]) },
    inputs: names.map((name) => specs[name].map((input) => names.indexOf(input))),
  };
  const paths = { scopes: all(-1), ends: numbers, parts: names };
  const shared = ["Tanh", "op", ["float32[2]"], null, []];
  return { columns, paths, shared, rare: [], scopes: [], repeats: [] };
}

export const namesOf = (items) => [...items].map(({ name }) => name);
