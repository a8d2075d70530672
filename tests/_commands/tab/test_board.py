"""The plugin in the real TensorBoard, over HTTP. test_explorer.py drives its page."""

import json
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import tensorflow.compat.v1 as tf
from support import browser
from support.programs.fusable_net import IMAGES, net

import visualizable as vz


def test_it_serves_each_run_and_nothing_else(tmp_path):
    view = vz.view(net, tf.TensorSpec(IMAGES.shape))
    for run in ("logs/a b", "logs/damaged", "outside"):
        view.write(tmp_path / run)
    (tmp_path / "logs" / "damaged" / "visualizable.json").write_text("{")
    with browser.tensorboard(tmp_path / "logs") as url:

        def get(path, **query):
            address = f"{url.partition('#')[0].rstrip('/')}/data/{path}?{urlencode(query)}"
            with build_opener(ProxyHandler({})).open(address) as response:
                return json.load(response)

        assert get("plugins_listing")["visualizable"]["tab_name"] == "Explorer"
        assert get("plugin/visualizable/runs") == ["a b", "damaged"]
        assert get("plugin/visualizable/titles") == {"a b": "a b", "damaged": "damaged"}
        data = "plugin/visualizable/data"
        assert get(data, run="a b")["title"] == "net"
        assert get(data, run="a b", show="timed")["schedule"]["steps"]
        assert "is not JSON" in get(data, run="damaged")["error"]
        assert "There is no run" in get(data, run="../outside")["error"]
