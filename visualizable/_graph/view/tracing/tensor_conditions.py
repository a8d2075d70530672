"""Whether a function branches on a tensor's value, read before it runs.

Only AutoGraph can build such a branch, and it cannot take over a call that has begun.
"""

from __future__ import annotations

import ast
import functools
import inspect
from types import CodeType, FunctionType, MethodType
from typing import Container, Sequence

import tensorflow.compat.v1 as tf

from visualizable._source.assignments import singles
from visualizable._source.passive import closure_of
from visualizable._source.places import peek
from visualizable._source.source_text import text_that_ran
from visualizable._source.syntax import FUNCTIONS
from visualizable._tensorflow.live.authors import is_their_module

# These take a name as op functions do, but their result may be a list or an object.
_NO_TENSOR = {"split", "unstack", "gradients", "dynamic_partition", "cond", "case", "while_loop"}
_NO_TENSOR |= {"map_fn", "scan", "py_func", "tuple", "identity_n", "shape_n", "group"}
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_DEEPEST = 30


def branches_on_tensor(function: object, args: Sequence[object], kwargs: dict[str, object]) -> bool:
    """Say whether a function surely does, given arguments in which each tensor is a spec."""
    calls = _Calls()
    keywords = [name for name, value in kwargs.items() if isinstance(value, tf.TensorSpec)]
    calls.read(function, [isinstance(value, tf.TensorSpec) for value in args], keywords)
    return calls.branches


class _Calls:
    """Reads each of the user's functions once for each choice of tensor arguments."""

    def __init__(self) -> None:
        self.branches = False
        self._results: dict[tuple[object, frozenset[str]], bool] = {}
        self._depth = 0

    def read(self, callee: object, args: Sequence[bool], keywords: Container[str]) -> bool:
        """Read one call, and say whether its result is known to be a tensor."""
        if isinstance(callee, functools.partial):
            return self.read(callee.func, [*(False for _ in callee.args), *args], keywords)
        owner = callee.__self__ if inspect.ismethod(callee) else None
        if not (inspect.isroutine(callee) or inspect.isclass(callee)):
            owner, callee = callee, inspect.getattr_static(type(callee), "__call__", None)
        function = callee.__func__ if inspect.ismethod(callee) else callee
        if not inspect.isfunction(function) or self._depth > _DEEPEST:
            return False
        module, function = function.__module__ or "", inspect.unwrap(function)
        code = getattr(function, "__code__", None)
        if code is None:
            return False
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        if module.startswith("tensorflow") and is_their_module(module):
            return ".ops." in module and "name" in names and code.co_name not in _NO_TENSOR
        given = zip(names[owner is not None : code.co_argcount], args)
        tensors = {name for name, is_tensor in given if is_tensor}
        tensors |= {name for name in names if name in keywords}
        if self._depth and not tensors:
            return False
        key = (function, frozenset(tensors))
        if key not in self._results:
            self._results[key] = False  # A function may call itself.
            body = _BodyReader(self, function, owner, tensors)
            self._depth += 1
            self._results[key] = body.read(_definition(code))
            self._depth -= 1
        return self._results[key]


class _BodyReader:
    """The variables that hold tensors, followed through one function's statements."""

    def __init__(
        self, calls: _Calls, function: FunctionType, owner: object, tensors: set[str]
    ) -> None:
        code = function.__code__
        self._calls, self._tensors, self._globals = calls, tensors, function.__globals__
        self._locals: dict[str, object] = dict.fromkeys(code.co_varnames + code.co_cellvars)
        self._locals.update(closure_of(function))
        self._locals.update(dict.fromkeys(code.co_varnames[: owner is not None], owner))
        self._returns: list[bool] = []

    def read(self, definition: ast.FunctionDef | ast.Lambda | None) -> bool:
        """Read a function's body, and say whether all that it returns are tensors."""
        if isinstance(definition, ast.Lambda):
            return self._is_tensor(definition.body)
        for statement in definition.body if definition else ():
            self._is_tensor(statement)
        return bool(self._returns) and all(self._returns)

    def _is_tensor(self, node: ast.AST) -> bool:
        """Read a statement or an expression, and say whether its value is known to be a tensor."""
        if isinstance(node, (*FUNCTIONS, ast.Lambda, ast.ClassDef)):
            return False
        if isinstance(node, ast.Name):
            return node.id in self._tensors
        if isinstance(node, ast.Call):
            self._is_tensor(node.func)
            args = [self._is_tensor(argument) for argument in node.args]
            keywords = [word.arg or "**" for word in node.keywords if self._is_tensor(word.value)]
            is_spread = any(isinstance(argument, ast.Starred) for argument in node.args)
            return self._calls.read(self._callee(node.func), [] if is_spread else args, keywords)
        if isinstance(node, (ast.For, ast.comprehension)):
            self._assign(node.target, False)
        parts = {part: self._is_tensor(part) for part in ast.iter_child_nodes(node)}
        if any(parts[condition] for condition in _conditions(node)):
            self._calls.branches = True
        if isinstance(node, ast.Assign):
            for target in node.targets:
                self._assign(target, parts[node.value] and isinstance(target, ast.Name))
        elif isinstance(node, ast.AugAssign):
            self._assign(node.target, any(parts.values()))
        elif isinstance(node, ast.Return):
            self._returns.append(any(parts.values()))
        elif isinstance(node, ast.Compare):
            return any(parts.values()) and all(isinstance(sign, _ORDERINGS) for sign in node.ops)
        elif isinstance(node, ast.Subscript):
            return parts[node.value]
        return isinstance(node, (ast.BinOp, ast.UnaryOp)) and any(parts.values())

    def _assign(self, target: ast.AST, is_tensor: bool) -> None:
        names = {single.id for single in singles(target) if isinstance(single, ast.Name)}
        self._tensors = self._tensors | names if is_tensor else self._tensors - names

    def _callee(self, node: ast.AST) -> object:
        """Return what a name or attribute calls, or None. This runs none of the user's code."""
        if not isinstance(node, ast.Attribute):
            return peek(node, self._locals, self._globals) if isinstance(node, ast.Name) else None
        owner = self._callee(node.value)
        found = inspect.getattr_static(owner, node.attr, None)
        is_method = found is inspect.getattr_static(type(owner), node.attr, None)
        is_bound = is_method and owner is not None and inspect.isfunction(found)
        return MethodType(found, owner) if is_bound else found


def _conditions(node: ast.AST) -> Sequence[ast.AST]:
    """List the parts of a node that Python takes the truth of."""
    if isinstance(node, (ast.If, ast.While, ast.IfExp)):
        return [node.test]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return [node.operand]
    return node.values[:-1] if isinstance(node, ast.BoolOp) else []


def _definition(code: CodeType) -> ast.FunctionDef | ast.Lambda | None:
    """Return the one `def` or `lambda` that some code was compiled from, or else None."""
    source = text_that_ran(code)
    if source is None or source.tree is None:
        return None
    found = [
        node
        for node in ast.walk(source.tree)
        if isinstance(node, (ast.FunctionDef, ast.Lambda))
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        == code.co_firstlineno
    ]
    return found[0] if len(found) == 1 else None
