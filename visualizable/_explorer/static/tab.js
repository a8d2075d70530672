/** Starts the viewer in TensorBoard, which serves the data of each run. */

import { html, setContent } from "./dom.js";
import { Viewer } from "./viewer.js";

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
  const asked = new URLSearchParams(location.search).get("run");
  const options = runs.map((run) => html("option", { value: run }, run));
  const chooser = html("select", { "aria-label": "Run", onchange: () => show() }, options);
  chooser.value = runs.includes(asked) ? asked : runs[0];
  const show = async () => {
    const run = chooser.value;
    const query = new URLSearchParams({ run });
    say(chooser, " Reading the graph…");
    const data = await fetched(`data?${query}`).then(
      (response) => response.json(),
      (error) => ({ error: error.message }),
    );
    if (run !== chooser.value) return;
    if (data.error) return say(chooser, html("p", { role: "alert" }, data.error));
    const host = {
      graphStyles,
      chooser,
      address: served(`page?${query}`),
      ownsAddress: run === asked,
    };
    new Viewer(document.body, data, host);
  };
  await show();
}

// A copied link opens a page of its own, outside TensorBoard's frame.
if (location.pathname.endsWith("/page")) render();
