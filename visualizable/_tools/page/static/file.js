/** Starts the viewer in a saved file or a notebook, from the data in the page. */

import { showComparison } from "./diff/comparison.js";
import { Viewer } from "./viewer.js";

const ownsAddress = location.protocol !== "about:"; // a notebook's frame has no address

/** Asks for the whole source, which the process that opened this page offers for a moment. */
function wholeData({ whole, until }) {
  if (Date.now() / 1000 > Number(until)) return null;
  return fetch(whole)
    .then((response) => response.json())
    .catch(() => null);
}

const dataScript = document.getElementById("data");
const offered = dataScript.dataset.whole && (await wholeData(dataScript.dataset));
const pageData = offered || JSON.parse(dataScript.textContent);
const pageHost = {
  address: ownsAddress ? location.href.split("#")[0] : undefined,
  ownsAddress,
};

if (pageData.reports) showComparison(document.body, pageData, pageHost);
else new Viewer(document.body, pageData, pageHost);
