import assert from "node:assert/strict";
import { test } from "node:test";

import { mergeReport } from "../../visualizable/_tools/page/static/diff/merging.js";
import { namesOf, packed } from "./support.js";

function merged(before, after, pairs, ...differences) {
  const findings = [{ items: [{ kind: "removed", text: "", differences }] }];
  return mergeReport({
    before: packed(before),
    after: packed(after),
    pairs,
    findings,
    consequences: [],
  });
}

test("a removed op is drawn where it was, with the edge that its reader lost", () => {
  const { graph, stops } = merged(
    { x: [], drop: ["x"], y: ["drop"] },
    { x: [], y: ["x"] },
    [
      [0, 0],
      [2, 1],
    ],
    { kind: "removed", before: 1, after: null },
  );
  const [x, drop, y] = ["x", "drop", "y"].map((name) => graph.byName.get(name));
  assert.ok(drop.isGone);
  assert.equal(drop.inputs[0].op, x);
  assert.deepEqual(namesOf(y.lost), ["drop"]);
  assert.equal(stops[0].changes[0].op, drop);
});

test("a removed op gives way to a new one of its name", () => {
  const differences = [
    { kind: "removed", before: 1, after: null },
    { kind: "added", before: null, after: 1 },
  ];
  const { graph } = merged({ x: [], y: ["x"] }, { x: [], y: ["x"] }, [[0, 0]], ...differences);
  const kinds = graph.ops.map(({ name, change }) => [name, change?.kind]);
  assert.deepEqual(kinds, [
    ["x", undefined],
    ["y", "added"],
    ["y (before)", "removed"],
  ]);
});
