"""A listener that notes what the capture of eager code tells it, and blocks that capture."""

import contextlib
import threading

import visualizable as vz
from visualizable._naming.record.record import RecordBlock, eager_namer
from visualizable._source.include import Include
from visualizable._tensorflow.eager import op_hooks
from visualizable._tensorflow.eager.eager_listeners import EagerListener, Want


class Notes(EagerListener):
    """Keeps plain data only, so that it holds no tensor.

    Attributes:
        steps: The types of the ops of each step, or None for one that was skipped.
        threads: The thread in which each of those was told.
    """

    def __init__(self, wants=Want.STEPS | Want.VALUES, skips_steps=False):
        self.wants, self.skips_steps = wants, skips_steps
        self.steps, self.threads, self.passes, self.overflows = [], [], [], 0

    def new_namer(self, differentiated):
        return eager_namer(differentiated)

    def ended_step(self, step):
        self.steps.append([op.type for op in step.ops])
        self.threads.append(threading.current_thread())

    def needs_step(self, written, results):
        return False

    def skipped_step(self):
        self.steps.append(None)

    def ended_pass(self, step):
        self.passes.append([op.type for op in step.ops])

    def overflowed(self, step):
        self.overflows += 1

    def failed(self, error):
        raise error


@contextlib.contextmanager
def heard(listener):
    with op_hooks.following(listener):
        yield listener


@contextlib.contextmanager
def named_steps():
    """Capture as `run` does until it has stored a step."""
    with RecordBlock(Include(own_code=True)).active(None), heard(Notes(Want.STEPS | Want.NAMES)):
        yield


BLOCKS = {
    "record": vz.record,
    "named": named_steps,
    "linked": lambda: heard(Notes()),
    "skipped": lambda: heard(Notes(skips_steps=True)),
}
