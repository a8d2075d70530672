import assert from "node:assert/strict";
import { test } from "node:test";

import { leastCostValues } from "../../visualizable/_tools/page/static/layout/simplex.js";
import { seeded } from "./support.js";

const holds = (arcs, values) =>
  arcs.every((arc) => values[arc.to] - values[arc.from] >= arc.length);
const costOf = (arcs, values) =>
  arcs.reduce((sum, { from, to, weight }) => sum + weight * (values[to] - values[from]), 0);

test("no other values cost less", () => {
  for (let seed = 1; seed <= 60; seed++) {
    const random = seeded(seed);
    const arcs = Array.from({ length: 2 + random(7) }, () => {
      const from = random(4);
      return { from, to: from + 1 + random(4 - from), length: random(2), weight: random(5) };
    });
    const every = Array.from({ length: 5 ** 5 }, (_, n) => [...n.toString(5).padStart(5, "0")]);
    const costs = every.filter((values) => holds(arcs, values)).map((all) => costOf(arcs, all));
    const values = leastCostValues(5, arcs);
    assert.ok(holds(arcs, values), `seed ${seed}`);
    assert.equal(costOf(arcs, values), Math.min(...costs), `seed ${seed}`);
  }
});

test("a very long chain does not overflow the stack", () => {
  const link = (_, from) => ({ from, to: from + 1, length: 1, weight: 1 });
  assert.equal(leastCostValues(30001, Array.from({ length: 30000 }, link)).at(-1), 30000);
});
