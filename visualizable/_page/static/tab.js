/** Starts the viewer in TensorBoard, which serves the data of each run. */

import { html, setContent } from "./dom.js";
import { Viewer } from "./viewer.js";

const MODES = { graph: "Graph", passes: "Schedule", timed: "Schedule, run on zeros, with XLA" };
const served = (path) => new URL(path, import.meta.url).href;

async function fetched(path) {
  const response = await fetch(served(path));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function loadScript(path) {
  return new Promise((onload, onerror) => {
    document.head.append(html("script", { src: served(path), onload, onerror }));
  });
}

/** TensorBoard calls this. */
export async function render() {
  const say = (...content) => setContent(document.body, html("div", { class: "message" }, content));
  const [graphStyles, pageStyles, runs] = await Promise.all([
    fetched("graph.css").then((response) => response.text()),
    fetched("page.css").then((response) => response.text()),
    fetched("runs").then((response) => response.json()),
    loadScript("dagre.js"),
  ]);
  document.head.append(html("style", {}, graphStyles, pageStyles));
  if (!runs.length) return say("No run has a graph. Write one with: visualizable run train.py");
  const asked = new URLSearchParams(location.search);
  const choice = (label, key, options) => {
    const items = options.map(([value, text]) => html("option", { value }, text));
    const select = html("select", { "aria-label": label, onchange: () => show() }, items);
    if (options.some(([value]) => value === asked.get(key))) select.value = asked.get(key);
    return select;
  };
  const run = choice(
    "Run",
    "run",
    runs.map((name) => [name, name]),
  );
  const mode = choice("Show", "show", Object.entries(MODES));
  const chooser = html("span", {}, run, " ", mode);
  const query = () => `${new URLSearchParams({ run: run.value, show: mode.value })}`;
  const show = async () => {
    const wanted = query();
    say(chooser, " Reading the graph…");
    const data = await fetched(`data?${wanted}`).then(
      (response) => response.json(),
      (error) => ({ error: error.message }),
    );
    if (wanted !== query()) return;
    if (data.error) return say(chooser, html("p", { role: "alert" }, data.error));
    const [address, ownsAddress] = [served(`page?${wanted}`), wanted === `${asked}`];
    new Viewer(document.body, data, { graphStyles, chooser, address, ownsAddress });
  };
  await show();
}

// A copied link opens a page of its own, outside TensorBoard's frame.
if (location.pathname.endsWith("/page")) render();
