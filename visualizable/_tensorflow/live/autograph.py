"""The generated copy that AutoGraph runs of a function, read as the original."""

from __future__ import annotations

import ast
import functools
import inspect
from types import CodeType, FrameType
from typing import Any, Callable, ContextManager, Mapping, Sequence, Tuple, cast

import executing

from visualizable._base import patches
from visualizable._source.cache import CodeTable, nested_code
from visualizable._source.source_text import text_that_ran
from visualizable._source.syntax import dotted_name, parent_of, string_value
from visualizable._tensorflow import private

from .dialect import TensorFlowDialect

SourceMap = Mapping[Tuple[str, int], Any]  # AutoGraph's, by generated file and line
CONVERTED_CALL: CodeType = inspect.unwrap(private.converted_call).__code__
CALL_UNCONVERTED: CodeType = private.call_unconverted.__code__
# A method of a `tf.function` is reached through one more frame.
UNCONVERTED_CALLERS = (CALL_UNCONVERTED, private.MethodTarget.call.__code__)
RETURNED = "retval_"  # Every generated `return` assigns this variable.
_CONTROL_FLOW = {"ag__.if_exp", "ag__.if_stmt", "ag__.for_stmt", "ag__.while_stmt"}


def converting(function: Callable[..., object], caller: FrameType) -> Callable[..., object]:
    """Return `function` as AutoGraph would have called it, had `caller` not met its wrapper."""
    if caller.f_code is not CALL_UNCONVERTED and caller.f_back is not None:
        caller = caller.f_back
    if caller.f_code is not CALL_UNCONVERTED:
        return function
    options = caller.f_locals["options"]
    return lambda *args, **kwargs: private.converted_call(
        function, args=args, kwargs=kwargs, options=options
    )


def keras_unconverted() -> ContextManager[None]:
    """Keep AutoGraph from rewriting Keras, as 1.15 does standalone Keras and 2.15 does tf-keras."""
    return _KERAS_RULES.applied(None)


@patches.declare(
    "AutoGraph's rules of conversion, so that it leaves Keras as it is",
    "They last while a view traces a callable.",
)
def _KERAS_RULES(edits: patches.Edits[None]) -> None:
    config = private.autograph_config
    edits.extend(config, "CONVERSION_RULES", [*map(config.DoNotConvert, ("keras", "tf_keras"))])


def past_conversion(frame: FrameType) -> FrameType:
    """Return the frame that made a call, given one that only carries it through AutoGraph."""
    while (frame.f_code is CALL_UNCONVERTED or frame.f_code is CONVERTED_CALL) and frame.f_back:
        frame = frame.f_back
    return frame


class Conversion(TensorFlowDialect):
    """The dialect of one function as AutoGraph rewrote it."""

    def __init__(self, original: CodeType, source_map: SourceMap) -> None:
        family = [original, *nested_code(original)]
        self.functions = {code.co_name for code in family[1:]}
        self.file = original.co_filename
        self._inner = family[1:]
        self.source_map = source_map
        self._text = text_that_ran(original)
        self._variables = {
            name
            for code in family
            for name in code.co_varnames + code.co_cellvars + code.co_freevars + code.co_names
        }

    def origin(self, file: str, line: int) -> tuple[str, int, str] | None:
        """Return the user's file, line and function for a generated line or the last before it."""
        for earlier in range(line, 0, -1):
            found = self.source_map.get((file, earlier))
            if found is not None:
                return found.loc.filename, found.loc.lineno, found.function_name or "<lambda>"
        return None

    def inner_function(self, generated: CodeType) -> CodeType | None:
        """Return the user's closure that some code was generated from, if only one fits."""

        def head(code: CodeType) -> tuple[str, ...]:
            return (code.co_name, *code.co_varnames[: code.co_argcount])

        fitting = [code for code in self._inner if head(code) == head(generated)]
        if len(fitting) > 1:
            origin = self.origin(generated.co_filename, generated.co_firstlineno + 1)
            fitting = [code for code in fitting if origin and code.co_firstlineno == origin[1]]
        is_own_lambda = generated.co_name == "<lambda>" and not generated.co_argcount
        return fitting[0] if len(fitting) == 1 and not is_own_lambda else None

    def original_text(self) -> executing.Source | None:
        return self._text

    def is_users(self, name: str) -> bool:
        return name in self._variables

    def plain(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Call) and dotted_name(node.func) == "ag__.ld":
            return self.plain(node.args[0])
        if isinstance(node, ast.Attribute):
            return ast.Attribute(cast(ast.expr, self.plain(node.value)), node.attr, node.ctx)
        return node

    def is_made_up(self, node: ast.AST) -> bool:
        parent = parent_of(node)
        # TensorFlow 1.15 writes keywords as `dict({}, **{"name": ...})`.
        if isinstance(parent, ast.keyword):
            return self.is_made_up(parent_of(parent) or parent)
        return isinstance(parent, ast.Call) and dotted_name(parent.func) == "ag__.converted_call"

    def branches(self, node: ast.AST) -> Sequence[ast.AST] | None:
        helper = dotted_name(node.func) if isinstance(node, ast.Call) else ""
        if isinstance(node, ast.Call) and helper in _CONTROL_FLOW:
            return [arm.body for arm in node.args[1:3] if isinstance(arm, ast.Lambda)]
        return [] if helper == "ag__.ld" else super().branches(node)

    def call(self, node: ast.AST) -> ast.Call | None:
        if not isinstance(node, ast.Call) or dotted_name(node.func) != "ag__.converted_call":
            return None
        function, *rest = node.args
        if isinstance(rest[0], ast.Attribute):  # TensorFlow 1.15 passes its options first.
            del rest[0]
        positional = list(rest[0].elts) if isinstance(rest[0], ast.Tuple) else rest[:1]
        return ast.Call(cast(ast.expr, self.plain(function)), positional, _keywords(rest[1]))


def _keywords(node: ast.expr) -> list[ast.keyword]:
    if isinstance(node, ast.Dict):
        return list(map(ast.keyword, map(string_value, node.keys), node.values))
    found = []
    for keyword in node.keywords if isinstance(node, ast.Call) else ():
        is_spread = keyword.arg is None and isinstance(keyword.value, ast.Dict)
        found += _keywords(keyword.value) if is_spread else [keyword]
    return found


_conversions: CodeTable[Conversion] = CodeTable()
_originals: CodeTable[CodeType] = CodeTable()
conversion_of = _conversions.get
_AS_WRITTEN = TensorFlowDialect()


def dialect_of(frame: FrameType) -> TensorFlowDialect:
    """Return the dialect in which a frame's source is read."""
    return conversion_of(frame.f_code) or _AS_WRITTEN


def original_code(frame: FrameType) -> CodeType:
    """Return the code that the user wrote, for a frame that `converted_call` started."""
    code = frame.f_code
    if id(code) not in _originals.by_id:
        assert frame.f_back is not None
        local = frame.f_back.f_locals
        converted = local.get("converted_f")
        if getattr(converted, "__code__", None) is not code:
            return code  # This is one of AutoGraph's own helpers.
        original = _originals.put(code, local["target_entity"].__code__)
        _note_conversion(code, Conversion(original, converted.ag_source_map))  # type: ignore[union-attr]
    return _originals.get(code) or code


def written_code(code: CodeType) -> CodeType:
    """Return the function that `code` was generated from, however it was called, or else `code`.

    What `tf.autograph.to_graph` makes, and the functions inside it, run without `converted_call`.
    """
    if "ag__" not in code.co_freevars:
        return code
    if conversion_of(code) is None:
        found = _generated_from(code.co_filename)
        if found is not None:
            original, conversion = found[0], Conversion(*found)
            _note_conversion(code, conversion)
            if code.co_name == "tf__" + original.co_name:
                _originals.put(code, original)
    return _originals.get(code) or code


def is_block(code: CodeType) -> bool:
    """Tell whether `code` is a branch or loop body that AutoGraph made a function of."""
    conversion = conversion_of(code)
    return conversion is not None and code.co_name not in conversion.functions


def written_line(line: tuple[str, int, str]) -> tuple[str, int, str]:
    """Return the user's file, line and function for a line of a traceback, generated or not."""
    conversion = _conversion_in(line[0])
    return (conversion and conversion.origin(*line[:2])) or line


def _note_conversion(code: CodeType, conversion: Conversion) -> None:
    for generated in (code, *nested_code(code)):
        _conversions.put(generated, conversion)


@functools.lru_cache(maxsize=1024)
def _conversion_in(file: str) -> Conversion | None:
    found = _generated_from(file)
    return Conversion(*found) if found else None


def _generated_from(file: str) -> tuple[CodeType, SourceMap] | None:
    """Return the code and the source map of a generated file, from AutoGraph's own cache."""
    for original, by_options in list(private.conversions._cache.items()):
        for generated in list(by_options.values()):
            first = next(iter(generated.source_map), None)
            if first and first.filename == file and isinstance(original, CodeType):
                return original, generated.source_map
    return None
