/** The spelling of numbers, paths and places in the source. */

/** @import { Statement } from "./graph.js" */

/** @param {number} number */
export function whole(number) {
  return number.toLocaleString("en-US");
}

/**
 * Writes a number briefly, as in `7.09 M`.
 *
 * @param {number} number
 */
export function rounded(number) {
  const [unit, scale] =
    Object.entries({ T: 1e12, G: 1e9, M: 1e6 }).find(([, s]) => number >= s) ?? [];
  return unit ? `${(number / scale).toFixed(2)} ${unit}` : whole(number);
}

/**
 * Writes a number of bytes briefly, as in `4.1 KB`.
 *
 * @param {number} bytes
 */
export function inBytes(bytes) {
  const [unit, scale] =
    Object.entries({ TB: 1e12, GB: 1e9, MB: 1e6, KB: 1e3 }).find(([, s]) => bytes >= s) ?? [];
  return unit ? `${(bytes / scale).toFixed(1)} ${unit}` : `${bytes} B`;
}

/** @param {number} seconds */
export function duration(seconds) {
  return seconds >= 1e-3 ? `${(seconds * 1e3).toFixed(2)} ms` : `${(seconds * 1e6).toFixed(1)} µs`;
}

/** @param {string} path */
export function lastPart(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {string} path */
export function parentPath(path) {
  return path.slice(0, Math.max(path.lastIndexOf("/"), 0));
}

/**
 * Spells a line of source as `file:line`.
 *
 * @param {Statement} statement
 */
export function cite({ file, line }) {
  return `${lastPart(file)}:${line}`;
}

/** @param {string} part */
export function withoutNumber(part) {
  return part.replace(/_\d+$/, "");
}
