import assert from "node:assert/strict";
import { test } from "node:test";

import { assignColumns } from "../../visualizable/_tools/page/static/layout/columns.js";
import { assignRows } from "../../visualizable/_tools/page/static/layout/ranks.js";
import { assignHeights, waypointsOf } from "../../visualizable/_tools/page/static/layout/routes.js";
import { gridOf } from "../../visualizable/_tools/page/static/layout/rows.js";
import { wiringOf } from "../../visualizable/_tools/page/static/layout/wires.js";
import { seeded } from "./support.js";

/** Lays out boxes of some widths, with edges of the form [from, to, kind, words]. */
function laidOut(widths, edges, more = []) {
  const boxes = widths.map((width, at) => ({
    unit: { path: `${at}` },
    width,
    height: 40,
    ...more[at],
  }));
  const segments = edges.map(([start, end, kind = "data", text = ""]) => {
    const [from, to] = [boxes[start].unit, boxes[end].unit];
    return {
      from,
      to,
      source: from,
      lane: from.path,
      kind,
      links: [{}],
      words: { text, full: text },
    };
  });
  const wiring = wiringOf(boxes, segments, (text) => 6 * text.length);
  const grid = gridOf(wiring, assignRows(wiring));
  assignColumns(grid);
  const gaps = assignHeights(grid, { height: 0, top: 0 }, 14);
  for (const { x, box } of wiring.boxes) box.x = x - box.width / 2;
  const wires = wiring.wires.map((wire) => ({ ...wire, points: waypointsOf(wire, gaps) }));
  const notes = [...new Set(wires.map(({ to }) => to.note))].filter(Boolean);
  const width = Math.max(...boxes.map((b) => b.x + b.width)) - Math.min(...boxes.map((b) => b.x));
  return { boxes, wires, notes, width };
}

const upTo = (count) => [...Array(count).keys()];
const chain = (count) => upTo(count - 1).map((at) => [at, at + 1]);
const middles = (boxes) => new Set(boxes.map(({ x, width }) => x + width / 2));
const meet = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/** Lists a rectangle around each stretch of a wire. That of a straight one is thin. */
function stretchesOf({ points }) {
  const corners = points.flatMap((point, at) =>
    point.track === undefined
      ? [point]
      : [{ x: points[at - 1].x, y: point.track }, { x: point.x, y: point.track }, point],
  );
  return corners.slice(1).map(({ x, y }, at) => {
    const last = corners[at];
    const [width, height] = [Math.abs(x - last.x), Math.abs(y - last.y)];
    return { x: Math.min(x, last.x), y: Math.min(y, last.y), width, height };
  });
}

function overlap(a, b) {
  const isUpright = !a.width && !b.width && a.height && b.height;
  const isLevel = !a.height && !b.height && a.width && b.width;
  const grown = (own) => ({ ...own, ...(isUpright ? { width: 2 } : { height: 2 }) });
  return Boolean(isUpright || isLevel) && meet(grown(a), grown(b));
}

function generated(seed, hasCycles) {
  const random = seeded(seed);
  const count = 5 + random(45);
  const edges = upTo(count - 1).map((at) => [Math.max(0, at - random(3)), at + 1]);
  for (const hub of upTo(random(4)).map(() => random(count))) {
    const look = [[], [], ["weights", "weights"], ["data", "to each"], ["saved"]][random(5)];
    for (const other of upTo(random(41)).map(() => random(count)))
      if (other !== hub) edges.push([Math.min(hub, other), Math.max(hub, other), ...look]);
  }
  if (hasCycles) edges.push(...upTo(3).map(() => edges[random(count - 1)].toReversed()));
  return laidOut(
    upTo(count).map(() => 70 + random(150)),
    edges,
  );
}

test("wires run down, pass no box and share no line but a bundle's; notes cover nothing", () => {
  for (let seed = 1; seed <= 150; seed++) {
    const hasCycles = seed % 3 === 0;
    const { boxes, wires, notes } = generated(seed, hasCycles);
    const all = [...boxes, ...notes.map((note) => ({ ...note, y: note.y - 10, height: 12 }))];
    all.forEach((a, at) => assert.ok(!all.slice(0, at).some((b) => meet(a, b)), `seed ${seed}`));
    const returning = wires.filter(({ isReturning }) => isReturning);
    assert.ok(hasCycles ? returning.length <= 3 : !returning.length, `seed ${seed}`);
    const stretches = wires.map(stretchesOf);
    wires.forEach(({ from, to, points, isReturning }, at) => {
      const isDown = points.every(({ y }, i) => !i || y >= points[i - 1].y);
      assert.equal(isDown, !isReturning, `seed ${seed}`);
      assert.equal(points.at(-1).y, to.vertex.box.y);
      assert.ok(!stretches[at].some((a) => boxes.some((b) => meet(a, b))), `seed ${seed}`);
      wires.slice(0, at).forEach((other, i) => {
        if (other.from === from || other.to === to) return;
        const isShared = stretches[at].some((a) => stretches[i].some((b) => overlap(a, b)));
        assert.ok(!isShared, `seed ${seed}: wires ${at} and ${i} share a line`);
      });
    });
  }
});

test("a chain stays straight beside the bundle of its weights, which has one note", () => {
  const weights = upTo(20).map((at) => [at, 21, "weights", "weights"]);
  const widths = upTo(22).map((at) => (at === 18 ? 400 : 80 + 20 * (at % 5)));
  const { boxes, notes, width } = laidOut(widths, [...chain(22), ...weights]);
  assert.equal(middles(boxes).size, 1);
  assert.deepEqual(
    notes.map(({ segments }) => segments.length),
    [20],
  );
  assert.equal(width, 400);
});

test("forty inputs are wrapped, above what they feed", () => {
  const { boxes, width } = laidOut(
    Array(41).fill(150),
    upTo(40).map((at) => [at, 40]),
  );
  assert.ok(width < 1300, `${width}`);
  assert.ok(boxes.slice(0, 40).every(({ y }) => y < boxes[40].y));
});

test("branches lie in the order of the code, under the middle of their source", () => {
  const { boxes } = laidOut(
    [100, 100, 100],
    [
      [0, 1],
      [0, 2],
    ],
  );
  assert.ok(boxes[1].x < boxes[2].x);
  assert.equal(boxes[0].x, (boxes[1].x + boxes[2].x) / 2);
});

test("boxes with no wire go under the rest", () => {
  const { boxes } = laidOut([100, 100, 100], [[1, 2]]);
  assert.ok(boxes[0].y > boxes[2].y);
});

test("a source beside a tall box goes under it, and leaves the main way straight", () => {
  const { boxes, width } = laidOut(
    [100, 600, 100, 100],
    [
      [0, 1],
      [1, 3],
      [2, 3],
    ],
    [{}, { height: 500 }],
  );
  assert.equal(width, 600);
  assert.equal(middles([boxes[0], boxes[1], boxes[3]]).size, 1);
});

test("open boxes that are entered at their left make no staircase", () => {
  const ports = upTo(12).map((at) => ({ entries: new Map([[`${at - 1}`, 14]]) }));
  assert.ok(laidOut(Array(12).fill(300), chain(12), ports).width < 600);
});

test("what a gradient takes from two branches passes on the right of both", () => {
  const branches = [
    [0, 1],
    [1, 2],
    [2, 3],
    [0, 4],
    [4, 5],
    [5, 6],
    [3, 7],
    [6, 7],
  ];
  const saved = upTo(8).map((at) => [at, 8, "saved"]);
  const { boxes, wires } = laidOut(Array(9).fill(100), [...branches, ...saved]);
  const { points } = wires.find(
    ({ style, from }) => style === "saved" && from.vertex.box === boxes[0],
  );
  assert.ok(Math.max(...points.map(({ x }) => x)) > Math.max(boxes[2].x, boxes[5].x) + 100);
});

test("the data has an arrowhead apart from a fan of variables", () => {
  const boxes = ["input", ...Array(9).fill("variable"), "op"].map((role, at) => ({
    unit: { path: `${at}`, op: { role } },
    ...{ width: 80, height: 40 },
  }));
  const segments = boxes.slice(0, -1).map(({ unit }) => ({
    ...{ from: unit, source: unit, to: boxes.at(-1).unit },
    ...{ lane: unit.path, kind: "data", links: [{}] },
  }));
  const [data, ...variables] = wiringOf(boxes, segments, () => 0).wires.map(({ to }) => to);
  assert.equal(new Set(variables).size, 1);
  assert.notEqual(data, variables[0]);
});
