"""The model of a Keras file, built apart from the user's graphs and models."""

from __future__ import annotations

import concurrent.futures
import importlib
import importlib.util
import json
import os
import random
import re
import tempfile
import warnings
import zipfile
from types import ModuleType
from typing import Callable, NamedTuple, TypeVar

import tensorflow.compat.v1 as tf

from visualizable._base import quiet
from visualizable._base.errors import VisualizableError, VisualizableWarning
from visualizable._tensorflow import private
from visualizable._tensorflow.types import KerasLayer

from . import keras_safety
from .keras_backend import other_backend
from .keras_files import CONFIG, KerasFile, refuse_other_files

_Result = TypeVar("_Result")
_PASS_THE_MODEL = "load it yourself and pass the model: view(model, example_input)"


class _Built(NamedTuple):
    model: KerasLayer
    failure: str | None = None  # why its stored weights did not load


# The models of the last two files that `refusal_of` had to build, by content, for `build` to take.
_tried: dict[bytes, _Built] = {}


class NotBuilt(VisualizableError):
    """The model of a Keras file is not built. Its weights can still be listed."""

    file: KerasFile
    cause: str  # It goes on from the file's name, as in "is a Keras model with a Lambda layer".


def not_built(file: KerasFile, cause: str, advice: str) -> NotBuilt:
    """Return the error for a file that is not built. `advice` goes on from the cause."""
    hint = ". `tabulate` and `visualizable table` list its weights" if file.weights else ""
    refusal = NotBuilt(f"{file.path}: {cause}{advice}{hint}")
    refusal.file, refusal.cause = file, cause
    return refusal


def apart(work: Callable[[], _Result]) -> _Result:
    """Do some work eagerly, and leave the caller's graph, layer names and random numbers alone.

    TensorFlow keeps its default graph for each thread, and Keras 3 its counters of names. Keras
    draws the seeds of new weights from Python's generator.
    """

    def eagerly() -> _Result:
        with private.context.eager_mode():
            return work()

    state = random.getstate()
    try:
        # Naming this class registers fork handlers, which is unsafe while a script's pool forks.
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(eagerly).result()
    finally:
        random.setstate(state)


def build(file: KerasFile) -> KerasLayer:
    """Return a file's model, with its stored weights if they load. Call this under `apart`."""
    model, failure = _tried.pop(file.hdf5) if file.hdf5 in _tried else _built(file)
    if failure is not None:
        message = f"its weights did not load ({failure}), so any values come from new weights."
        warnings.warn(f"{file.path}: {message}", VisualizableWarning, stacklevel=2)
    return model


def _built(file: KerasFile) -> _Built:
    keras, config = _checked(file)
    # Keras 2 is named both `keras` and `tf_keras`, and a model that mixes the two never loads.
    package = keras.layers.Layer.__module__.partition(".")[0]
    text = re.sub(r'(?<="module": ")(tf_)?keras(?=\.src\.)', package, json.dumps(config))
    # Keras 2 counts the names of layers for each default graph.
    with tf.Graph().as_default(), private.context.eager_mode():
        with keras.utils.custom_object_scope(keras_safety.application_layers(keras)):
            return _model(file, text, keras)


def refusal_of(file: KerasFile) -> NotBuilt | None:
    """Return why a file will not be built, or None if nothing speaks against that."""
    try:
        if not file.hdf5:
            _checked(file)
        else:  # Keras cannot read back every `.h5` file, not even of its own version.
            for earlier in list(_tried)[:-1]:
                del _tried[earlier]
            with quiet.filtered():
                _tried[file.hdf5] = apart(lambda: _built(file))
    except NotBuilt as refusal:
        return refusal
    return None


def _checked(file: KerasFile) -> tuple[ModuleType, object]:
    """Return the Keras that is to build a file, and the configuration that it may be given."""
    if file.hdf5 and not file.config:
        advice = "; build the model in Python and pass that, or save it with `model.save`"
        raise not_built(file, "holds only the weights of a Keras model, and not its layers", advice)
    keras = _keras_for(file)
    try:
        # An `.h5` file is loaded as it is, so all of its configuration has to pass.
        config = file.config if file.hdf5 else keras_safety.without_training(file.config)
        foreign = keras_safety.foreign_parts(config, keras)
    except RecursionError:
        raise VisualizableError(f"{file.path}: is a Keras model that is nested too deep") from None
    if foreign:
        risk = "Building it could run code from outside Keras"
        cause = f"is a Keras model with {'; '.join(foreign[:3])}"
        raise not_built(file, cause, f". {risk}, so if you trust it, {_PASS_THE_MODEL}")
    return keras, config


def _keras_for(file: KerasFile) -> ModuleType:
    """Return the installed Keras that is nearest to the one that wrote a file."""
    try:
        is_version_1 = tf.__version__.startswith("1.")
        keras: ModuleType = tf.keras if is_version_1 else importlib.import_module("keras")
        if not file.is_keras_3 and hasattr(keras, "ops") and importlib.util.find_spec("tf_keras"):
            return importlib.import_module("tf_keras")
    except ImportError as error:
        cause = f"is a Keras model, and Keras cannot be imported ({_first_line(error)})"
        raise not_built(file, cause, "") from None
    if file.is_keras_3 and not hasattr(keras, "ops"):
        cause = "was saved by Keras 3, which is not installed"
        raise not_built(file, cause, "; it comes with TensorFlow 2.16 and up")
    if keras.backend.backend() != "tensorflow":
        raise VisualizableError(f"{file.path}: {other_backend()}")
    return keras


def _model(file: KerasFile, config: str, keras: ModuleType) -> _Built:
    failure = None
    if file.hdf5 or file.members:
        try:
            # Weights that are too damaged to check are not loaded.
            refuse_other_files(file, "model", f", so if you trust it, {_PASS_THE_MODEL}")
            with tempfile.TemporaryDirectory() as folder:
                path = _checked_copy(file, config, folder)
                return _Built(keras.models.load_model(path, compile=False))
        except VisualizableError:
            raise
        except Exception as error:  # Keras raises errors of any type for a file that it dislikes.
            failure = _first_line(error)
    try:
        return _Built(keras.models.model_from_json(config), failure)
    except Exception as error:
        needs_keras_2 = not file.is_keras_3 and hasattr(keras, "ops")
        advice = "install tf-keras, or " if needs_keras_2 else ""
        cause = f"is a Keras model that this Keras cannot build ({failure or _first_line(error)})"
        raise not_built(file, cause, f"; {advice}{_PASS_THE_MODEL}") from None


def _checked_copy(file: KerasFile, config: str, folder: str) -> str:
    """Write what was checked to a local file with the suffix that Keras needs, and name it."""
    path = os.path.join(folder, "model.h5" if file.hdf5 else "model.keras")
    if file.members is None:
        with open(path, "wb") as copy:
            copy.write(file.hdf5)
        return path
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {**file.members, CONFIG: config.encode()}.items():
            archive.writestr(name, data)
    return path


def _first_line(error: BaseException) -> str:
    """Return the start of an error's innermost cause, which Keras wraps in a long one."""
    while error.__context__ is not None and not error.__suppress_context__:
        error = error.__context__
    return f"{type(error).__name__}: {str(error).strip()}".splitlines()[0][:200]
