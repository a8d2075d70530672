import assert from "node:assert/strict";
import { test } from "node:test";

import { cutLinks } from "../../visualizable/_tools/page/static/layout/segments.js";
import { chainOfLayers, graphOf, treeOf } from "./support.js";

/** Spells each segment, with its scope, its kind and its words. */
function cut(graph, ...open) {
  const byScope = cutLinks(treeOf(graph).links, new Set(open), false);
  return [...byScope].flatMap(([scope, segments]) =>
    segments.map(({ from, to, kind, words, step }) =>
      [`[${scope.path}] ${from?.path ?? "top"} > ${to?.path ?? "bottom"}`, kind, words?.text, step]
        .filter(Boolean)
        .join(", "),
    ),
  );
}

test("a link is cut at the edge of each open box", () => {
  const graph = graphOf({ "a/x": [[]], "b/y": [["a/x"]] });
  assert.deepEqual(cut(graph), ["[] a > b, data"]);
  const parts = ["[] a > b, data", "[a] a/x > bottom, data", "[b] top > b/y, data"];
  assert.deepEqual(cut(graph, "a", "b"), parts);
});

test("a link to the next repeat leads round its fold, and one to every repeat says so", () => {
  const found = cut(chainOfLayers());
  assert.ok(found.includes("[h0//] h0 > h0, data, 1"));
  assert.ok(found.includes("[h0//] top > h0, data, to each"));
});

test("what a gradient takes from the model joins only the scopes that hold its ends", () => {
  const graph = graphOf({ "a/x": [[]], "g/y": [["a/x"], { role: "gradient" }] });
  assert.deepEqual(cut(graph, "a", "g"), ["[] a > g, saved"]);
});

test("the weights of a fold and of single layers reach a sum with the same words", () => {
  const single = ["a/w", "b/w", "c/w", "d/w"];
  const more = Object.fromEntries(single.map((name) => [name, [[], { role: "variable" }]]));
  const graph = chainOfLayers({ ...more, sum: [["h0/w", "h1/w", "h2/w", ...single]] });
  const words = cut(graph)
    .filter((text) => text.includes("> sum"))
    .map((text) => text.split(", ")[2]);
  assert.deepEqual(words, Array(5).fill("weights from each"));
});

test("inputs that each feed their own repeat share one label, whose full words say which", () => {
  const numbers = [0, 1, 2, 3, 4];
  const specs = numbers.flatMap((n) => [
    [`x${n}`, [[]]],
    [`y${n}`, [[`x${n}`]]],
  ]);
  const repeats = [{ isChain: false, paths: numbers.map((n) => [`y${n}`]) }];
  const { links } = treeOf(graphOf(Object.fromEntries(specs), { repeats }));
  const all = [...cutLinks(links, new Set(), false).values()].flat();
  const words = [...new Set(all.map(({ words }) => words))].filter(Boolean);
  const full = "x0 to 1st; x1 to 2nd; x2 to 3rd; x3 to 4th; x4 to 5th";
  assert.deepEqual(words, [{ text: "one to each", full }]);
});

test("no dotted edge ends on an open box that the same data enters", () => {
  const graph = graphOf({ x: [[]], "step/y": [["x"]], "step/dy": [["x"], { role: "gradient" }] });
  assert.deepEqual(cut(graph, "step"), ["[] x > step, data", "[step] top > step/y, data"]);
});
