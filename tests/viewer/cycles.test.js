import assert from "node:assert/strict";
import { test } from "node:test";

import { returningEdges } from "../../visualizable/_tools/page/static/layout/cycles.js";

function returning(edges, entered) {
  const all = edges.split(" ").map((name) => {
    const [from, to, weight = 9] = [...name].map(Number);
    return { name, from, to, weight };
  });
  return [...returningEdges(10, all, entered)].map(({ name }) => name);
}

test("without a cycle, nothing returns", () => {
  assert.deepEqual(returning("32 21 10 30 31"), []);
});

test("of two boxes that feed each other, the one that the data reaches first is on top", () => {
  assert.deepEqual(returning("21 10 01"), ["01"]);
  assert.deepEqual(returning("10 01", [1]), ["01"]);
});

test("a light edge returns rather than a heavy one", () => {
  assert.deepEqual(returning("011 10"), ["011"]);
});

test("one edge that many cycles share returns alone", () => {
  assert.deepEqual(returning("01 12 13 14 20 30 40"), ["01"]);
});
