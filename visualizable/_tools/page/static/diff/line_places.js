/** Finds the place that a line of one version of a file has in the other version. */

/**
 * Returns how many lines of the other version come before the place of a line.
 *
 * @param {number[]} own The lines that only this version has, in order.
 * @param {number[]} others Those that only the other has.
 * @param {number} line
 */
export function linesBefore(own, others, line) {
  const [edited, lacking] = [new Set(own), new Set(others)];
  let start = line; // of the run of edited lines that it is in
  while (edited.has(line) && edited.has(start - 1)) start--;
  let count = 0;
  for (let kept = start - 1 - own.filter((at) => at < start).length; kept > 0; count++)
    if (!lacking.has(count + 1)) kept--;
  // Edited lines stand opposite each other for as long as both versions have some.
  for (
    let left = edited.has(line) ? line - start : Infinity;
    left && lacking.has(count + 1);
    left--
  )
    count++;
  return count;
}

/**
 * Lists the gaps of the other version, where it has nothing opposite a run of this one's lines.
 * Each is given as the number of lines before it.
 *
 * @param {number[]} own @param {number[]} others
 */
export function gapsFor(own, others) {
  const ends = own.filter((line, at) => own[at + 1] !== line + 1);
  const places = ends.map((line) => linesBefore(own, others, line));
  return places.filter((count) => !others.includes(count + 1));
}
