/** Shows what the schedule did to an op or scope: its history, its time and its loops. */

import {
  changeItem,
  div,
  html,
  linkButton,
  listing,
  nameLink,
  paragraph,
  small,
  someOf,
  svg,
} from "../dom.js";
import { sumOf } from "../model/collections.js";
import { lastFrameOf } from "../model/graph.js";
import { cite, duration, whole } from "../model/text.js";
import { opsIn } from "../model/tree.js";

/**
 * @import { Content } from "../dom.js"
 * @import { Unit } from "../model/tree.js"
 * @import { PassChange, RunStep, XlaFusion } from "./packed_schedule.js"
 * @import { Steps } from "./steps.js"
 */

/** @param {Steps} pane @param {Unit} unit */
export function historyOf(pane, unit) {
  const { passes, steps, watched, xla } = pane.schedule;
  const ops = unit.op ? [unit.op] : opsIn(unit);
  const mine = new Set(ops.flatMap((op) => op.sources ?? [op.index]));
  /** @param {{sources: number[]}} record */
  const involves = ({ sources }) => sources.some((index) => mine.has(index));
  const events = [...passes, ...(xla?.passes ?? [])].flatMap((pass, at) =>
    pass.changes.filter(involves).map((change) => ({ pass, at, ...change })),
  );
  /** @param {(typeof events)[number]} event */
  const event = ({ pass, at, ...change }) => {
    const step = at < passes.length ? at + 1 : pane.stages.length - 1;
    const link = linkButton(pass.name, () => pane.choose(step));
    return changeItem(link, ": ", passChange(pane, change));
  };
  const ran = steps.filter(involves);
  /** @param {RunStep} ran */
  const step = (ran) => {
    const shared = ran.sources.length > 1 ? `, shared by ${ran.sources.length} ops` : "";
    const bytes = ran.bytes === null ? "" : `, ${whole(ran.bytes)} B`;
    const place = `${steps.indexOf(ran) + 1} of ${steps.length}`;
    return div(`${place}: ${ran.type}, ${duration(ran.time)}${shared}${bytes}`);
  };
  /** @param {XlaFusion} fusion */
  const loops = (fusion) => [
    div(html("b", {}, fusion.name), ` ${fusion.type}`, sourceLinks(pane, fusion.sources)),
    fusion.loops
      ? listing("Loop nest", fusion.loops, true)
      : paragraph("XLA wrote out no loops for it: it is a library call."),
    listing("Instructions", fusion.instructions),
  ];
  /**
   * @template T
   * @param {string} title @param {T[]} items @param {(item: T) => Content} render
   * @param {string} none @param {number} count
   */
  const section = (title, items, render, none, count) => [
    html("h3", {}, title),
    items.length ? someOf(items, render, count) : paragraph(none),
  ];
  return [
    (passes.length > 0 || !watched.length) &&
      section("History", events, event, "No pass changed it.", 6),
    steps.length > 0 && [
      section("In the run", ran, step, "It did not run.", 4),
      timeline(pane, new Set(ran)),
    ],
    xla &&
      section("Loops", xla.fusions.filter(involves), loops, "It is in none of XLA's fusions.", 2),
  ];
}

/**
 * Says what a pass did to some ops.
 *
 * @param {Steps} pane @param {PassChange} change
 */
export function passChange(pane, { kind, type, sources }) {
  return [html("b", { class: kind }, kind), type && ` as ${type}`, sourceLinks(pane, sources)];
}

/**
 * Lists each op's variable and its line.
 *
 * @param {Steps} pane @param {number[]} sources
 */
export function sourceLinks(pane, sources) {
  /** @param {number} index */
  const row = (index) => {
    const op = pane.viewer.graph.ops[index];
    const frame = lastFrameOf(pane.viewer.data, op.source);
    const link = nameLink(op.name, 2, () => pane.goToSource(index));
    return div(link, frame && small(` ${cite(frame)}`));
  };
  return someOf(sources, row, 5);
}

/**
 * Draws the whole run from left to right, each op as wide as its time.
 *
 * @param {Steps} pane @param {Set<RunStep>} chosen
 */
export function timeline(pane, chosen) {
  const { steps } = pane.schedule;
  const total = sumOf(steps, (step) => step.time) || 1;
  let start = 0;
  const bars = steps.map((step) => {
    const [x, share] = [start, (100 * step.time) / total];
    start += share;
    if (share < 0.05 && !chosen.has(step)) return null;
    const onclick = () => step.sources.length && pane.goToSource(step.sources.at(-1));
    const width = `${Math.max(share, chosen.has(step) ? 0.6 : 0)}%`;
    const place = { x: `${x}%`, width, height: "100%" };
    return svg(
      "rect",
      { ...place, class: chosen.has(step) ? "chosen" : null, onclick },
      svg("title", {}, `${step.name}: ${step.type}, ${duration(step.time)}`),
    );
  });
  /** @param {Element} bar */
  const isChosen = (bar) => Number(bar.classList.contains("chosen"));
  return svg(
    "svg",
    { class: "timeline", role: "img", "aria-label": "Timeline" },
    bars.filter(Boolean).sort((a, b) => isChosen(a) - isChosen(b)),
  );
}
