/** Shows a list of commands at the pointer. */

import { html } from "../dom.js";

/** @param {[string, () => void][]} commands */
export function showMenu(root, x, y, commands, returnTo) {
  const done = new AbortController();
  const close = () => {
    done.abort();
    menu.remove();
  };
  const choose = (command) => {
    close();
    returnTo.focus({ preventScroll: true });
    command?.();
  };
  const items = commands.map(([text, command]) =>
    html("button", { role: "menuitem", type: "button", onclick: () => choose(command) }, text),
  );
  const onkeydown = (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) items.at((items.indexOf(event.target) + move) % items.length).focus();
    if (event.key === "Escape" || event.key === "Tab") choose();
    if (move || event.key === "Tab") event.preventDefault();
  };
  const menu = html("div", { class: "menu", role: "menu", onkeydown }, items);
  root.append(menu);
  menu.style.left = `${Math.max(0, Math.min(x, window.innerWidth - menu.offsetWidth))}px`;
  menu.style.top = `${Math.max(0, Math.min(y, window.innerHeight - menu.offsetHeight))}px`;
  items[0].focus();
  const outside = (event) => menu.contains(event.target) || close();
  window.addEventListener("pointerdown", outside, { signal: done.signal });
}
