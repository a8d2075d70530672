import assert from "node:assert/strict";
import { test } from "node:test";

import { firstOps } from "../../visualizable/_tools/page/static/model/first_ops.js";

/** Each row has an op's name, its role, and the names of the ops that read it. */
function startOf(...rows) {
  const ops = rows.map(([name, role]) => ({ name, role }));
  rows.forEach(([, , ...users], at) => {
    ops[at].consumers = ops.filter(({ name }) => users.includes(name));
  });
  return firstOps({ ops }).map(({ name }) => name);
}

test("the model starts at the input with the longest way, and not at the first one", () => {
  const start = startOf(
    ["labels", "input", "loss", "slope"],
    ["images", "input", "mean", "conv"],
    ["mean", "op"],
    ["conv", "op", "loss"],
    ["loss", "op"],
    ["slope", "gradient", "more"],
    ["more", "gradient", "step"],
    ["step", "update"],
  );
  assert.deepEqual(start, ["images", "conv", "labels", "images"]);
});

test("without inputs it starts at an op, also in a loop", () => {
  const start = startOf(["noise", "op", "merge"], ["merge", "op", "next"], ["next", "op", "merge"]);
  assert.deepEqual(start, ["noise", "merge"]);
});

test("a graph of only variables has no start", () => {
  assert.deepEqual(startOf(["w", "variable"]), []);
});
