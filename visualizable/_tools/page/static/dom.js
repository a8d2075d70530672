/** Builds elements. Text only ever enters the page as text nodes. */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** @typedef {Node | string | null | undefined | false | Content[]} Content */

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  return setContent(element, children);
}

/** @param {Element} element @param {Content[]} content */
export function setContent(element, ...content) {
  element.replaceChildren();
  for (const child of content.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** An attribute such as `onclick` whose value is a function becomes a listener. */
export function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

/** Makes a button that reads as a link. */
export function linkButton(text, onclick) {
  return html("button", { class: "link", type: "button", onclick }, text);
}

/** Makes a link that shows the last parts of a long name, and all of it on hovering. */
export function nameLink(name, parts, onclick) {
  const all = name.split("/");
  const link = linkButton((all.length > parts ? "…/" : "") + all.slice(-parts).join("/"), onclick);
  link.title = name;
  return link;
}

/** @param {[string, Content][]} rows Those without content are left out. */
export function definitions(rows) {
  const kept = rows.filter(([, content]) => (Array.isArray(content) ? content.length : content));
  const pairs = kept.map(([name, content]) => [html("dt", {}, name), html("dd", {}, content)]);
  return html("dl", {}, pairs);
}

/** Shows the first items of a list, and a button that adds more. */
export function someOf(items, render, step = 30) {
  const list = html("div", {}, items.slice(0, step).map(render));
  if (items.length > step) {
    const more = linkButton(`${whole(items.length - step)} more`, () =>
      more.replaceWith(someOf(items.slice(step), render, step * 4)),
    );
    list.append(more);
  }
  return list;
}

/** Makes a bar that is dragged to widen the pane on its right. */
export function splitter(pane) {
  const onpointerdown = (event) => bar.setPointerCapture(event.pointerId);
  const onpointermove = (event) => {
    if (bar.hasPointerCapture(event.pointerId))
      pane.style.width = `${window.innerWidth - event.clientX}px`;
  };
  const bar = html("div", { class: "splitter", role: "separator", onpointerdown, onpointermove });
  return bar;
}

export function whole(number) {
  return number.toLocaleString("en-US");
}

/** Writes a number briefly, as in `7.09 M`. */
export function rounded(number) {
  const [unit, scale] =
    Object.entries({ T: 1e12, G: 1e9, M: 1e6 }).find(([, s]) => number >= s) ?? [];
  return unit ? `${(number / scale).toFixed(2)} ${unit}` : whole(number);
}

/** Writes a number of bytes briefly, as in `4.1 KB`. */
export function inBytes(bytes) {
  const [unit, scale] =
    Object.entries({ TB: 1e12, GB: 1e9, MB: 1e6, KB: 1e3 }).find(([, s]) => bytes >= s) ?? [];
  return unit ? `${(bytes / scale).toFixed(1)} ${unit}` : `${bytes} B`;
}

export function duration(seconds) {
  return seconds >= 1e-3 ? `${(seconds * 1e3).toFixed(2)} ms` : `${(seconds * 1e6).toFixed(1)} µs`;
}

export function lastPart(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function parentPath(path) {
  return path.slice(0, Math.max(path.lastIndexOf("/"), 0));
}
