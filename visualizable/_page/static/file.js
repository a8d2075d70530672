/** Starts the viewer in a saved file or a notebook, from the data in the page. */

import { showComparison } from "./comparison.js";
import { Viewer } from "./viewer.js";

const ownsAddress = location.protocol !== "about:"; // a notebook's frame has no address

const pageData = JSON.parse(document.getElementById("data").textContent);
const pageHost = {
  address: ownsAddress ? location.href.split("#")[0] : undefined,
  ownsAddress,
};

if (pageData.reports) showComparison(document.body, pageData, pageHost);
else new Viewer(document.body, pageData, pageHost);
