"""The garbage collector is paused while a view is made, and is left as the user had it."""

import gc

import pytest
import tensorflow.compat.v1 as tf

import visualizable as vz
from visualizable._base.collector import collector_paused


@pytest.fixture(params=[True, False], ids=["on", "off"])
def setting(request):
    (gc.enable if request.param else gc.disable)()
    yield request.param
    gc.enable()


def test_a_view_leaves_the_setting_as_it_was_even_if_it_fails(setting, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.ones([])
    view = vz.view(graph)
    assert gc.isenabled() is setting
    (tmp_path / "file").write_text("")
    with pytest.raises(vz.VisualizableError):
        view.write(tmp_path / "file")
    assert gc.isenabled() is setting


def test_pauses_may_overlap_as_those_of_two_threads_do(setting):
    first, second = collector_paused(), collector_paused()
    first.__enter__()
    second.__enter__()
    assert not gc.isenabled()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.isenabled() is setting
