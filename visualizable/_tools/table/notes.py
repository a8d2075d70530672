"""The notes below a table: what its figures rest on, and what they leave out."""

from __future__ import annotations

from typing import Iterator

from visualizable._base.text import first_few
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.costs.one_example import OPEN_BATCH
from visualizable._tensorflow.protos import structures
from visualizable._tensorflow.protos.tensor_names import op_of

from .rows import UNKNOWN_WEIGHTS, Row

_MOST_NAMED = 5


def notes_for(analysis: Analysis, root: Row, flops: bool, vjp_flops: bool) -> list[str]:
    """Return the notes for a table whose first row is `root`."""
    if analysis.contents.has_only_weights:
        return list(analysis.contents.assumptions)
    notes = [*_inputs(analysis), *_about_signatures(analysis)]
    notes += _about_flops(analysis, root, flops, vjp_flops)
    notes += [*analysis.contents.assumptions, *analysis.contents.source_notes]
    return notes + list(_about_weights(analysis))


def _inputs(analysis: Analysis) -> Iterator[str]:
    """Name a graph's inputs as `inputs=` takes them. A call's are its parameters."""
    if analysis.facts.inputs and "" in analysis.program.boxes:  # It is of a Keras file.
        ops = analysis.program.by_name
        ports = ((key, ops[op_of(name)]) for key, name in analysis.facts.inputs.items())
        named = [f"{key} {structures.spell(*op.output(0))}" for key, op in ports]
    elif "" not in analysis.program.boxes and analysis.layers.inputs:
        keys = {name: key for key, name in analysis.facts.inputs.items()}
        named = [
            keys.get(f"{op.name}:{port}", f"{op.node.live}:{port}" if port else op.node.live)
            + f" {structures.spell(*op.output(port))}"
            for op, port in analysis.layers.inputs
            if not op.is_missing
        ]
    else:
        return
    yield f"Inputs: {first_few(named, _MOST_NAMED)}"


def _about_signatures(analysis: Analysis) -> Iterator[str]:
    signatures, results = analysis.facts.signatures, analysis.facts.results
    chosen = next((key for key, outputs in signatures.items() if outputs == results), None)
    if chosen is not None and len(signatures) > 1:
        others = first_few((key for key in signatures if key != chosen), _MOST_NAMED)
        yield f"The first row is the signature {chosen}. There is also: {others}."


def _about_flops(analysis: Analysis, root: Row, flops: bool, vjp_flops: bool) -> Iterator[str]:
    for why in root.unknown:
        if why == OPEN_BATCH:
            yield "The batch has an unknown size, so the FLOPs are those of one example."
        elif why != UNKNOWN_WEIGHTS:
            yield f"FLOPs leave out what is unknown: some ops have {why}."
    if flops and not analysis.roles.gradients.isdisjoint(analysis.needed):
        yield "This computes gradients, as a training step does: its FLOPs include all that work."
        yield "Gradients have no rows of their own. They count in that of the call that takes them."
    back = analysis.backward_flops if vjp_flops else None
    if back is not None and not back.costs:
        yield "The backward pass is empty: it needs floating-point tensors as the outputs."
    if (flops and analysis.flops.chose_branch) or (back and back.chose_branch):
        yield "Of the branches of a cond, only the costliest is counted."


def _about_weights(analysis: Analysis) -> Iterator[str]:
    variables = analysis.variables
    if any(placed.variable.trainable is None for placed in variables):
        yield "The file does not say what is trainable: that is inferred from each weight's use."
    for evidence, sentence in (
        ("use", "These constants are inferred to be weights from their use"),
        ("name", "Nothing uses these, so their kind is inferred from their names"),
    ):
        inferred = [placed.path for placed in variables if placed.inferred_from == evidence]
        if inferred:
            yield f"{sentence}: {first_few(inferred, _MOST_NAMED)}."
    vague = [placed.path for placed in variables if not placed.has_known_size]
    if vague:
        yield f"An unknown size is counted as 1, in {first_few(vague, _MOST_NAMED)}."
