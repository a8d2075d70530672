"""TensorFlow's shapes for a log, worked out when it is written so that a reader needs none."""

from __future__ import annotations

import warnings

from visualizable._base.collector import collector_paused
from visualizable._base.errors import VisualizableError, VisualizableWarning, own_fault
from visualizable._graph.analysis.costs import one_example
from visualizable._graph.analysis.dataflow import shapes
from visualizable._graph.analysis.dataflow.program import Program
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.log import reader, storage

from .analysis import Analysis


def add_to_log(folder: str, written: Contents) -> None:
    """Add to a view that was just stored the answers that its table, page and diff will ask for.

    This never raises. The log is whole without them, and then takes TensorFlow to read.
    """
    try:
        _add(folder, written)
    except (OSError, VisualizableError):
        pass  # The disk is full, or a reader would be refused too, and is then told why.
    except Exception as error:
        message = f"{folder}: will need TensorFlow to open; {own_fault(error)}."
        warnings.warn(message, VisualizableWarning, stacklevel=3)


@collector_paused()
def _add(folder: str, written: Contents) -> None:
    program = Program(written.graph_def, written.facts)
    if shapes.can_learn(program) or one_example.open_batches(program):
        # What a reader asks depends on names, of which storing may have hidden some.
        stored = reader.read(folder)
        analysis = Analysis(stored)
        _ = analysis.flops, analysis.spare_flops
        if stored.shape_answers:
            storage.update(folder, shapes=stored.shape_answers)
