"""What a loss, a schedule or an initializer of the user's is made of: code, and the data it reads.

A read such as `cfg.rate` is followed to its end. An object that the code hands on may turn up as
any argument or local, so each read from those is tried on it. Nothing of the user's runs for this.
"""

from __future__ import annotations

import builtins
import enum
import functools
import hashlib
import sys
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any, Mapping, Sequence

from visualizable._source import passive
from visualizable._source.compiled import reads
from visualizable._source.compiled.reads import Access, Read
from visualizable._source.passive import attribute, definitions, entries_of, is_a, items_of
from visualizable._tensorflow.live import authors

from . import keras_frames, plain_data
from .own_members import OwnMembers, is_code
from .plain_data import UNKNOWN

_MOST_WORDS = 50_000
_READS_ANY_ATTRIBUTE = {"getattr", "vars", "__dict__", "asdict", "astuple", "attrgetter"}
_READS_ANYTHING = {"open", "input", "eval", "exec", "globals", "load", "loadtxt", "read_file"}


class OwnCode:
    """A function or an object, with all the code of the user's that it can reach.

    Attributes:
        digest: This stays if locals or functions are renamed, or a docstring is edited.
        data: What the code reads, by name: plain data, objects of Keras's classes, or `UNKNOWN`.
    """

    def __init__(self, root: object) -> None:
        self.data: dict[str, object] = {}
        self._own = OwnMembers(root)
        self._noted: dict[str, object] = {}
        self._words: list[object] = []
        self._met: dict[int, tuple[int, object]] = {}  # The object is kept, so that its id stays.
        self._functions: list[FunctionType] = []
        self._handed_on: list[tuple[str, object]] = []
        self._loose: dict[tuple[Access, ...], None] = {}  # the reads from arguments and locals
        self._tried: set[tuple[int, tuple[Access, ...]]] = set()
        self._methods: dict[str, int] = {}
        self._names: set[str] = set()
        self._words.append(self._use("", root))
        self._follow()
        words = ", ".join(map(self._spelled, self._words))
        self.digest = hashlib.sha256(f"[{words}]".encode()).hexdigest()[:12]

    def _spelled(self, word: object) -> str:
        """Spell a word for the digest. Logs store that, so no name of our classes may count."""
        if type(word) is not Access:
            return ascii(word)
        stored = f"Step(name={word.name!a}, is_key={word.is_key})"
        return str(self._methods.get(word.name, stored))

    def _follow(self) -> None:
        closed = 0
        while len(self._words) < _MOST_WORDS:
            if self._functions:
                self._scan(self._functions.pop(0))
            elif not self._try_loose_reads():
                if closed == len(self._handed_on):
                    break
                self._close(*self._handed_on[closed])
                closed += 1
        else:
            raise OverflowError("the code reaches too much")
        if self._names & _READS_ANY_ATTRIBUTE:
            for name, _ in self._handed_on:
                self.data.setdefault(_joined(name, "*"), UNKNOWN)
        self.data.update(dict.fromkeys(sorted(self._names & _READS_ANYTHING), UNKNOWN))

    def _scan(self, function: FunctionType) -> None:
        code = function.__code__
        scopes: dict[str, Mapping[str, object]] = {
            reads.GLOBAL: {**vars(builtins), **function.__globals__},
            reads.CLOSURE: passive.closure_of(function),
            reads.IMPORT: sys.modules,
        }
        for word in reads.words_of(code):
            if isinstance(word, Read):
                self._names.update(step.name for step in word.steps if not step.is_key)
                self._words += word.steps
                if word.scope is None:
                    self._loose[word.steps] = None
                    continue
                value = scopes[word.scope].get(word.name, UNKNOWN)
                word = self._read(_joined("", word.name), value, word.steps)
            self._words.append(word)
        names = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(names, reversed(function.__defaults__ or ())))
        for name, value in {**defaults, **(function.__kwdefaults__ or {})}.items():
            self._words.append(self._use(name, value))

    def _try_loose_reads(self) -> bool:
        """Try each read from an argument or a local on each object, and say whether any was new."""
        count = len(self._tried)
        for number, (name, holder) in enumerate(list(self._handed_on)):
            for position, steps in enumerate(list(self._loose)):
                if (number, steps) not in self._tried:
                    self._tried.add((number, steps))
                    found = self._own.at(holder, steps[0]) and self._read(name, holder, steps)
                    if found:  # What is unknown, such as an optimizer's slots, may come later.
                        self._words.append((number, position, found))
        return len(self._tried) > count

    def _read(self, name: str, value: object, steps: Sequence[Access]) -> object:
        """Follow some steps from a value, and return what stands for their end in the digest."""
        value = plain_data.unproxied(value)
        is_library = is_a(value, ModuleType, type) and not self._own.is_own(value)
        if not steps or is_library or plain_data.is_simple(value):
            return self._use(name, value)
        step, members = steps[0], self._own.at(value, steps[0])
        if not members:
            if step.is_key and type(value) is dict:
                return "absent"
            is_served = definitions(value, step.name) or definitions(value, "__getattr__")
            if not (is_served or step.is_key or step.name.startswith("__")):
                self.data.setdefault(_joined(name, step.name), UNKNOWN)  # It may be set later.
            self._loose[tuple(steps)] = None
            return self._use(name, value)
        if step.is_key and entries_of(value) is None:  # Its `__getitem__` has a say.
            self._use(name, value)
        if not is_code(members[0]):
            inner = f"{name}[key]" if step.is_key else _joined(name, step.name)
            return self._read(inner, members[0], steps[1:])
        if not step.is_key:
            self._methods.setdefault(step.name, len(self._methods))
        if steps[1:]:  # They start from what a property returns.
            self._loose[tuple(steps[1:])] = None
        found = [self._use(name, member) for member in members]
        return found, not (step.is_key or is_a(value, ModuleType)) and self._hand_on(name, value)

    def _use(self, name: str, value: Any) -> object:
        """Note a value that the code uses as a whole, and return what stands for it."""
        value = plain_data.unproxied(value)
        if value is UNKNOWN or plain_data.is_simple(value):
            return self._note(name, value)
        if is_a(value, functools.partial):
            given = {**{f"args.{n}": one for n, one in enumerate(value.args)}, **value.keywords}
            arguments = [self._use(_joined(name, key), one) for key, one in given.items()]
            return self._use(name, value.func), arguments
        if is_a(value, MethodType):
            owner = value.__self__
            if not name and keras_frames.is_layer(owner):  # Its call is compared as ops.
                return self._hand_on(name, owner), self._use(name, value.__func__)
            name = name or ("self" if authors.derives_from_theirs(owner) else "")
            return self._use(name, owner), self._use(name, value.__func__)
        if is_a(value, BuiltinMethodType) and not is_a(value.__self__, ModuleType, type(None)):
            return self._use(name, value.__self__), value.__name__
        if is_a(value, staticmethod, classmethod, property):
            return self._use(name, value.fget if is_a(value, property) else value.__func__)
        if is_a(value, FunctionType) and self._own.is_own(value):
            if id(value) not in self._met:
                self._functions.append(value)
            return self._number(value)
        inner = plain_data.unwrapped(value)
        if inner is not value and not self._own.is_own(value) and self._own.is_own(inner):
            return type(value).__name__, self._use(name, plain_data.wrapped(value))
        if plain_data.is_named(value) and not self._own.is_own(value):
            if not authors.is_known_by_name(value):
                self.data.setdefault(name or plain_data.name_of(value), UNKNOWN)
            self._names.add(plain_data.name_of(value))
            return authors.package_of(value), plain_data.name_of(value)
        return self._use_object(name, value)

    def _use_object(self, name: str, value: object) -> object:
        items = items_of(value) if entries_of(value) is None else None
        if items is not None and id(value) not in self._met:
            self._number(value)
            if len(items) > plain_data.MOST_ITEMS:
                return self._note(name, UNKNOWN)
            return [self._use(_joined(name, str(number)), one) for number, one in enumerate(items)]
        if is_a(value, enum.Enum):
            self._note(name, attribute(value, "_name_"))
            self._use(_joined(name, "value"), attribute(value, "_value_"))
        elif name and authors.derives_from_theirs(value) and id(value) not in self._met:
            self._note(name, value)
            if keras_frames.is_layer(value):
                unseen = "weights and wiring" if definitions(value, "layers") else "weights"
                self.data[_joined(name, unseen)] = UNKNOWN
        number = self._hand_on(name, value)
        methods = self._own.called_by_others(value)
        return number, [(key, self._use(name, method)) for key, method in methods]

    def _close(self, name: str, holder: object) -> None:
        """Account for what else the code may take from an object that it hands on."""
        entries = entries_of(holder)
        if entries is not None:
            named = {steps[0].name for steps in self._loose if self._own.at(holder, steps[0])}
            if named.isdisjoint(entries):  # Then the keys are computed, or it is used whole.
                self._note(name, frozenset(entries))
                ordered = [entries[key] for key in sorted(entries, key=plain_data.spelled)]
                self._words.append(self._use(f"{name}[keys]", ordered))
            elif not named.issuperset(entries):
                self.data[f"{name}[other keys]"] = UNKNOWN
        elif not is_a(holder, type, ModuleType, enum.Enum, list, tuple):
            if self._own.may_hide_state(holder):
                self.data[_joined(name, "*")] = UNKNOWN

    def _hand_on(self, name: str, value: object) -> int:
        if id(value) not in self._met:
            self._handed_on.append((name, value))
        return self._number(value)

    def _number(self, value: object) -> int:
        return self._met.setdefault(id(value), (len(self._met), value))[0]

    def _note(self, name: str, value: object) -> str | None:
        key, count = name or "*", 1
        while self._noted.setdefault(key, value) is not value:
            count += 1
            key = f"{name} {count}"
        self.data[key] = plain_data.simplified(value)
        return None if self.data[key] is UNKNOWN else key


def _joined(name: str, part: str) -> str:
    return f"{name}.{part.lstrip('_')}".lstrip(".")
