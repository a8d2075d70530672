"""A fault of the library's own is reported as such, and a refusal of TensorFlow's is not."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2

import visualizable as vz
from visualizable._graph.execution.values import previews
from visualizable._graph.execution.worker import jobs, process
from visualizable._tools.schedule import schedule_report

OURS = "this is a fault in visualizable, not in your code"
WORDS = np.full([2, 4], "word")


@pytest.fixture
def broken_jobs(monkeypatch):
    """Make the library send the worker a job that has a number for its list of targets."""
    make_job = schedule_report.make_job

    class Targets(list):
        def __reduce__(self):
            return int, ()

    def broken(*args):
        return make_job(*args)._replace(targets=Targets())

    monkeypatch.setattr(schedule_report, "make_job", broken)


@pytest.mark.slow
def test_a_fault_in_the_worker_is_ours_and_the_next_job_is_done(x):
    with process.worker() as worker:
        answer = worker.ask(jobs.measure, "no job", lambda: None)
    assert answer.is_ours and answer.cause.startswith(f"{OURS} (AttributeError")
    assert vz.schedule(tf.exp(x) * tf.abs(x) + x).passes


@needs_tf2
def test_xla_is_not_blamed_for_our_fault(x, broken_jobs):
    said = str(vz.schedule(tf.exp(x), xla=True))
    assert f"There is no loop view: {OURS} (TypeError" in said and "XLA cannot" not in said


@pytest.mark.slow
def test_a_feed_that_tensorflow_refuses_is_not_our_fault(x):
    said = str(vz.schedule(tf.exp(x), feed_dict={x: WORDS}))
    assert "could not convert string to float" in said and OURS not in said
    with pytest.raises(vz.VisualizableError, match="^could not convert string to float"):
        vz.explore(tf.exp(x), feed_dict={x: WORDS})


def test_a_fault_in_computing_values_warns_once_and_leaves_the_page(x, monkeypatch):
    def broken(*args):
        raise ValueError("a slip")

    monkeypatch.setattr(previews, "preview", broken)
    with pytest.warns(vz.VisualizableWarning, match=OURS) as caught:
        values = vz.explore(tf.exp(x), feed_dict={x: np.ones([2, 4])})._data(True)["values"]
    ours = [warning for warning in caught if warning.category is vz.VisualizableWarning]
    assert [warning.filename for warning in ours] == [__file__]
    assert values["previews"] == {}
    assert values["reasons"] == [f"No values were computed: {OURS} (ValueError: a slip)."]
