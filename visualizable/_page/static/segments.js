/** Cuts each link into one segment for each open scope that it passes through. */

/**
 * @typedef {import("./tree.js").Unit} Unit
 *
 * @typedef {object} Segment
 * @property {Unit | null} from A child of the scope, or null for its top edge.
 * @property {Unit | null} to A child, or null for its bottom edge.
 * @property {Unit} source The drawn unit that the link starts from. Segments meet by it.
 * @property {import("./tree.js").Link[]} links Between drawn units.
 * @property {string} kind
 */

/** Lists the units from the top down to the one that is drawn for `leaf`. */
export function drawnChain(leaf, open) {
  const chain = [];
  for (let unit = leaf; unit.parent; unit = unit.parent) chain.unshift(unit);
  const closed = chain.findIndex((unit) => !open.has(unit.path) || !unit.children.length);
  return closed < 0 ? chain : chain.slice(0, closed + 1);
}

/**
 * Nearly every forward op feeds a gradient, so those links join only the scopes that hold them.
 * With `together`, a gradient's links are routed in reverse, so that they run beside the forward
 * ones and against them.
 *
 * @returns {Map<Unit, Segment[]>} By the scope that they lie in.
 */
export function cutLinks(links, open, together) {
  const [chains, seen, byScope] = [new Map(), new Map(), new Map()];
  const chainOf = (leaf) => chains.get(leaf) ?? chains.set(leaf, drawnChain(leaf, open)).get(leaf);
  const add = (from, to, source, link, kind) => {
    const scope = (from ?? to).parent;
    const segments = byScope.get(scope) ?? byScope.set(scope, new Map()).get(scope);
    const key = [from?.path, to?.path, source.path, kind].join("\n");
    if (!segments.has(key)) segments.set(key, { from, to, source, kind, links: [] });
    segments.get(key).links.push(link);
  };
  for (const { from, to, kind } of links) {
    let [down, up] = [chainOf(from), chainOf(to)];
    const link = { from: down.at(-1), to: up.at(-1), kind };
    const targets = seen.get(link.from) ?? seen.set(link.from, new Set()).get(link.from);
    const key = together && kind === "gradient" ? `${link.to.path} back` : link.to.path;
    if (link.from === link.to || targets.has(key)) continue;
    targets.add(key);
    const style = together && kind === "gradient" ? "backward" : kind;
    if (style === "backward") [down, up] = [up, down];
    const split = down.findIndex((unit, depth) => unit !== up[depth]);
    if (kind === "saved" || (together && kind === "step")) {
      add(down[split], up[split], down[split], link, "saved");
      continue;
    }
    const source = down.at(-1);
    add(down[split], up[split], source, link, style);
    for (const unit of down.slice(split + 1)) add(unit, null, source, link, style);
    for (const unit of up.slice(split + 1)) add(null, unit, source, link, style);
  }
  return new Map([...byScope].map(([scope, segments]) => [scope, [...segments.values()]]));
}
