"""What a view and its boxes are called in a table or on a page."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import PurePath
from typing import Iterable, Iterator

from visualizable._graph.analysis.costs.formulas import is_product
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._graph.analysis.roles import Roles
from visualizable._graph.analysis.variable_kinds import PARAM
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import Box, Facts, Frame
from visualizable._naming.core.spelling import stem
from visualizable._source.display.notebook_cells import is_cell_name

from .layers import Layer
from .scope_tree import Part, ScopeTree

# These say what kind of thing was viewed, and not which.
_KERAS_MODELS = ("Functional", "Sequential", "Model")
_GENERIC = frozenset({*_KERAS_MODELS, "_UserObject", "AutoTrackable", "model_fn"})
# A name that is made only of these words says how a model is run, and not what it is.
_DRIVING_WORDS = frozenset(
    "main run wrapper wrapped inner call fn func function step loop epoch one multi single on "
    "data batch iterator train training test eval evaluate validate validation val predict fit "
    "distributed replica experiment init compute loss grad grads gradients".split()
)
# With these too, a method's name says less than its class's, as `_init_graph` does.
_BUILDING_WORDS = _DRIVING_WORDS.union(
    "build create make construct define setup initialize graph model network net ops".split()
)
# Not even a traced function gives its name if that is one of these. The last are Keras's own.
_NEVER = re.compile(
    r"<.*|_*(main|run|wrapper|wrapped)_*|.*step_on_.*|(train|test|predict)_function"
)
_WORD = re.compile(r"[^\W_\d]+")
_ANY_MODEL = re.compile(r"(..?|self|model|net|network)[_\d]*")
_ANY_SCRIPT = ("main", "__main__", "__init__", "run")
_ANY_FOLDER = ("src", "scripts", "bin", "tmp")
_CALLING = ("__call__", "call")


def title(contents: Contents, tree: ScopeTree, roles: Roles) -> str:
    """Return the name of the model, or else of its class, its function, its script or its file."""
    facts, call = contents.facts, tree.root.box
    holders = _without_frameworks(facts, list(_holders(tree)))
    holders = [part for part, outer in zip(holders, [None, *holders]) if not _builds(part, outer)]
    called = _without_calling(call.type) if call else None
    training = [part for part in holders if not roles.gradients.isdisjoint(_ops(part))]
    forward = [part for part in holders if part not in training]
    modules = [part for part in forward if _is_model(facts, part)]
    functions = [part for part in forward if part.box and part.box.kind == "call"]
    if roles.trains:
        functions = [part for part in functions if _applies_all(part, tree, roles)]
    # A function that takes and returns no tensor runs a model, rather than being one.
    functions.sort(key=lambda part: not (part.box and (part.box.inputs or part.box.outputs)))
    parts = [*modules, *functions, *reversed(training)]
    in_code = [_telling(_names_of(facts, part)) for part in parts]
    # What was traced is what the user asked about, unless it is a step that trains a model.
    in_code.insert(len(modules) if roles.gradients else 0, _telling([called]))
    file = _file_name(contents.path) if contents.path else None
    last = [_plain_name(facts, part) for part in modules]
    # A log has its stacks, and a folder's name such as `graph` that says less than they do.
    if facts.frames and not contents.traced:
        names = [*in_code, *_scripts(facts), *last, _telling([file])]
    else:
        names = [_telling([called]), file, *in_code] if file else in_code
        is_name = called and called not in _GENERIC and not _NEVER.fullmatch(called)
        names += [called if is_name else None, *_scripts(facts), *last]
    unnamed = called if called in _GENERIC else "Graph"
    return facts.name or next(filter(None, names), unnamed)


def _holders(tree: ScopeTree) -> Iterator[Part]:
    """Yield the calls and modules that hold or use all the parameters, outermost first.

    Without parameters, they are those that hold most of the ops.
    """
    params = [placed for placed in tree.variables if placed.kind == PARAM]
    users = {placed.first_user for placed in params}
    total = sum(1 for _ in _ops(tree.root))

    def holds_all(part: Part) -> bool:
        if not params:
            return 2 * sum(1 for _ in _ops(part)) > total or part is only_call
        return part.params == tree.root.params or users.issubset(_ops(part))

    calls = [part for part in tree.root.members if part.is_call]
    only_call = calls[0] if len(calls) == 1 else None
    inner = [tree.root]
    while len(inner) == 1:
        inner = [part for part in inner[0].members if part.members and holds_all(part)]
        # The variables may lie in one call, such as `__init__`, and be used in another.
        inner = [part for part in inner if users.issubset(_ops(part))] or inner
        if len(inner) == 1 and inner[0].is_call:
            yield inner[0]


def _applies_all(call: Part, tree: ScopeTree, roles: Roles) -> bool:
    """Say whether only calls of one function apply the weights, unlike a GAN's two losses."""
    function = call.box and call.box.type
    alike = (part for part in tree.root.walk() if part.box and part.box.type == function)
    inside = {op for part in alike for op in _ops(part)}
    params = (placed.op for placed in tree.variables if placed.op and placed.kind == PARAM)
    users = (user for op in params for user in flow.readers(op) if user in roles.forward)
    return all(user in inside for user in users if is_product(user.type))


def _without_frameworks(facts: Facts, holders: list[Part]) -> list[Part]:
    """Leave out the calls in other files by which a script comes back to a model of its own."""

    def is_in_script(part: Part) -> bool:
        depth = len(facts.stack(part.box and part.box.stack))
        stacks = (facts.stack(op.node.stack) for op in _ops(part))
        stack = next((stack for stack in stacks if len(stack) > depth), None)
        return stack is not None and stack[depth].file == stack[0].file

    own = list(filter(is_in_script, holders))
    return own + holders[holders.index(own[-1]) + 1 :] if own else holders


def _builds(part: Part, outer: Part | None) -> bool:
    """Tell whether a call in a module is named only for building it."""
    if part.box is None or outer is None or outer.box is None:
        return False
    is_method = (outer.box.kind, part.box.kind) == ("module", "call")
    return is_method and _BUILDING_WORDS.issuperset(_WORD.findall(part.box.type))


def _ops(part: Part) -> Iterator[Op]:
    return (inner.op for inner in part.walk() if inner.op)


def _is_model(facts: Facts, part: Part) -> bool:
    """Tell a module that has layers or the user's code in it from a library's single layer."""
    if part.box is None or part.box.kind != "module":
        return False
    depth = len(facts.stack(part.box.stack))
    has_code = any(len(facts.stack(op.node.stack)) > depth for op in _ops(part))
    return has_code or any(inner.is_call for inner in part.members)


def _names_of(facts: Facts, part: Part) -> Iterator[str | None]:
    """Yield a model's given name, its class, the function that wired it, and its variable."""
    assert part.box is not None
    name = part.path.rpartition("/")[2]
    automatic = {kind.lower() for kind in (*_KERAS_MODELS, part.box.type)}
    is_chosen = part.box.kind == "module" and stem(name).replace("_", "").lower() not in automatic
    is_chosen &= name not in facts.from_run  # That is the program's data, which a page may hide.
    if is_chosen:
        # A name of the view's own, such as a Python variable's, is in no scope of the live graph.
        scopes = {stem(scope) for op in _ops(part) for scope in op.node.original.split("/")[:-1]}
        if {name, stem(name)} & scopes:
            yield name
    yield part.box.type
    if part.box.type in _KERAS_MODELS:
        yield _builder(facts, part)
        if is_chosen and not _ANY_MODEL.fullmatch(name):
            yield name


def _builder(facts: Facts, model: Part) -> str | None:
    """Name the innermost function in which all of a Keras model's layers were wired."""
    layers = (part.box for part in model.walk() if part.is_call and part is not model)
    stacks = [facts.stack(box.stack) for box in layers if box and box.stack is not None]
    running = {(frame.file, frame.function) for frame in facts.stack(model.box and model.box.stack)}
    shared: list[Frame] = []
    for frames in zip(*stacks):
        if len({(frame.file, frame.function) for frame in frames}) > 1:
            break
        shared.append(frames[0])
    own = [frame for frame in shared if (frame.file, frame.function) not in running]
    return _telling(_without_calling(facts.qualified_name(frame)) for frame in reversed(own))


def _telling(names: Iterable[str | None]) -> str | None:
    """Return the first name that says something of a model. For a method, that may be its class."""
    for name in filter(None, names):
        owner, _, last = name.rpartition(".")
        for candidate, words in ((name, last), (owner, owner)):
            is_driving = _DRIVING_WORDS.issuperset(_WORD.findall(words))
            if not (is_driving or words in _GENERIC or words.startswith("<")):
                return candidate
    return None


def _plain_name(facts: Facts, model: Part) -> str | None:
    """Return a Keras model's variable, even one such as `model`, or else a module's class."""
    name, kind = model.path.rpartition("/")[2], model.box.type if model.box else None
    is_variable = name == "model" or stem(name).title() not in _KERAS_MODELS
    return name if kind in _KERAS_MODELS and is_variable and name not in facts.from_run else kind


def _without_calling(name: str) -> str:
    owner, _, method = name.rpartition(".")
    return owner if owner and method in _CALLING else name


def _file_name(path: str) -> str:
    """Every SavedModel's file has one name, so its folder's is taken."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.basename(folder) if name.startswith("saved_model.pb") else name


def _scripts(facts: Facts) -> Iterator[str]:
    """Name the file in which most ops' stacks begin, then that in which they end, then its folder.

    A file such as `main.py` is passed over, and a notebook has none.
    """
    first: Counter[str] = Counter()
    last: Counter[str] = Counter()
    for row, ops in Counter(node.stack for node in facts.all_nodes).items():
        for frame in facts.stack(row)[:1]:
            first[frame.file] += ops
            last[facts.stack(row)[-1].file] += ops
    usual = [file for files in (first, last) for file, _ in files.most_common(1)]
    if any(is_cell_name(frame.file) for frame in facts.frames):
        return
    scripts = [file for file in usual if not file.startswith("<")]
    for name in map(os.path.basename, scripts):
        if os.path.splitext(name)[0] not in _ANY_SCRIPT:
            yield name
    for script in scripts[:1]:
        for folder in list(PurePath(script).parents)[:2]:
            if str(folder) == os.path.expanduser("~"):  # A page is not to name its author.
                return
            if folder.name not in (*_ANY_FOLDER, *_ANY_SCRIPT):
                yield folder.name


def shown_types(program: Program, tree: ScopeTree, layers: Layer) -> dict[str, str]:
    """Give each box's type by its path as it is shown, such as `Encoder.forward` for `forward`."""
    outermost, traced = layers.part, program.boxes.get("")
    boxes = {part: part.box for part in tree.by_path.values() if part.box}
    boxes.update((layer.part, layer.box) for layer in layers.walk())
    return {
        part.path: _shown_type(program.facts, part, box, traced if part is outermost else None)
        for part, box in boxes.items()
    }


def _shown_type(facts: Facts, part: Part, box: Box, traced: Box | None) -> str:
    """Name one box. `traced` is given if the box stands for the call that was traced."""
    if box.kind != "call":
        return box.type
    if traced is not None and traced.type.endswith("." + box.type):
        return traced.type
    callers = facts.stack(box.stack)
    ops = (inner.op for inner in part.walk() if inner.op and traced is None)
    for stack in (facts.stack(op.node.stack) for op in ops):
        for frame in stack[len(callers) : len(callers) + 1]:
            if frame.function == box.type and stack[: len(callers)] == callers:
                return facts.qualified_name(frame)
    # A call that has no recorded caller leads to its own first statement.
    is_own = len(callers) == 1 and callers[0].function == box.type
    return facts.qualified_name(callers[0]) if is_own else box.type
