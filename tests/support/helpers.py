"""What many tests share."""

import contextlib
import importlib.util
import inspect
import itertools
import random
import sys
import textwrap
from pathlib import Path

import pytest
import tensorflow.compat.v1 as tf
from support import graphcheck

import visualizable as vz

TF2 = not tf.__version__.startswith("1.")
needs_tf2 = pytest.mark.skipif(not TF2, reason="exists only in TensorFlow 2")
_numbers = itertools.count()


def needs_python(*version):
    return pytest.mark.skipif(sys.version_info < version, reason="syntax of a later Python")


@contextlib.contextmanager
def control_flow_v2(is_on):
    """Build loops and branches of functions, or else of Switch ops, while the context is open."""
    was_on = tf.control_flow_v2_enabled()
    (tf.enable_control_flow_v2 if is_on else tf.disable_control_flow_v2)()
    try:
        yield
    finally:
        (tf.enable_control_flow_v2 if was_on else tf.disable_control_flow_v2)()


def name(thing):
    return thing.name.partition(":")[0]


def names(things):
    return [name(thing) for thing in things]


def op_names(graph=None):
    return [op.name for op in (graph or tf.get_default_graph()).get_operations()]


def keys(graph):
    return names(graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES))


def built(build, *args):
    random.seed(0)  # Keras draws its initializers' seeds from here
    with tf.Graph().as_default() as graph:
        build(*args)
    return graph


def undecorated(thing=None, **options):
    """Stands in for vfun and vclass in the plain build."""
    return undecorated if thing is None else thing


def both_ways(build):
    """Run `build(vfun, vclass)` plain and decorated, and check that only names changed."""
    plain, named = built(build, undecorated, undecorated), built(build, vz.vfun, vz.vclass)
    differences = graphcheck.differences(plain.as_graph_def(), named.as_graph_def())
    assert not differences, differences
    pairs = zip(op_names(plain), map(vz.original_name, named.get_operations()))
    wrong = [pair for pair in pairs if pair[0] != pair[1]]
    assert not wrong, wrong
    return plain, named


HEADER = "import tensorflow.compat.v1 as tf\nfrom visualizable import vclass, vfun\n"


def load(folder, text, stem="user_code"):
    """Import text, or bytes as they are, as a new module."""
    path = Path(folder) / f"{stem}_{next(_numbers)}.py"
    path.write_bytes(text if isinstance(text, bytes) else (HEADER + textwrap.dedent(text)).encode())
    spec = importlib.util.spec_from_file_location(path.stem, str(path))
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def decorate_everything(modules, **options):
    for module in modules:
        for key, value in list(vars(module).items()):
            if getattr(value, "__module__", None) != module.__name__:
                continue
            if inspect.isclass(value):
                vz.vclass(value, **options)
            elif inspect.isfunction(value):
                setattr(module, key, vz.vfun(value, **options))
