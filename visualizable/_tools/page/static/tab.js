/** Starts the viewer in TensorBoard, which serves the data of each run, and follows its reloads. */

import { RunChooser } from "./controls/run_chooser.js";
import { html, setContent } from "./dom.js";
import { Viewer } from "./viewer.js";

/** @import { Content } from "./dom.js" */

const NO_RUNS = "No run has a graph. Write one with: visualizable run train.py";
const IS_OWN_PAGE = location.pathname.endsWith("/page"); // A link opens outside TensorBoard's frame.
const BOARD = window.frameElement?.ownerDocument.body;
/** @param {string} path */
const served = (path) => new URL(path, import.meta.url).href;

/** @param {string} path @param {"json" | "text"} format */
async function fetched(path, format = "json") {
  const response = await fetch(served(path));
  if (!response.ok) throw new Error(await response.text());
  return response[format]();
}

/**
 * Returns TensorBoard's theme, which it states as a class of its page. TensorBoard 1 is only light.
 *
 * @returns {"light" | "dark" | undefined} There is none outside its frame.
 */
function boardTheme() {
  if (BOARD) return BOARD.classList.contains("dark-mode") ? "dark" : "light";
}

/** Gives TensorBoard's theme to the messages and the viewer, now and whenever it is switched. */
function followTheme() {
  const { dataset } = document.documentElement;
  const follow = () => {
    if (dataset.theme === boardTheme()) return; // Another class has changed.
    dataset.theme = boardTheme();
    document.querySelector(".viewer")?.setAttribute("data-theme", dataset.theme);
  };
  new MutationObserver(follow).observe(BOARD, { attributeFilter: ["class"] });
  follow();
}

class BoardTab {
  constructor() {
    this.chooser = new RunChooser(IS_OWN_PAGE ? location.search : "", () => this.show());
    /** @type {{query: string, version?: Promise<string | null>} | null} Drawn, or on its way. */
    this.shown = null;
  }

  get address() {
    return served(`page?${this.chooser.query}`);
  }

  /** @param {Content[]} content */
  say(...content) {
    setContent(document.body, html("div", { class: "message" }, content));
  }

  /** Lists the runs again, and draws the chosen one again if its graph has changed. */
  async reload() {
    try {
      this.chooser.list(...(await Promise.all([fetched("runs"), fetched("titles")])));
      if (this.chooser.run === null) return this.say(NO_RUNS);
      if (!this.shown) return await this.show();
      const { shown } = this;
      const { version } = await fetched(`version?${shown.query}`);
      if (shown === this.shown && version !== (await shown.version)) await this.show();
    } catch (error) {
      // A graph that is drawn stays, also when TensorBoard has stopped.
      if (!this.shown) this.say(html("p", { role: "alert" }, /** @type {Error} */ (error).message));
    }
  }

  async show() {
    const { address } = this;
    const { query, element: chooser } = this.chooser;
    // The version is read before the graph, so that a change between the two is not missed.
    /** @type {Promise<string | null | undefined>} */
    const version = fetched(`version?${query}`).then(
      (answer) => answer.version,
      () => /** @type {undefined} */ (undefined),
    );
    const [isFirst, wanted] = [!this.shown, { query, version }];
    this.shown = wanted;
    if (IS_OWN_PAGE && location.search !== `?${query}`) {
      // The state in a link belongs to the run that is shown first.
      if (isFirst) history.replaceState(null, "", address + location.hash);
      else history.pushState(null, "", address);
    }
    this.say(chooser, " Reading the graph…");
    await version;
    const data = await fetched(`data?${query}`).catch((error) => {
      wanted.version = undefined; // The next reload tries again.
      return { error: error.message };
    });
    if (wanted !== this.shown) return;
    if (data.error) return this.say(chooser, html("p", { role: "alert" }, data.error));
    const host = { chooser, address, ownsAddress: IS_OWN_PAGE, theme: boardTheme() };
    document.title = data.title;
    new Viewer(document.body, data, host);
  }

  /**
   * Follows Back or Forward to a view of another run.
   *
   * @param {PopStateEvent} event
   */
  travel({ state }) {
    if (!state?.address || state.address === this.address) return;
    this.chooser.set(new URL(state.address).search);
    this.show();
  }
}

/** TensorBoard calls this. */
export async function render() {
  const [graphStyles, pageStyles] = await Promise.all([
    fetched("graph.css", "text"),
    fetched("page.css", "text"),
  ]);
  document.head.append(html("style", {}, graphStyles, pageStyles));
  if (BOARD) followTheme();
  const tab = new BoardTab();
  window.addEventListener("popstate", (event) => tab.travel(event));
  // At each reload, TensorBoard calls this method of the element that holds the open tab.
  if (window.frameElement) Object.assign(window.frameElement, { reload: () => tab.reload() });
  await tab.reload();
}

if (IS_OWN_PAGE) render();
