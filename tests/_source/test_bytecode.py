"""Bytecode gives the same answers on every Python, whatever instructions it compiles to."""

import sys
from types import SimpleNamespace

import pytest

from visualizable._source.compiled.bytecode import Instruction, assigned_locals, loaded_names


def instruction_in(statement):
    """Run a statement in a function, and return the instruction that last used `probe`."""
    seen = []

    class Probe:
        def note(self, *args, **kwargs):
            caller = sys._getframe(1)
            seen.append(Instruction(caller.f_code, caller.f_lasti))
            return self

        __call__ = __getitem__ = __add__ = __iadd__ = __enter__ = note

        def __exit__(self, *error):
            pass

        def __iter__(self):
            return iter("pq")

    namespace = {}
    exec(f"def function(probe, d, box, key, name):\n    {statement}", namespace)
    namespace["function"](Probe(), {}, SimpleNamespace(items={}, w=Probe()), "k", "n")
    return seen[-1]


@pytest.mark.parametrize(
    "statement, stored",
    [
        ("y = probe()", ["y"]),
        ("y = probe(); z = y", ["y"]),
        ("y = z = probe()", ["y"]),
        ("y = probe[0]", ["y"]),
        ("y = probe[1:2]", ["y"]),
        ("y = probe + 1", ["y"]),
        ("y = probe() if key else 0", ["y"]),
        ("p, q = probe()", ["p", "q"]),
        ("box.w = probe()", ["w"]),
        ("box.w += 1", ["w"]),
        ("d['loss'] = probe()", ["loss"]),
        ("d[0] = probe()", ["d"]),
        ("d[-1] = probe()", ["d"]),
        ("d[1000] = probe()", ["d"]),
        ("box.items[0] = probe()", ["items"]),
        ("d[key] = probe()", []),
        ("y = [probe()]", []),
    ],
)
def test_what_is_stored(statement, stored):
    assert instruction_in(statement).stored_names() == stored


@pytest.mark.parametrize(
    "statement, is_in_place",
    [("probe += 1", True), ("y = probe + 1", False), ("y = probe[0]", False)],
)
def test_operators_in_place(statement, is_in_place):
    assert instruction_in(statement).is_in_place is is_in_place


@pytest.mark.parametrize(
    "statement, passes_name",
    [
        ("probe(key, name)", True),
        ("probe(name[0], 1)", True),
        ("probe(1, name=name)", True),
        ("probe(*key, **{'a': name})", True),
        ("probe(*name)", True),
        ("probe(name if key else 0, 1)", True),
        ("with probe(name, 1): pass", True),
        ("probe(len(name), 1)", False),
        ("name[0], probe(key[0], 1)", False),
    ],
)
def test_the_arguments_of_a_call(statement, passes_name):
    assert ("name" in instruction_in(statement).arguments()) is passes_name


def test_returns_contexts_and_literals():
    assert instruction_in("return probe()").is_returned
    assert not instruction_in("return probe(), 1").is_returned
    assert instruction_in("with probe: pass").enters_context
    assert not instruction_in("probe()").enters_context
    assert instruction_in("probe(0, 'a/b', len('c'))").literals() == {"a/b"}


def test_the_variables_of_a_function():
    def function(first, second, unused):
        made = max(first, second)
        return made

    assert loaded_names(function.__code__) == {"first", "second", "made"}
    assert assigned_locals(function.__code__) == ("made",)
