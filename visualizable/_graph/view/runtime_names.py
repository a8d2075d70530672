"""The op behind a name that the runtime gave a node, in a trace, a dump or an error.

The runtime writes each call, branch and loop out in its caller. A function's op is then named after
the way to it, as in `while/body/_1/while/add`. It also adds nodes, and names them after their ops.
"""

from __future__ import annotations

import abc
import re
from typing import Generic, Iterable, Iterator, TypeVar

_Op = TypeVar("_Op")
_Body = TypeVar("_Body")

_BODY_NUMBER = re.compile(r"^_\d+/")  # The runtime numbers a branch, as in `cond/then/_0/`.
_CALL = re.compile(r"(PartitionedCall(_\d+)?|/_\d+)/")
_LOWERED = re.compile(r"/_\d+(?=/|$)|^Func/")
_REWRITTEN = re.compile(r"(.*/)?ArithmeticOptimizer/([^/]+)")
_TRANSPOSED = re.compile(r"(.+?)(-\d+)+-\w+-LayoutOptimizer")


class RuntimeNames(abc.ABC, Generic[_Op, _Body]):
    """Resolves names, with each method taking in more of them than the one before.

    A subclass says how its ops are held. A body is a function at one call, and None is the graph.
    """

    @abc.abstractmethod
    def _op_in(self, body: _Body | None, name: str) -> _Op | None:
        """Return a body's own op of a name, if it has one."""

    @abc.abstractmethod
    def _bodies_of(self, op: _Op) -> Iterable[tuple[str, _Body]]:
        """Yield the bodies that an op runs, each after its part, such as "then" or ""."""

    def at_path(self, path: str, body: _Body | None = None) -> _Op | None:
        """Return the op whose own name ends a path, after those of the calls that lead to it."""
        found = self._op_in(body, path)
        if found is not None:
            return found
        for slash in re.finditer("/", path):
            caller, rest = self._op_in(body, path[: slash.start()]), path[slash.end() :]
            for part, inner in () if caller is None else self._bodies_of(caller):
                prefix = f"{part}/" if part else ""
                if rest.startswith(prefix):
                    found = self.at_path(_BODY_NUMBER.sub("", rest[len(prefix) :]), inner)
                    if found is not None:
                        return found
        return None

    def op_of(self, node: str, body: _Body | None = None) -> _Op | None:
        """Return the op that a node is, whatever marks lowering has left in its name."""
        return self.at_path(node, body) or self.at_path(plain_name(node), body)

    def served_by(self, node: str) -> _Op | None:
        """Return the op that a node is, or else the call, branch or loop that it was added for."""
        found, path = self.op_of(node), plain_name(node)
        while found is None and "/" in path:
            path = path.rpartition("/")[0]
            found = self.at_path(path)
        return found

    def behind(self, node: str) -> _Op | None:
        """Return the op that a node is, or that Grappler rewrote it from, or that it serves."""
        earlier = map(self.at_path, _rewritten_from(plain_name(node)))
        return self.op_of(node) or next(filter(None, earlier), None) or self.served_by(node)


def plain_name(node: str) -> str:
    """Return a node's name without the marks of lowering, which is writing a function out."""
    return _LOWERED.sub("", node)


def after_each_call(node: str) -> Iterator[str]:
    """Yield what is left of a name after each call in it, for a graph that lacks those calls."""
    return (node[call.end() :] for call in _CALL.finditer(node))


def _rewritten_from(node: str) -> Iterator[str]:
    """Yield the names that the op behind a node may have, if Grappler named the node after it.

    The arithmetic pass makes `scope/ArithmeticOptimizer/Rule_op` of `scope/op`.
    """
    rewritten, transposed = _REWRITTEN.fullmatch(node), _TRANSPOSED.fullmatch(node)
    if rewritten:
        scope, words = rewritten.group(1) or "", rewritten.group(2).split("_")
        yield from (scope + "_".join(words[start:]) for start in range(1, len(words)))
    if transposed:
        yield transposed.group(1)
