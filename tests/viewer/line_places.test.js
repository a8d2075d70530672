import assert from "node:assert/strict";
import { test } from "node:test";

import { gapsFor, linesBefore } from "../../visualizable/_tools/page/static/diff/line_places.js";

/** Each letter is a line, and a capital is one that the other version lacks. */
const edited = (text) => [...text].flatMap((line, at) => (line < "a" ? [at + 1] : []));

for (const [own, other, places, gaps] of [
  ["aXb", "ab", [1], [1]],
  ["Xab", "ab", [0], [0]],
  ["abXY", "ab", [2, 2], [2]],
  ["XaYb", "ab", [0, 1], [0, 1]],
  ["abXc", "PQabc", [4], [4]],
  ["aXb", "aPb", [1], []],
  ["aXYb", "aPb", [1, 2], [2]],
  ["aXb", "aPQb", [1], []],
]) {
  test(`the edits of ${own} have their places in ${other}`, () => {
    const lines = [edited(own), edited(other)];
    const found = lines[0].map((line) => linesBefore(...lines, line));
    assert.deepEqual([found, gapsFor(...lines)], [places, gaps]);
  });
}
