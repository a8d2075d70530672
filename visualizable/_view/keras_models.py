"""This module makes the view of a Keras file, by building its model and tracing one call."""

from __future__ import annotations

from dataclasses import replace

from .._errors import VisualizableError
from .._tensorflow import keras_building
from .._tensorflow.keras_files import KerasFile
from .callables import view_of_call
from .contents import Contents


def view_of_keras_file(file: KerasFile) -> Contents:
    """Return the view of one call of a file's model, on the inputs that the model states."""

    def trace() -> Contents:
        model = keras_building.build(file)
        specs = keras_building.input_specs(model, file.path)
        try:
            return view_of_call(model, (specs,), {})
        except VisualizableError as error:
            raise VisualizableError(f"{file.path}: {error}") from None

    return replace(keras_building.apart(trace), path=file.path)
