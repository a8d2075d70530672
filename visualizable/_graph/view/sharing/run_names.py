"""The parts of a view's names that came from the run, such as a loop's items, and their hiding."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Callable, Collection, Container, Iterable, Iterator, Sequence

from visualizable._graph.view.facts import Facts, Node
from visualizable._tensorflow.protos import graph_renaming, proto_classes, tensor_names
from visualizable._tensorflow.protos.nodes import ASKED_NAME
from visualizable._tensorflow.protos.structures import UNREAD, Structure
from visualizable._tensorflow.types import GraphDef

_PART = re.compile(r"[\w.\-]+")
_DERIVED = re.compile(r"(update_)?(.+?)(_grad)?(_\d+)?")
_WORD = r"[a-z]{0,16}(\d{1,4}([a-z]\d?)?)?"  # such as `block`, `conv2d` or `3x3`
_PLAIN_NAME = re.compile(rf"(?=[A-Za-z])[A-Z]?{_WORD}(_{_WORD}){{0,3}}")
_NUMBERING = re.compile(r"([_.]?(?<!\d)\d{1,4})+$")


def with_run_strings(facts: Facts, parts: Iterable[str], inputs: Collection[str]) -> Facts:
    """Note in the facts which `parts` of names are to be hidden, and which keys need not be.

    A part that is also in a name of the user's own graph cannot be hidden, and is left alone.
    `inputs` are the placeholders that the view itself named after such a part.
    """
    boxes = (box for own in facts.boxes.values() for box in own.values())
    keys = {key for box in boxes for key in _keys([box.inputs, box.outputs]) if type(key) is str}
    hidden = {*parts, *inputs}
    if hidden:
        given = (node for node in facts.all_nodes if node.live not in inputs)
        live = {part for node in given for part in f"{node.live}/{node.original}".split("/")}
        hidden -= live
        for name in names_in(facts):
            hidden.update(_ranges_around(name, hidden, live))
        # They are listed as they come in the graph, since any other order would tell of them.
        in_order = (part for name in names_in(facts) for part in name.split("/") if part in hidden)
        facts = replace(facts, from_run=tuple(dict.fromkeys(in_order)))
    return replace(facts, code_keys=tuple(sorted(keys)))


def of_data(facts: Facts) -> list[str]:
    """List the parts of names that came from the run, and that may be data or secrets.

    A part stays if it is spelled as a layer's name is, such as `conv1_1` or `Mixed_5b`, and if the
    source has it too or it names an input.
    """
    if facts.digests:  # It has been stored without those, and without the strings that would tell.
        return []
    text, inputs = "".join(facts.sources.values()), {node.live for node in facts.nodes}

    def is_name(word: str) -> bool:
        is_known = word in inputs or _NUMBERING.sub("", word) in text
        return is_known and _PLAIN_NAME.fullmatch(word) is not None

    def stays(part: str) -> bool:
        first, _, last = part.partition("-")  # A range spells its first and its last member.
        return is_name(first) and (not last or is_name(last) or (last.isdigit() and len(last) < 5))

    return [part for part in facts.from_run if not stays(part)]


class Hider:
    """Neutral names, such as `item_3`, in place of each of the `hidden` parts."""

    def __init__(self, facts: Facts, hidden: Sequence[str]) -> None:
        self._facts = facts
        names = [*names_in(facts), *(node.live for node in facts.all_nodes)] if hidden else []
        parts, stem = {part.lower() for name in names for part in name.split("/")}, "item_"
        while any(part.startswith(stem) for part in parts):
            stem = "other_" + stem
        self._neutral = {part: f"{stem}{number}" for number, part in enumerate(hidden)}

    def __bool__(self) -> bool:
        return bool(self._neutral)

    def name(self, name: str) -> str:
        """Return the name of an op, tensor or scope without what came from the run."""
        if not self._neutral:
            return name
        path = tensor_names.op_of(name)
        return tensor_names.renamed(name, {path: "/".join(map(self._part, path.split("/")))})

    def text(self, text: str) -> str:
        """Do the same for the names within a text, in which a lone number is no name."""

        def hide(match: re.Match[str]) -> str:
            start, end, found = match.start(), match.end(), match.group()
            word = found if found in self._neutral else found.rstrip(".")
            around = text[start - 1 : start] + text[end : end + 1]
            is_name = "/" in around or any(letter.isalpha() for letter in word)
            return self._part(word) + found[len(word) :] if is_name else found

        return _PART.sub(hide, text) if self._neutral else text

    def graph_def(self, graph_def: GraphDef) -> GraphDef:
        """Return a renamed copy of the view's GraphDef, or itself if nothing is to be hidden."""
        if not self._neutral:
            return graph_def
        copy = proto_classes.copied(graph_def)
        for node in copy.node:
            if ASKED_NAME in node.attr and node.name in self._neutral:
                node.attr[ASKED_NAME].s = self.name(node.name).encode()
        loops = {loop: self.name(loop) for loop in graph_renaming.loops_in(copy.node)}
        names = {node.name: self.name(node.name) for node in copy.node}
        graph_renaming.rename_nodes(copy.node, names, loops)
        for function in copy.library.function:
            names = {node.name: self.name(node.name) for node in function.node_def}
            graph_renaming.rename_function(function, names)
        return copy

    def facts(self, keeps_key: Callable[[str], bool]) -> Facts:
        """Return the facts with these names, and without the keys of data that are not kept."""
        facts, name, code_keys = self._facts, self.name, {UNREAD, *self._facts.code_keys}

        def shown(structure: Structure) -> Structure:
            if isinstance(structure, list):
                return list(map(shown, structure))
            if not isinstance(structure, dict):
                return structure
            return {
                key if key in code_keys or keeps_key(key) else f"key {number}": shown(inner)
                for number, (key, inner) in enumerate(structure.items())
            }

        boxes = {
            function: {
                name(path): box._replace(inputs=shown(box.inputs), outputs=shown(box.outputs))
                for path, box in own.items()
            }
            for function, own in facts.boxes.items()
        }
        if not self:
            return replace(facts, boxes=boxes)
        return replace(
            facts,
            nodes=tuple(map(self._node, facts.nodes)),
            functions={key: tuple(map(self._node, own)) for key, own in facts.functions.items()},
            results=tuple(map(name, facts.results)),
            emptied=tuple(map(name, facts.emptied)),
            variables=tuple(held._replace(name=name(held.name)) for held in facts.variables),
            boxes=boxes,
            inputs={name(key): name(tensor) for key, tensor in facts.inputs.items()},
            input_shapes={name(tensor): shape for tensor, shape in facts.input_shapes.items()},
            from_run=tuple(part for part in facts.from_run if part not in self._neutral),
        )

    def _part(self, part: str) -> str:
        pieces = _pieces(part, self._neutral)
        return pieces[0] + self._neutral[pieces[1]] + pieces[2] if pieces else part

    def _node(self, node: Node) -> Node:
        name, live, original = map(self.name, (node.name, node.live, node.original))
        return node._replace(name=name, live=live, original=original)


def names_in(facts: Facts) -> list[str]:
    """List the view's names of all ops, variables, boxes and inputs."""
    paths = [path for boxes in facts.boxes.values() for path in boxes] + list(facts.inputs)
    return [node.name for node in facts.all_nodes] + [held.name for held in facts.variables] + paths


def _keys(structure: Structure) -> Iterator[str]:
    if isinstance(structure, (dict, list)):
        yield from structure if isinstance(structure, dict) else ()
        for inner in structure.values() if isinstance(structure, dict) else structure:
            yield from _keys(inner)


def _pieces(part: str, hidden: Container[str]) -> tuple[str, str, str] | None:
    """Cut a part around the hidden name that it is, or is derived from as `update_w` is."""
    if part in hidden:
        return "", part, ""
    derived = _DERIVED.fullmatch(part)
    prefix, core, suffix, number = derived.groups("") if derived else ("", "", "", "")
    if prefix and not suffix and core + number in hidden:
        return prefix, core + number, ""
    return (prefix, core, suffix + number) if (prefix or suffix) and core in hidden else None


def _ranges_around(name: str, hidden: set[str], live: set[str]) -> list[str]:
    """List the ranges around a name's hidden parts. A range spells its first and last member.

    A block counts as a range too, since it spells the start of its members.
    """
    ranges, is_around, inner = [], False, ""
    for part in reversed(name.split("/")):
        is_range = is_around and ("-" in part or inner.startswith(part + "_")) and part not in live
        inner = part
        if is_range:
            ranges.append(part)
        is_around = is_range or _pieces(part, hidden) is not None
    return ranges
