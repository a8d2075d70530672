"""What a node and its panel of information say, in Chromium, is true of the graph."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import built, control_flow_v2, needs_tf2
from support.keras_kinds import IS_EARLY_KERAS_3, keras  # noqa: F401
from tensorflow.python.grappler import tf_optimizer

import visualizable as vz

pytestmark = needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on


class Reader(browser.Viewer):
    """This goes to a node by its name, and reads what is said of it."""

    def colour(self, measure):
        self.role("combobox", "Colour").select_option(measure)

    def caption(self, name):
        if name not in self.names():
            self.search(name)
        return self.node(name).locator(".caption").text_content()

    def close(self, name):
        self.node(name).dblclick()

    def information(self, name):
        self.search(name)
        self.menu(name, "More information")
        rows = self.frame.locator(".details dl").first.locator("> dt, > dd").all_inner_texts()
        return dict(zip(rows[::2], rows[1::2]))


@pytest.fixture
def read(page, tmp_path):
    def read(*target):
        return Reader(browser.open_saved(page, vz.explore(*target), tmp_path))

    with browser.watched(page):
        yield read


@pytest.fixture(params=["TF1 control flow", "TF2 control flow"])
def control_flow(request):
    with control_flow_v2("TF2" in request.param):
        yield


def recorded(model, shape=(2, 8)):
    with tf.Graph().as_default() as graph, vz.record():
        x = tf.placeholder(tf.float32, shape)
        model(x)
    return graph


def flow(x):
    _, final = tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, tf.tanh(h)), [0, x])
    steps, doubled = tf.while_loop(
        lambda i, h: h[0, 0] < 3, lambda i, h: (i + 1, h * 2), [0, final]
    )
    chosen = tf.cond(steps > 1, lambda: doubled + 1, lambda: doubled * 2)
    row, rest = tf.cond(steps > 2, lambda: (chosen[0], chosen), lambda: (chosen[1], -chosen))
    picked = tf.switch_case(steps, [lambda: rest + row, lambda: rest * 2])
    mapped = tf.map_fn(lambda item: item[:4], picked)
    _, indices = tf.nn.top_k(mapped, 2)
    return indices


def test_control_flow_reads_as_what_it_is_and_gives(read, control_flow):
    reader = read(recorded(flow))
    expected = {
        "final": "while_loop · float32[2,8]",
        "steps_doubled": "while_loop · int32[], float32[2,8]",
        "doubled": "while_loop result · float32[2,8]",
        "chosen": "cond · float32[2,8]",
        "row_rest": "cond · float32[8], float32[2,8]",
        "row": "cond result · float32[8]",
        "picked": "switch_case · float32[2,8]",
        "mapped": "while_loop · float32[2,4]",
        "indices": "TopKV2 · float32[2,2], int32[2,2]",
    }
    assert {name: reader.caption(f"flow/{name}") for name in expected} == expected
    assert reader.information("flow/chosen")["Type"] == "cond"


def test_control_flow_that_was_not_recorded(read, control_flow):
    def model():
        x = tf.placeholder(tf.float32, [2, 8])
        _, h = tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, h * 2), [0, x], name="loop")
        tf.tanh(tf.cond(h[0, 0] > 0, lambda: h[0], lambda: h[1], name="choice"))

    reader = read(built(model))
    if "loop" in reader.names(".open"):  # In TF2 it is most of the graph.
        reader.close("loop")
    assert reader.caption("loop") == "while_loop · float32[2,8]"
    assert reader.caption("choice") == "cond · float32[8]"


def test_the_cheaper_branch_says_why_it_is_not_counted(read, control_flow):
    def model(x):
        def wide():
            return tf.matmul(x, tf.ones([8, 8]))

        def cheap():
            negated = -x
            return negated

        chosen = tf.cond(x[0, 0] > 0, wide, cheap)
        return chosen

    reader = read(recorded(model))
    reader.colour("flops")
    reader.search("negated")
    (name,) = reader.names(".selected")
    assert reader.caption(name).endswith(" · 16 FLOPs in a branch not counted")
    why = "16 in a branch that is not the costliest"
    assert reader.information(name)["FLOPs that are not counted"] == why
    whole = reader.information("model/chosen")
    assert whole["FLOPs"].startswith("257 ") and whole["FLOPs that are not counted"] == why


def test_an_op_does_not_claim_the_flops_of_its_helpers(read):
    def model(x):
        hidden = tf.nn.relu(x @ tf.ones([8, 4]))
        return hidden + 1

    reader = read(recorded(model))
    reader.colour("flops")
    assert reader.caption("model/hidden") == "MatMul, Relu · float32[2,4] · 136 FLOPs with helpers"
    flops = reader.information("model/hidden")["FLOPs"]
    assert flops == "136 in all, of which 8 in the Relu op itself"
    reader.search("model/hidden/matmul")
    assert reader.caption("model/hidden/(hidden)") == "Relu · float32[2,4] · 8 FLOPs"


def test_a_frozen_base_keeps_its_weights_and_shapes(read, keras, request):  # noqa: F811
    if IS_EARLY_KERAS_3 and keras.__name__ == "keras":
        request.applymarker(pytest.mark.xfail(reason="the caption lacks its shape", strict=True))
    layers = keras.layers
    base = keras.Sequential([layers.Conv2D(4, 3, activation="relu", name="conv")], name="base")
    model = keras.Sequential([keras.Input((8, 8, 3)), base, layers.Dense(2)], name="pets")
    base.trainable = False
    reader = read(model, tf.TensorSpec([2, 8, 8, 3]))
    assert reader.page.title() == reader.text("h1") == "pets"
    reader.colour("params")
    assert reader.caption("pets/base/conv") == "Conv2D · float32[2,6,6,4] · 112 non-trainable"
    assert reader.information("pets")["Parameters"] == "122 (10 trainable, 112 non-trainable)"
    assert reader.caption("pets").endswith(" · 10 trainable · 112 non-trainable")
    kernel = reader.information("pets/base/conv/kernel")
    assert (kernel["Type"], kernel["Outputs"]) == ("variable", "float32[3,3,3,4]")
    assert kernel["Parameters"] == "108 (0 trainable, 108 non-trainable)"
    reader.role("searchbox").fill("kernel")
    found = reader.text("[role=listbox]")
    assert "variable" in found and "Placeholder" not in found


def convolution():
    x = tf.placeholder(tf.float32, [1, 8, 8, 3], name="x")
    kernel = tf.constant(np.arange(108, dtype="float32").reshape(3, 3, 3, 4), name="kernel")
    with tf.name_scope("layer"):
        product = tf.nn.conv2d(x, kernel, 2, "SAME")
        activated = tf.nn.relu(tf.nn.bias_add(product, np.arange(4, dtype="float32")))
    tf.add_to_collection("train_op", tf.negative(activated, name="out"))


def test_a_fused_convolution_has_the_shape_of_its_result(read):
    graph = built(convolution)
    with graph.as_default():
        saved, config = tf.train.export_meta_graph(), tf.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("remap")
    for node in saved.graph_def.node:
        node.device = "/job:localhost/replica:0/task:0/device:CPU:0"
        node.attr.pop("_output_shapes", None)
    reader = read(tf_optimizer.OptimizeGraph(config, saved))
    assert reader.caption("layer/Relu") == "_FusedConv2D · float32[1,4,4,4]"


def test_a_fused_group_has_the_shape_of_its_result(page, tmp_path):
    def layer(x):
        product = tf.nn.conv2d(x, kernel, 2, "SAME")
        return tf.negative(tf.nn.bias_add(product, tf.squeeze(bias)))

    kernel, bias = tf.Variable(tf.ones([3, 3, 3, 4])), tf.Variable(tf.ones([1, 4]))
    vz.schedule(layer, np.ones([1, 8, 8, 3], "float32")).save(tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    reader = Reader(page)
    page.locator(".step", has_text="remap").first.click()
    (group,) = [name for name in reader.names() if " + " in name]
    reader.node(group).dblclick()
    assert reader.caption(group) == "_FusedConv2D · float32[1,4,4,4]"


def test_a_block_lists_only_what_its_code_takes_and_gives(read):
    def block(x):
        weight = tf.Variable(tf.ones([8, 8]))
        keys = x @ weight
        present = tf.stack([keys, keys])
        out = tf.tanh(keys) * tf.reshape(keys, tf.shape(x))
        return out, present

    def model(x):
        hidden, present = block(x)
        loss = tf.reduce_sum(hidden) + tf.reduce_sum(present)
        tf.train.AdamOptimizer().minimize(loss)
        tf.train.Saver()
        tf.global_variables_initializer()

    said = read(recorded(model)).information("model/block")
    assert [line.split()[-1] for line in said["Outputs"].splitlines()] == [
        "float32[2,2,8]",
        "float32[2,8]",
    ]
    assert said["Inputs"] == "x float32[2,8]"


def test_a_method_is_named_with_its_class_as_in_the_table(read):
    class Gate:
        def __init__(self):
            self.weight = tf.Variable(tf.ones([8]))

        @vz.vfun
        def call(self, x):
            return tf.sigmoid(x) * self.weight

    def model(x):
        return gate.call(x) + 1

    gate = Gate()
    view = vz.view(model, tf.TensorSpec([2, 8]))
    assert "Gate.call" in str(vz.summarize(view))
    reader = read(view)
    reader.close("model/call")
    assert reader.caption("model/call") == "Gate.call · float32[2,8]"


def test_what_a_file_leaves_out_says_so(read, tmp_path):
    graph_def = built(convolution).as_graph_def()
    by_name = {node.name: node for node in graph_def.node}
    by_name["kernel"].attr["value"].tensor.tensor_content = b"<stripped 432 bytes>"
    graph_def.node.remove(by_name["layer/BiasAdd/bias"])
    (tmp_path / "net.pb").write_bytes(graph_def.SerializeToString())
    reader = read(tmp_path / "net.pb")
    assert reader.page.title() == "net.pb"
    assert reader.caption("kernel") == "Const, values left out · float32[3,3,3,4]"
    reader.information("kernel")
    assert "0.0" not in reader.frame.locator(".details").text_content()
    assert reader.information("layer/BiasAdd/bias")["Type"] == "left out of the file"


def test_a_function_of_many_ops_is_not_captioned_by_its_last(read):
    def model(x):
        rows = tf.nn.embedding_lookup(x, tf.argmax(x, 0))
        product = tf.tensordot(tf.stack([rows, rows]), rows, 1)
        ce = tf.nn.softmax_cross_entropy_with_logits_v2(product, product)
        with tf.name_scope("head"):
            flat = tf.reshape(tf.tanh(ce), [-1])
        return flat

    reader = read(recorded(model))
    expected = {
        "rows": "embedding_lookup · float32[8,8]",
        "product": "Tensordot · float32[2,8,8]",
        "ce": "softmax_cross_entropy_with_logits · float32[2,8]",
        "head/flat": "Reshape · float32[16]",
    }
    assert {name: reader.caption(f"model/{name}") for name in expected} == expected


def test_a_note_tells_of_dropout_at_inference(read, keras, tmp_path):  # noqa: F811
    if not hasattr(keras, "ops"):
        pytest.skip("Keras 2 makes an Identity for dropout, which is drawn")
    layers = [keras.Input((8,)), keras.layers.Dense(2), keras.layers.Dropout(0.5, name="drop")]
    model = keras.Sequential(layers, name="net")
    assert "not drawn: net/drop. Dropout makes none at inference" in read(model).text(".note")
    vz.explore(model).save(tmp_path / "m.svg", hide="net/drop*")
    assert "not drawn" not in read(vz.view(model, training=True)).text(".note")


def test_an_open_box_keeps_its_name_on_screen(read, page):
    def wide(x):
        return tf.add_n([tf.tanh(x), tf.exp(x), tf.sin(x), tf.cos(x), tf.abs(x)], name="sum")

    reader = read(recorded(wide))
    reader.search("wide/sum")
    body, title = (reader.node("wide").locator(part) for part in (".body", ".title"))
    page.mouse.move(body.bounding_box()["x"] + 105, 80)
    page.mouse.down()
    page.mouse.move(5, 80, steps=2)
    page.mouse.up()
    assert body.bounding_box()["x"] < -50 and 0 < title.bounding_box()["x"] < 50


def test_a_caption_names_the_product_among_helpers_and_the_only_layer_of_a_scope(read):
    class Scale(tf.Module):
        def __call__(self, h):
            return tf.tanh(h * tf.Variable(2.0))

    def model(x):
        kernel = tf.Variable(tf.ones([1, 1, 1, 3]))
        first = tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME"))
        with tf.name_scope("second"):
            h = Scale()(first)
        last = tf.nn.relu(h + 1)
        return last

    reader = read(recorded(model, (2, 4, 4, 1)))
    types = [
        reader.caption(f"model/{name}").split(" · ")[0] for name in ("first", "second", "last")
    ]
    assert types == ["Conv2D, Relu", "Scale", "Relu"]
