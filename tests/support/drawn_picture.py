"""Reads the explorer's picture, and unfolds it by the rules that the docs give its readers."""

import itertools
import re
from typing import NamedTuple

_READ = """() => {
  const all = (selector) => [...document.querySelectorAll(`.graph ${selector}`)];
  const holds = (frame, inner) => {
    const [a, b] = [frame, inner].map((element) => element.getBoundingClientRect());
    return a.left < b.left && a.top < b.top && a.right > b.right && a.bottom > b.bottom;
  };
  const badge = (key) => all(`.fold-header[data-path="${key}"] .badge text, .graph [data-node="${key}"] .badge text`)[0];
  const ends = ({ dataset }) => [dataset.source, dataset.target ?? null, dataset.loop ?? null];
  const frames = all(".fold");
  const around = (node) => frames.filter((frame) => holds(frame, node.querySelector(".body")));
  return {
    folds: frames.map(({ dataset }) => [dataset.fold, badge(dataset.fold).textContent]),
    nodes: all(".node").map((node) => [
      node.dataset.node, node.matches(".open"), around(node).map(({ dataset }) => dataset.fold),
    ]),
    edges: all(".edge.head-to").map(ends),
    notes: all(".edge-note").flatMap((note) => JSON.parse(note.dataset.sources).map(
      (source) => [source, ...ends(note).slice(1), note.firstChild.textContent],
    )),
  };
}"""


_FAULTS = r"""() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const boxOf = (element) => element.getBoundingClientRect();
  const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const closed = new Set(all(".node:not(.open)").map(({ dataset }) => dataset.path));
  const faults = [];
  for (const edge of all(".edge")) {
    const name = `${edge.dataset.source} -> ${edge.dataset.target}`;
    // A curve whose control points go down goes down all the way.
    const ys = edge.getAttribute("d").match(/-?[\d.]+/g).filter((_, at) => at % 2).map(Number);
    const isDown = ys.at(-1) > ys[0] && ys.every((y, at) => !at || y >= ys[at - 1]);
    if (!isDown && !edge.matches(".loop")) faults.push(`runs upwards: ${name}`);
    const isLast = closed.has(edge.dataset.target) || edge.matches(".saved");
    if (isLast && !edge.matches(".backward") && getComputedStyle(edge).markerEnd === "none")
      faults.push(`has no arrowhead: ${name}`);
  }
  const taken = all(".node .body, .fold-header .badge").map(
    (shape) => [shape.closest("[data-path]").dataset.path, boxOf(shape)],
  );
  for (const note of all(".edge-note")) {
    const [name, box] = [note.lastChild.data, boxOf(note)];
    for (const [other] of taken.filter(([, own]) => meet(box, own)))
      faults.push(`covers ${other}: ${name}`);
    taken.push([name, box]);
  }
  return faults;
}"""


def faults_of(page):
    """List the edges that run upwards or lack an arrowhead, and the labels that cover something."""
    return page.evaluate(_FAULTS)


class Fold(NamedTuple):
    key: str  # the path of its first member
    times: int
    is_chain: bool


class Picture:
    """The nodes, folds and edges that a page draws now.

    To name the repeats, it needs the members of each scope to be numbered in turn, as `n0`, `n1`.
    """

    def __init__(self, page):
        drawn = page.evaluate(_READ)
        self.folds = {
            key: Fold(key, int(re.search(r"×(\d+)", badge)[1]), "side by side" not in badge)
            for key, badge in drawn["folds"]
        }
        self.around = {name: [self.folds[key] for key in keys] for name, _, keys in drawn["nodes"]}
        self.closed = {name for name, is_open, _ in drawn["nodes"] if not is_open}
        self.words = {tuple(ends): _own_words(ends[0], words) for *ends, words in drawn["notes"]}
        self.edges = [tuple(ends) for ends in drawn["edges"] if ends[1] in self.closed]

    def members(self, fold):
        depth = fold.key.count("/")
        return [
            name
            for name, folds in self.around.items()
            if fold in folds and name.count("/") == depth
        ]

    def counterparts(self, name):
        """List all the names that a drawn node stands for."""
        counts = [range(fold.times) for fold in self.around[name]]
        return [self._counterpart(name, repeats) for repeats in itertools.product(*counts)]

    def unfolded_edges(self):
        return {pair for edge in self.edges for pair in self._unfold(*edge)}

    def _counterpart(self, name, repeats):
        parts = name.split("/")
        for fold, repeat in zip(self.around[name], repeats):
            depth = fold.key.count("/")
            stem, number = re.fullmatch(r"(\D+)(\d+)", parts[depth]).groups()
            parts[depth] = f"{stem}{int(number) + repeat * len(self.members(fold))}"
        return "/".join(parts)

    def _unfold(self, source, target, loop):
        before, after = self.around[source], self.around[target]
        shared = [fold for fold in before if fold in after]
        if loop:
            shared = shared[: shared.index(self.folds[loop]) + 1]
        sides = {"in": shared, "from": before[len(shared) :], "to": after[len(shared) :]}
        for words in self.words.get((source, target, loop), "").split("; "):
            for inside, start, end in _joined_repeats(sides, words, loop):
                following = (*inside[:-1], inside[-1] + 1) if loop else inside
                yield (
                    self._counterpart(source, inside + start),
                    self._counterpart(target, following + end),
                )


def _own_words(source, words):
    """The tooltip of `one to each` lists the words of each source after its name."""
    return dict(part.partition(" ")[::2] for part in words.split("; ")).get(source, words)


def _joined_repeats(sides, words, loop):
    """Yield the repeats that an edge joins: of the folds around both ends, and around each."""
    phrase, _, pairing = words.partition(", ")
    said = dict(re.findall(r"(in|from|to) (\S+(?: › \S+)*)", phrase))
    meant = {
        side: [_named(name, fold) for name, fold in zip(said[side].split(" › "), folds)]
        if side in said
        else [_usual(side, fold, loop) for fold in folds]
        for side, folds in sides.items()
    }
    for inside, start, end in itertools.product(*(itertools.product(*meant[s]) for s in sides)):
        if pairing:
            order = {"one to one": 1, "in reverse": -1}[pairing]
            if (start[0], end[0]) not in zip(meant["from"][0], meant["to"][0][::order]):
                continue
        yield inside, start, end


def _usual(side, fold, loop):
    every = list(range(fold.times))
    if side == "in":
        return every[:-1] if fold.key == loop else every
    return {"from": every[-1:], "to": every[:1]}[side] if fold.is_chain else every


def _named(name, fold):
    numbers = [int(number) - 1 for number in re.findall(r"\d+", name)]
    if name == "each":
        return list(range(fold.times))
    return list(range(numbers[0], numbers[1] + 1)) if "–" in name else numbers
