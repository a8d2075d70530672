import assert from "node:assert/strict";
import { test } from "node:test";

import { shapeOf, typeOf } from "../../visualizable/_tools/page/static/model/captions.js";
import { markOf } from "../../visualizable/_tools/page/static/model/change_marks.js";
import { figuresOf, heatOf } from "../../visualizable/_tools/page/static/model/figures.js";
import { firstOps } from "../../visualizable/_tools/page/static/model/first_ops.js";
import { loopBetween, wordsFor } from "../../visualizable/_tools/page/static/model/fold_links.js";
import {
  countOf,
  inOneRepeat,
  repeatsAround,
  standIn,
} from "../../visualizable/_tools/page/static/model/folds.js";
import {
  borderOf,
  framesOf,
  unpackGraph,
} from "../../visualizable/_tools/page/static/model/graph.js";
import { firstOpen, openToDepth } from "../../visualizable/_tools/page/static/model/levels.js";
import { inBlockBeingRead } from "../../visualizable/_tools/page/static/model/line_results.js";
import { boxNamedBy } from "../../visualizable/_tools/page/static/model/named_boxes.js";
import { entriesMatching } from "../../visualizable/_tools/page/static/model/search_index.js";
import {
  duration,
  inBytes,
  lastPart,
  parentPath,
  rounded,
} from "../../visualizable/_tools/page/static/model/text.js";
import { opsIn, roleOf } from "../../visualizable/_tools/page/static/model/tree.js";
import { chainOfLayers, graphOf, namesOf, packed, treeOf } from "./support.js";

const linksOf = ({ links }) =>
  links.map(({ from, to, kind }) => `${from.path} > ${to.path} ${kind}`);

test("text: numbers are brief, and a path splits at its last slash", () => {
  assert.deepEqual([999999, 7087872, 2.5e9].map(rounded), ["999,999", "7.09 M", "2.50 G"]);
  assert.deepEqual([inBytes(12), inBytes(4096), duration(0.0125)], ["12 B", "4.1 KB", "12.50 ms"]);
  assert.deepEqual([parentPath("a/b/c"), lastPart("a/b/c"), parentPath("a")], ["a/b", "c", ""]);
});

test("graph: unpacking links the ops both ways", () => {
  const { byName } = unpackGraph(packed({ x: [], y: ["x", "x"], z: ["y", "x"] }));
  assert.deepEqual(namesOf(byName.get("z").inputs.map(({ op }) => op)), ["y", "x"]);
  assert.deepEqual(namesOf(byName.get("x").consumers), ["y", "z"]);
});

test("graph: a stack is listed from the outermost frame", () => {
  const frames = [
    ["a.py", 3, "main", 1],
    ["b.py", 7, "dense", 2],
  ];
  assert.deepEqual(
    namesOf(
      framesOf(
        {
          frames,
          stacks: [
            [null, 0],
            [0, 1],
          ],
        },
        1,
      ),
    ),
    ["main", "dense"],
  );
});

test("graph: a box's border leaves out constants and what only gradients take", () => {
  const graph = graphOf({
    x: [[], { role: "input" }],
    two: [[], { role: "detail" }],
    "f/a": [["x", "two"]],
    "f/b": [["f/a"]],
    out: [["f/b"]],
    grad: [["f/a"], { role: "gradient" }],
  });
  const { inputs, outputs } = borderOf(opsIn(treeOf(graph).byPath.get("f")));
  assert.deepEqual(namesOf([...inputs, ...outputs].map(({ op }) => op)), ["x", "f/b"]);
});

test("tree: a hidden read is seen through, and links to the backward pass have their kinds", () => {
  const graph = graphOf({
    w: [[], { role: "variable" }],
    read: [["w"], { role: "read" }],
    y: [["read"]],
    "g/dy": [["y"], { role: "gradient" }],
    step: [["g/dy"], { role: "update" }],
  });
  const tree = treeOf(graph);
  assert.deepEqual(linksOf(tree), ["w > y data", "y > g/dy saved", "g/dy > step step"]);
  assert.equal(roleOf(tree.byPath.get("g")), "gradient");
  assert.ok(linksOf(treeOf(graph, { details: true })).includes("read > y data"));
});

test("hiding: the data goes on through a hidden op, and its box keeps its caption", () => {
  const graph = graphOf({
    x: [[]],
    "f/a": [["x"]],
    "f/b": [["f/a"], { outputs: ["int32[3]"] }],
    y: [["f/b"]],
  });
  const tree = treeOf(graph, { hidden: new Set([graph.byName.get("f/b")]) });
  assert.deepEqual(linksOf(tree), ["x > f/a data", "f/a > y data"]);
  assert.equal(shapeOf(tree.byPath.get("f"), {}), "int32[3]");
});

test("hiding: through hidden gradients, the loss alone leads to the update", () => {
  const graph = graphOf({
    y: [[]],
    loss: [["y"], { outputs: ["float32[]"] }],
    "g/a": [["loss"], { role: "gradient" }],
    "g/b": [["g/a", "y"], { role: "gradient" }],
    step: [["g/b"], { role: "update" }],
  });
  const hidden = new Set(["g/a", "g/b"].map((name) => graph.byName.get(name)));
  assert.deepEqual(linksOf(treeOf(graph, { hidden })), ["y > loss data", "loss > step saved"]);
});

test("folds: the first repeat stands for all, until it is unfolded", () => {
  const { root, byPath } = treeOf(chainOfLayers());
  assert.deepEqual(namesOf(root.children), ["x", "mask", "h0", "out"]);
  assert.equal(standIn(byPath.get("h2/y")).path, "h0/y");
  assert.equal(countOf(byPath.get("h0").fold), "×3");
  assert.equal(treeOf(chainOfLayers(), { unfolded: new Set(["h0"]) }).root.children.length, 6);
});

test("folds: a trace keeps the repeat that it covers least", () => {
  const graph = chainOfLayers();
  const ops = ["x", "h0/w", "h0/y", "h1/w"].map((name) => graph.byName.get(name));
  assert.deepEqual(namesOf(inOneRepeat(ops, treeOf(graph).homes)), ["x", "h1/w"]);
});

test("fold_links: only an unusual link has words", () => {
  const { byPath } = treeOf(chainOfLayers());
  const ends = (link) => link.split(">").map((path) => repeatsAround(byPath.get(path)));
  const words = (...links) => wordsFor(links.map(ends)).text;
  assert.deepEqual([words("x>h0"), words("h2>out"), words("h0>h1", "h1>h2")], ["", "", ""]);
  assert.equal(words("x>h0", "x>h1", "x>h2"), "to each");
  assert.equal(words("h0>out", "h1>out"), "from 1st–2nd");
  assert.equal(words("h0>h2"), "2 on");
  assert.equal(loopBetween(...ends("h2>h1")).step, -1);
});

test("figures: a box adds up what it holds, and a fold is as hot as one repeat", () => {
  const { root, byPath } = treeOf(chainOfLayers());
  assert.deepEqual([figuresOf(root).params, figuresOf(root).flops], [12, 30]);
  assert.equal(heatOf(byPath.get("h0"), "flops"), 10);
});

test("captions: a box has its recorded type, and a frozen weight says so", () => {
  const { byPath } = treeOf(chainOfLayers({ c: [[], { role: "variable", type: "Const" }] }));
  assert.equal(typeOf(byPath.get("h0"), { h0: { type: "Dense" } }), "Dense");
  assert.equal(typeOf(byPath.get("h0"), {}), "");
  assert.equal(typeOf(byPath.get("c"), {}), "frozen variable");
});

test("levels: a lone box costs no level, and a layer stays closed", () => {
  const names = ["main/a/dense/p", "main/a/q", "main/b/p", "main/b/q"];
  const specs = Object.fromEntries(names.map((name, at) => [name, [at ? [names[at - 1]] : []]]));
  const { root } = treeOf(graphOf(specs, { scopes: { "main/a/dense": { kind: "layer" } } }));
  assert.deepEqual([...firstOpen(root)], ["main"]);
  assert.deepEqual(openToDepth(root, 1), ["main"]);
  assert.deepEqual(openToDepth(root, 5), ["main", "main/a", "main/b"]);
});

test("first_ops: the model starts at the input with the longest way", () => {
  const input = [[], { role: "input" }];
  const graph = graphOf({ labels: input, x: input, y: [["x"]], loss: [["y", "labels"]] });
  assert.deepEqual(namesOf(firstOps(graph)).slice(0, 2), ["x", "y"]);
});

test("search_index: words narrow to the boxes around, and what is drawn comes first", () => {
  const graph = chainOfLayers({
    adam: [[], { role: "detail" }],
    "train/adam_step": [[], { role: "update" }],
  });
  const viewer = { scene: { graph, tree: treeOf(graph), boxes: {} }, data: { stacks: [] } };
  assert.deepEqual(namesOf(entriesMatching(viewer, "h1 w")), ["h1/w"]);
  assert.deepEqual(namesOf(entriesMatching(viewer, "ada")), ["train/adam_step", "adam"]);
  assert.deepEqual(entriesMatching(viewer, " "), []);
});

test("line_results: a line's ops narrow to the block that is being read", () => {
  const graph = chainOfLayers();
  const scene = {
    graph,
    tree: treeOf(graph, { unfolded: new Set(["h0"]) }),
    open: new Set(["h0", "h1"]),
  };
  const ops = graph.ops.filter(({ name }) => name.endsWith("/y"));
  assert.deepEqual(namesOf(inBlockBeingRead(scene, new Set(["h1", "h1/w"]), ops)), ["h1/y"]);
});

test("named_boxes: an op with helpers names its box, and a plain one none", () => {
  const { byPath } = treeOf(graphOf({ "y/helper": [[]], y: [["y/helper"]], z: [["y"]] }));
  const viewer = { data: { sources: {} }, scene: { boxes: {} } };
  assert.equal(boxNamedBy(viewer, byPath.get("y")), byPath.get("y"));
  assert.equal(boxNamedBy(viewer, byPath.get("z")), null);
});

test("change_marks: a box is added if all in it is, and else counts what it holds", () => {
  const added = [[], { change: { kind: "added", stop: { finding: {} } } }];
  const { byPath } = treeOf(graphOf({ "a/x": added, "b/x": added, "b/y": [[]], z: [[]] }));
  const texts = ["a", "b", "z"].map((path) => markOf(byPath.get(path))?.text);
  assert.deepEqual(texts, ["added", "+1 inside", undefined]);
});
