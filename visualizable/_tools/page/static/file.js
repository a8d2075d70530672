/** Starts the viewer in a saved file or a notebook, from the data in the page. */

import { showComparison } from "./diff/comparison.js";
import { Viewer } from "./viewer.js";

/**
 * @import { ComparisonData } from "./diff/packed_reports.js"
 * @import { PageData } from "./model/packed.js"
 */

const ownsAddress = location.protocol !== "about:"; // a notebook's frame has no address

/**
 * Asks for the whole source, which the process that opened this page offers for a moment.
 *
 * @param {DOMStringMap} offer
 */
function wholeData({ whole, until }) {
  if (Date.now() / 1000 > Number(until)) return false;
  return fetch(whole)
    .then((response) => response.json())
    .catch(() => false);
}

const dataScript = document.getElementById("data");
const offered = dataScript.dataset.whole && (await wholeData(dataScript.dataset));
/** @type {PageData | ComparisonData} */
const pageData = offered || JSON.parse(dataScript.textContent);
const pageHost = {
  address: ownsAddress ? location.href.split("#")[0] : undefined,
  ownsAddress,
};

if ("reports" in pageData) showComparison(document.body, pageData, pageHost);
else new Viewer(document.body, pageData, pageHost);
