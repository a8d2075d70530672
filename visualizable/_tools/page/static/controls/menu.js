/** Shows a list of commands at the pointer. */

import { html } from "../dom.js";

/** @typedef {[text: string, act: () => void]} Command */

/**
 * @param {Element} root @param {number} x @param {number} y @param {Command[]} commands
 * @param {SVGElement} returnTo
 */
export function showMenu(root, x, y, commands, returnTo) {
  const done = new AbortController();
  const close = () => {
    done.abort();
    menu.remove();
  };
  /** @param {() => void} [command] */
  const choose = (command) => {
    close();
    returnTo.focus({ preventScroll: true });
    command?.();
  };
  const items = commands.map(([text, command]) =>
    html("button", { role: "menuitem", type: "button", onclick: () => choose(command) }, text),
  );
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const at = items.findIndex((item) => item === event.target);
    if (move) items.at((at + move) % items.length).focus();
    if (event.key === "Escape" || event.key === "Tab") choose();
    if (move || event.key === "Tab") event.preventDefault();
  };
  const menu = html("div", { class: "menu", role: "menu", onkeydown }, items);
  root.append(menu);
  menu.style.left = `${Math.max(0, Math.min(x, window.innerWidth - menu.offsetWidth))}px`;
  menu.style.top = `${Math.max(0, Math.min(y, window.innerHeight - menu.offsetHeight))}px`;
  items[0].focus();
  /** @param {Event} event */
  const outside = (event) => event.composedPath().includes(menu) || close();
  window.addEventListener("pointerdown", outside, { signal: done.signal });
}
