/** Builds elements. Text only ever enters the page as text nodes. */

import { whole } from "./model/text.js";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * @typedef {Node | string | null | undefined | false | 0 | Contents} Content
 * @typedef {{[position: number]: Content, length: number}} Contents A list, nested to any depth.
 * @typedef {HTMLElementEventMap} Events
 * @typedef {{[Type in keyof Events as `on${Type}`]?: (event: Events[Type]) => unknown}} Listeners
 * @typedef {Listeners & Record<string, unknown>} Attributes
 */

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Content} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function")
      element.addEventListener(name.slice(2), (event) => value(event));
    else if (value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  return setContent(element, children);
}

/** @template {Element} E @param {E} element @param {Content[]} content */
export function setContent(element, ...content) {
  element.replaceChildren();
  for (const child of content.flat(Infinity))
    if (child) element.append(/** @type {Node | string} */ (child));
  return element;
}

/**
 * An attribute such as `onclick` whose value is a function becomes a listener.
 *
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Content[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Content[]} children
 */
export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

/** @param {Content[]} content */
export const div = (...content) => html("div", {}, content);
/** @param {Content[]} content */
export const paragraph = (...content) => html("p", {}, content);
/** @param {Content} content */
export const small = (content) => html("small", {}, content);
/** @param {string} text */
export const sideNote = (text) => html("p", { class: "note" }, text);
/**
 * Makes an item of a list of changes or steps.
 *
 * @param {Content[]} content
 */
export const changeItem = (...content) => html("div", { class: "change" }, content);

/** @param {string} text @param {string} title @param {() => void} onclick */
export function titledButton(text, title, onclick) {
  return html("button", { type: "button", title, onclick }, text);
}

/**
 * Makes a button that reads as a link.
 *
 * @param {Content} text @param {() => void} onclick
 */
export function linkButton(text, onclick) {
  return html("button", { class: "link", type: "button", onclick }, text);
}

/**
 * Makes a link that shows the last parts of a long name, and all of it on hovering.
 *
 * @param {string} name @param {number} parts @param {() => void} onclick
 */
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

/**
 * Shows the first items of a list, and a button that adds more.
 *
 * @template T
 * @param {T[]} items @param {(item: T) => Content} render @returns {HTMLElement}
 */
export function someOf(items, render, step = 30) {
  const list = div(items.slice(0, step).map(render));
  if (items.length > step) {
    const more = linkButton(`${whole(items.length - step)} more`, () =>
      more.replaceWith(someOf(items.slice(step), render, step * 4)),
    );
    list.append(more);
  }
  return list;
}

/**
 * Makes a bar that is dragged to widen the pane on its right.
 *
 * @param {HTMLElement} pane
 */
export function splitter(pane) {
  /** @param {PointerEvent} event */
  const onpointerdown = (event) => bar.setPointerCapture(event.pointerId);
  /** @param {PointerEvent} event */
  const onpointermove = (event) => {
    if (bar.hasPointerCapture(event.pointerId))
      pane.style.width = `${window.innerWidth - event.clientX}px`;
  };
  /** @type {HTMLElement} */
  const bar = html("div", { class: "splitter", role: "separator", onpointerdown, onpointermove });
  return bar;
}

/**
 * Makes a text that is folded away under its title.
 *
 * @param {string} title @param {string} text
 */
export function listing(title, text, isOpen = false) {
  return disclosure(title, html("pre", {}, text), isOpen);
}

/** @param {Content} title @param {Content} content */
export function disclosure(title, content, isOpen = false) {
  return html("details", { open: isOpen ? "" : null }, html("summary", {}, title), content);
}

/** @param {[value: string | number, text: string][]} items */
export function menuItems(items) {
  return items.map(([value, text]) => html("option", { value }, text));
}

/**
 * Finds the element that an event happened in.
 *
 * @param {Event} event @param {string} selector @returns {HTMLElement | SVGElement | null}
 */
export function closestTo(event, selector) {
  return /** @type {Element} */ (event.target).closest(selector);
}

/** @param {Element} parent @param {string} selector */
export function focusOn(parent, selector, position = 0) {
  /** @type {HTMLElement} */ (parent.querySelectorAll(selector)[position]).focus();
}
