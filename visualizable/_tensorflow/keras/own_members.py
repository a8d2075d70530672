"""The members of an object that belong to the user's code, read without running any of it."""

from __future__ import annotations

import argparse
from types import SimpleNamespace
from typing import Any, Iterator

from visualizable._source.compiled.reads import Access
from visualizable._source.passive import definitions, entries_of, is_a
from visualizable._tensorflow.live import authors

from . import plain_data

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
# Python or Keras calls these, but not to compute anything.
_IDLE = frozenset(
    "__repr__ __str__ __eq__ __hash__ __lt__ __le__ __gt__ __ge__ __setattr__ __delattr__ "
    "__getstate__ __setstate__ __getnewargs__ __replace__ __annotate_func__ "
    "__dict__ __weakref__ get_config from_config compute_output_shape".split()
)
_KEPT_BY_KERAS = ("name", "built")


class OwnMembers:
    """Tells the user's part of the objects that some root, such as a loss, can reach."""

    def __init__(self, root: object) -> None:
        self._package = authors.package_of(plain_data.unwrapped(root))

    def is_own(self, thing: object) -> bool:
        """Code counts as the user's also if it is installed, in the same package as the root."""
        is_beside = authors.package_of(thing) == self._package
        return authors.is_users(thing) or (is_beside and not authors.is_known_by_name(thing))

    def at(self, holder: object, step: Access) -> list[object]:
        """List what a step leads to: a value, or a method and those that it overrides."""
        entries = entries_of(holder) or {}
        if step.name in entries and (step.is_key or type(holder) is not dict):
            return [entries[step.name]]
        if step.name in _KEPT_BY_KERAS and authors.derives_from_theirs(holder):
            return []
        found = definitions(holder, step.name)
        members = [member for base, member in found if base is None or self.is_own(base)]
        return members if members and is_code(members[0]) else members[:1]

    def called_by_others(self, value: Any) -> Iterator[tuple[str, object]]:
        """Yield the user's methods that Python or a library calls, so that no read names them."""
        bases = (value if is_a(value, type) else type(value)).__mro__
        inherited = {key for base in bases if not self.is_own(base) for key in vars(base)}
        idle = _IDLE if is_a(value, type) else _IDLE.union(_CONSTRUCTORS)
        for base in filter(self.is_own, bases):
            for key, method in sorted(vars(base).items()):
                if is_code(method) and key not in idle and (key[:2] == "__" or key in inherited):
                    yield key, method

    def may_hide_state(self, holder: object) -> bool:
        """Say whether an object is of a library's class whose methods may read anything of it."""
        bases = [base for base in type(holder).__mro__[:-1] if not self.is_own(base)]
        is_open = all(authors.package_of(base) in ("abc", "typing") for base in bases)
        is_namespace = is_a(holder, argparse.Namespace, SimpleNamespace)
        return not (is_open or is_namespace or authors.derives_from_theirs(holder))


def is_code(member: object) -> bool:
    """Say whether something is a function, a property or the like, which may take its holder."""
    return any("__get__" in vars(base) for base in type(member).__mro__)
