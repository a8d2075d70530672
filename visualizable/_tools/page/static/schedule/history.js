/** Shows what the schedule did to an op or scope: its history, its time and its loops. */

import { duration, html, lastPart, linkButton, nameLink, someOf, svg, whole } from "../dom.js";
import { framesOf } from "../model/graph.js";
import { opsIn } from "../model/tree.js";

/** @param {import("../viewer.js").Viewer} viewer */
export function historyOf(viewer, unit) {
  const { passes, steps, watched, xla } = viewer.data.schedule;
  const ops = unit.op ? [unit.op] : opsIn(unit);
  const mine = new Set(ops.flatMap((op) => op.sources ?? [op.index]));
  const involves = ({ sources }) => sources.some((index) => mine.has(index));
  const events = [...passes, ...(xla?.passes ?? [])].flatMap((pass, at) =>
    pass.changes.filter(involves).map((change) => ({ pass, at, ...change })),
  );
  const event = ({ pass, at, kind, type, sources }) => {
    const step = at < passes.length ? at + 1 : viewer.steps.stages.length - 1;
    const link = linkButton(pass.name, () => viewer.steps.choose(step));
    return html(
      "div",
      { class: "change" },
      link,
      ": ",
      html("b", { class: kind }, kind),
      type && ` as ${type}`,
      sourceLinks(viewer, sources),
    );
  };
  const ran = steps.filter(involves);
  const step = (ran) => {
    const shared = ran.sources.length > 1 ? `, shared by ${ran.sources.length} ops` : "";
    return html(
      "div",
      {},
      `${steps.indexOf(ran) + 1} of ${steps.length}: ${ran.type}, ${duration(ran.time)}${shared}${ran.bytes === null ? "" : `, ${whole(ran.bytes)} B`}`,
    );
  };
  const loops = (fusion) => [
    html(
      "div",
      {},
      html("b", {}, fusion.name),
      ` ${fusion.type}`,
      sourceLinks(viewer, fusion.sources),
    ),
    fusion.loops
      ? listing("Loop nest", fusion.loops, true)
      : html("p", {}, "XLA wrote out no loops for it: it is a library call."),
    listing("Instructions", fusion.instructions),
  ];
  const section = (title, items, render, none, count) => [
    html("h3", {}, title),
    items.length ? someOf(items, render, count) : html("p", {}, none),
  ];
  return [
    (passes.length > 0 || !watched.length) &&
      section("History", events, event, "No pass changed it.", 6),
    steps.length > 0 && [
      section("In the run", ran, step, "It did not run.", 4),
      timeline(viewer, new Set(ran)),
    ],
    xla &&
      section("Loops", xla.fusions.filter(involves), loops, "It is in none of XLA's fusions.", 2),
  ];
}

/** Lists each op's variable and its line. */
export function sourceLinks(viewer, sources) {
  return someOf(
    sources,
    (index) => {
      const op = viewer.graph.ops[index];
      const frame = framesOf(viewer.data, op.source).at(-1);
      const link = nameLink(op.name, 2, () => viewer.goToSource(index));

      return html(
        "div",
        {},
        link,
        frame && html("small", {}, ` ${lastPart(frame.file)}:${frame.line}`),
      );
    },
    5,
  );
}

/** Draws the whole run from left to right, each op as wide as its time. */
export function timeline(viewer, chosen) {
  const { steps } = viewer.data.schedule;
  const total = steps.reduce((sum, step) => sum + step.time, 0) || 1;
  let start = 0;
  const bars = steps.map((step) => {
    const [x, share] = [start, (100 * step.time) / total];
    start += share;
    if (share < 0.05 && !chosen.has(step)) return null;
    const onclick = () => step.sources.length && viewer.goToSource(step.sources.at(-1));
    const place = {
      x: `${x}%`,
      width: `${Math.max(share, chosen.has(step) ? 0.6 : 0)}%`,
      height: "100%",
    };
    return svg(
      "rect",
      { ...place, class: chosen.has(step) ? "chosen" : null, onclick },
      svg("title", {}, `${step.name}: ${step.type}, ${duration(step.time)}`),
    );
  });
  const isChosen = (bar) => Number(bar.classList.contains("chosen"));
  return svg(
    "svg",
    { class: "timeline", role: "img", "aria-label": "Timeline" },
    bars.filter(Boolean).sort((a, b) => isChosen(a) - isChosen(b)),
  );
}

export function listing(title, text, isOpen = false) {
  return html(
    "details",
    { open: isOpen ? "" : null },
    html("summary", {}, title),
    html("pre", {}, text),
  );
}
