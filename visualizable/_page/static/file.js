/** Starts the viewer in a saved file or a notebook, from the data in the page. */

import { Viewer } from "./viewer.js";

const textOf = (id) => document.getElementById(id).textContent;
const ownsAddress = location.protocol !== "about:"; // a notebook's frame has no address

new Viewer(document.body, JSON.parse(textOf("data")), {
  graphStyles: textOf("graph-styles"),
  address: ownsAddress ? location.href.split("#")[0] : undefined,
  ownsAddress,
});
