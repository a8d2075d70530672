import assert from "node:assert/strict";
import { test } from "node:test";

import {
  parseState,
  stateText,
} from "../../visualizable/_tools/page/static/controls/link_state.js";
import { chainOfLayers, treeOf } from "./support.js";

const linkOf = (state) => encodeURIComponent(JSON.stringify({ camera: [0, 0, 1], ...state }));

test("a link gives back the view, without the boxes that the graph lacks", () => {
  const options = { details: true, together: false, colour: "flops", unfolded: new Set(["h0"]) };
  const camera = { x: 1.23456, y: -2, scale: 0.5, size: { width: 800 } };
  const scene = { options, camera, tree: treeOf(chainOfLayers()), open: new Set(["h1", "gone"]) };
  const state = parseState(
    stateText({ scene, host: { run: 2 }, root: { dataset: { theme: "dark" } } }),
  );
  assert.deepEqual([state.open, state.camera], [new Set(["h1"]), [1.235, -2, 0.5]]);
  for (const [name, value] of Object.entries(options)) assert.deepEqual(state.options[name], value);
  assert.deepEqual([state.run, state.theme], [2, "dark"]);
});

test("a text that is no link of ours is refused", () => {
  assert.ok(parseState(linkOf({})));
  const states = [
    { camera: [0, 0, 0] },
    { open: [1] },
    { theme: "red" },
    { line: { file: "a.py" } },
  ];
  for (const text of ["", "%", "null", ...states.map(linkOf)])
    assert.equal(parseState(text), null, text);
});

test("an unknown colour is none", () => {
  assert.equal(parseState(linkOf({ colour: "weight" })).options.colour, "");
});
