"""Whether a statement acts on a `.name` that it reads, or only prints it or hands it back.

The name's value is followed outwards through the expression around it, and through local variables.
Whatever is not known to be harmless counts as acting on it.
"""

from __future__ import annotations

import ast
import re
from typing import Mapping

from visualizable._source.display.one_line import node_on_one_line

from .syntax import FUNCTIONS, ancestors, last_name, own_expressions, parent_of, string_value

_PRINTS = re.compile(
    r"(\w+\.)?p?print|.*std(out|err)\.write|"
    r".*log.*\.(log|debug|info|warn|warning|error|critical|fatal|exception)",
    re.IGNORECASE,
)
# These are methods of sessions, graphs and checkpoint readers, which take old and new names alike.
_LOOKS_UP = re.compile(
    r"run|eval|make_callable|partial_run\w*|prune|get_\w+_by_name|as_graph_element|(has|get)_tensor"
)
# These packages take old and new names alike. Keras and Sonnet do not, and make keys of them.
_TAKE_OLD_NAMES = {"tensorflow", "tensorflow_core", "tensorflow_estimator", "tf_slim"}
# A name that is handed to one of these becomes a checkpoint key.
_MAKES_KEYS = {"Variable", "get_variable", "variable_scope", "make_template", "add_weight"}
_KEEPS_WHOLE = {"str", "repr", "list", "tuple", "set", "dict", "zip", "format", "join"}
_ONLY_COMPUTES = {*_KEEPS_WHOLE, *dir(str), "len", "sorted", "sum", "max", "min", "sub", "subn"}
_CONTAINERS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Starred, ast.keyword)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_FORMATTING = (ast.JoinedStr, ast.FormattedValue, ast.BinOp)
_SCOPES = (*FUNCTIONS, ast.ClassDef, ast.Module)
_MOST_VARIABLES = 3  # A value is followed through this many assignments.


def acts_on_name(statement: ast.AST, global_: Mapping[str, object]) -> bool:
    """Tell whether a statement that has read a name may do something else if the name is another.

    Args:
        statement: The statement, whose nodes are linked to their parents.
        global_: The variables of its module, which tell whose function it calls.
    """
    nodes = own_expressions(statement)
    reads = [node for node in nodes if isinstance(node, ast.Attribute) and node.attr == "name"]
    return not reads or not all(_is_harmless(read, global_, True, 0) for read in reads)


def _is_harmless(value: ast.AST, global_: Mapping[str, object], is_whole: bool, depth: int) -> bool:
    """Follow a value to its use. `is_whole` says that no name in it was taken apart or tested."""
    for node in ancestors(value):
        if isinstance(node, ast.stmt):
            return _ends_harmlessly(node, value, global_, is_whole, depth)
        if isinstance(node, ast.Call) and value is not node.func:
            callee = last_name(node.func)
            if _PRINTS.fullmatch(node_on_one_line(node.func)):
                return True
            if _is_tensorflows(node, global_):
                return is_whole and callee not in _MAKES_KEYS
            if callee not in _ONLY_COMPUTES and not isinstance(parent_of(node), ast.Raise):
                return False
            is_whole &= callee in _KEEPS_WHOLE
        elif isinstance(node, ast.Lambda):
            return False
        elif not isinstance(node, (*_CONTAINERS, *_COMPREHENSIONS, *_FORMATTING)):
            is_whole &= _only_drops_port(node, value)
        value = node
    return False


def _ends_harmlessly(
    statement: ast.stmt, value: ast.AST, global_: Mapping[str, object], is_whole: bool, depth: int
) -> bool:
    """Tell whether a statement makes an error's message of a value, or keeps it for such uses."""
    if isinstance(statement, ast.Raise) or value is getattr(statement, "msg", None):
        return True
    target, *others = statement.targets if isinstance(statement, ast.Assign) else [statement]
    if others or not isinstance(target, ast.Name) or depth == _MOST_VARIABLES:
        return False
    scope = next(node for node in ancestors(statement) if isinstance(node, _SCOPES))
    is_private = isinstance(scope, FUNCTIONS) or global_.get("__name__") == "__main__"
    names = (node for node in ast.walk(scope) if isinstance(node, ast.Name))
    uses = [node for node in names if node.id == target.id and isinstance(node.ctx, ast.Load)]
    is_followed = is_private and bool(uses) and not isinstance(scope, ast.ClassDef)
    return is_followed and all(_is_harmless(use, global_, is_whole, depth + 1) for use in uses)


def _is_tensorflows(call: ast.Call, global_: Mapping[str, object]) -> bool:
    root: ast.AST = call.func
    while isinstance(root, (ast.Attribute, ast.Call)):
        root = root.value if isinstance(root, ast.Attribute) else root.func
    name = last_name(root)
    found = global_.get(name)
    if issubclass(type(found), type(ast)):
        package = str(vars(found).get("__name__")).partition(".")[0]
        return package in _TAKE_OLD_NAMES
    is_method = isinstance(call.func, ast.Attribute)
    return name == "tf" or (is_method and bool(_LOOKS_UP.fullmatch(last_name(call.func))))


def _only_drops_port(node: ast.AST, inner: ast.AST) -> bool:
    """Tell whether a node is a part of `name[:-2]`, `.split(":")[0]` or `.replace(":", "_")`.

    No decorator changes a port, and a summary's tag may not have one.
    """
    call = parent_of(node) if isinstance(node, ast.Attribute) else node
    if isinstance(call, ast.Call):
        return bool(call.args) and (string_value(call.args[0]) or "").startswith(":")
    if not (isinstance(node, ast.Subscript) and inner is node.value):
        return False
    if isinstance(node.slice, ast.Slice):
        return node.slice.lower is None and isinstance(node.slice.upper, ast.UnaryOp)
    return isinstance(inner, ast.Call)
