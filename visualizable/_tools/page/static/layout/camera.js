/** The camera pans and zooms the picture. */

/** @import { Rectangle } from "./layout.js" */

const SMALLEST = 0.02;
export const LARGEST = 4;
const READABLE = 0.6;
const MARGIN = 24;
const TITLE = 28; // the height of the strip that holds a node's name
export const DRAG = 4; // pixels. A shorter move is a click

/**
 * Places a window of some size on a box, and returns its corner. It is centred where there is room.
 *
 * @param {Rectangle} box @param {{width: number, height: number}} room @param {Rectangle[]} starts
 */
function windowOn(box, room, starts) {
  let kept = starts[0] ?? { ...box, height: 0 };
  for (const { x, y, width, height } of starts) {
    const [left, top] = [Math.min(kept.x, x), Math.min(kept.y, y)];
    const across = Math.max(kept.x + kept.width, x + width) - left;
    const down = Math.max(kept.y + kept.height, y + height) - top;
    if (across <= room.width && down <= room.height)
      kept = { x: left, y: top, width: across, height: down };
  }
  /** @param {number} wanted @param {number} from @param {number} beyond The box's excess. */
  const within = (wanted, from, beyond) =>
    from + (beyond > 0 ? Math.max(0, Math.min(wanted - from, beyond)) : beyond / 2);
  const isNearTop = kept.y + kept.height <= box.y + room.height;
  return {
    x: within(kept.x + (kept.width - room.width) / 2, box.x, box.width - room.width),
    y: within(isNearTop ? box.y : kept.y, box.y, box.height - room.height),
  };
}

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  wasDragged = false;

  /** @param {SVGSVGElement} canvas @param {SVGElement} world @param {() => void} moved */
  constructor(canvas, world, moved) {
    this.canvas = canvas;
    this.world = world;
    this.moved = moved;
    canvas.addEventListener("pointerdown", (event) => this.drag(event));
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  /** @param {number} x @param {number} y */
  set(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    this.world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.moved();
  }

  get size() {
    return this.canvas.getBoundingClientRect();
  }

  /** @param {PointerEvent} down */
  drag(down) {
    if (down.button) return;
    const [x, y, done] = [this.x, this.y, new AbortController()];
    this.wasDragged = false;
    /** @param {PointerEvent} event */
    const move = (event) => {
      const [right, lower] = [event.clientX - down.clientX, event.clientY - down.clientY];
      this.wasDragged ||= Math.hypot(right, lower) > DRAG;
      if (this.wasDragged) this.set(x + right, y + lower);
    };
    window.addEventListener("pointermove", move, { signal: done.signal });
    for (const end of ["pointerup", "pointercancel"]) {
      window.addEventListener(end, () => done.abort(), { signal: done.signal });
    }
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 16 : 1);
    if (event.shiftKey) return this.set(this.x, this.y - (pixels || event.deltaX));
    const { left, top } = this.size;
    const factor = Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.0015));
    this.zoom(factor, event.clientX - left, event.clientY - top);
  }

  /** @param {number} factor */
  zoom(factor, x = this.size.width / 2, y = this.size.height / 2) {
    const scale = Math.min(LARGEST, Math.max(SMALLEST, this.scale * factor));
    const growth = scale / this.scale;
    this.set(x - (x - this.x) * growth, y - (y - this.y) * growth, scale);
  }

  /**
   * Show all of a box. If all would be smaller than `least`, show its top, around `starts`: the
   * first of them, and as many more as there is room for.
   *
   * @param {Rectangle} box @param {Rectangle[]} starts @returns {void}
   */
  fit(box, least = SMALLEST, starts = []) {
    const { width, height } = this.size;
    if (!width) return this.onceSized(() => this.fit(box, least, starts));
    const fitting = Math.min((width - 2 * MARGIN) / box.width, (height - 2 * MARGIN) / box.height);
    const scale = Math.min(1.15, Math.max(least, fitting));
    const room = { width: (width - 2 * MARGIN) / scale, height: (height - 2 * MARGIN) / scale };
    const { x, y } = windowOn(box, room, starts);
    this.set(MARGIN - x * scale, MARGIN - y * scale, scale);
  }

  /**
   * A page may start before it has any room: in a notebook's new cell, or in a hidden tab.
   *
   * @param {() => void} act
   */
  onceSized(act) {
    this.waiting?.disconnect();
    this.waiting = new ResizeObserver(() => {
      if (!this.size.width) return;
      this.waiting.disconnect();
      act();
    });
    this.waiting.observe(this.canvas);
  }

  /**
   * Says whether the strip with a node's name is on screen: all of it, or much of a wide one.
   *
   * @param {Rectangle | undefined} box
   */
  sees(box, { width, height } = this.size) {
    if (!box) return false;
    const [left, top] = [this.x + box.x * this.scale, this.y + box.y * this.scale];
    const across = box.width * this.scale;
    const seen = Math.min(left + across, width) - Math.max(left, 0);
    return (
      seen >= Math.min(across - 1, width / 2) && top >= 0 && top + TITLE * this.scale <= height
    );
  }

  /**
   * Says whether any of that strip is on screen.
   *
   * @param {Rectangle | undefined} box
   */
  glimpses(box) {
    if (!box) return false;
    const { width, height } = this.size;
    const [left, top] = [this.x + box.x * this.scale, this.y + box.y * this.scale];
    const [right, bottom] = [left + box.width * this.scale, top + TITLE * this.scale];
    return right > 0 && left < width && bottom > 0 && top < height;
  }

  /**
   * Move to a box only if it is out of sight.
   *
   * @param {Rectangle | undefined} box
   */
  bringIn(box) {
    if (box && !this.sees(box)) this.moveTo(box, this.scale);
  }

  /**
   * Move to a box only if it is out of sight, or too small to read.
   *
   * @param {Rectangle} box
   */
  show(box) {
    if (this.scale < READABLE) this.moveTo(box, READABLE);
    else this.bringIn(box);
  }

  /** @param {Rectangle} box @param {number} scale */
  moveTo(box, scale) {
    const { width, height } = this.size;
    this.set(width / 2 - (box.x + box.width / 2) * scale, height / 3 - box.y * scale, scale);
  }

  /**
   * Keep the middle of a box's top edge where it was on the screen.
   *
   * @param {Rectangle} before @param {Rectangle} after
   */
  follow(before, after) {
    const right = after.x + after.width / 2 - (before.x + before.width / 2);
    this.set(this.x - right * this.scale, this.y - (after.y - before.y) * this.scale);
  }
}
