"""Lists a log directory's runs as the tab does, without a running TensorBoard."""

from types import SimpleNamespace

from visualizable._commands.tab.roots import roots_of
from visualizable._commands.tab.runs import Runs


def runs_under(logdir):
    """It takes a `label:path` too, as `--logdir` does in TensorBoard 1."""
    return Runs(roots_of(SimpleNamespace(logdir=str(logdir), flags=None)), set)
