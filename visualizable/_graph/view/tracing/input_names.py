"""Names for the tensors in an example argument, after the keys that lead to them."""

from __future__ import annotations

import re
from typing import Callable, Iterable, Mapping

from visualizable._tensorflow.private import nest

_ILLEGAL = re.compile(r"[^A-Za-z0-9_]+")


def map_named(
    convert: Callable[[str, object], object],
    parameter: str,
    argument: object,
    shared_keys: set[object],
) -> object:
    """Apply `convert` to the name and the value of each leaf of an argument.

    `{"image": {"left": x}}` gives `image_left`. The parameter's name comes first where the key
    cannot stand alone, or is among the `shared_keys`. A leaf under no key gets only that name.
    """

    def named(path: tuple[object, ...], value: object) -> object:
        if not isinstance(argument, Mapping) and all(isinstance(step, int) for step in path):
            return convert(parameter, value)
        keys = _ILLEGAL.sub("_", "_".join(map(str, path))).strip("_")
        stands_alone = keys[:1].isalpha() and path[0] not in shared_keys
        return convert(keys if stands_alone else f"{parameter}_{keys}".rstrip("_"), value)

    return nest.map_structure_with_tuple_paths(named, argument)


def shared_keys(arguments: Iterable[object]) -> set[object]:
    """Return the keys that more than one of the arguments has."""
    keys = [key for argument in arguments if isinstance(argument, Mapping) for key in argument]
    return {key for key in keys if keys.count(key) > 1}
