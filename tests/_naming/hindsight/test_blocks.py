"""A crowded scope is grouped by its children's prefixes, or else cut where few tensors cross."""

import random
from collections import defaultdict

import pytest
import tensorflow.compat.v1 as tf

import visualizable as vz
from visualizable._graph.view.view import contents_of
from visualizable._naming.hindsight.blocks import group_crowded
from visualizable._naming.hindsight.grouping import MOST_CHILDREN
from visualizable._naming.hindsight.tree import TreeOp


class Net:
    """This builds layers of one op each. By default, a layer reads the one before it."""

    def __init__(self):
        self.ops = []

    def add(self, name, *inputs):
        kind = "FusedBatchNorm" if "bn" in name else "Conv2D" if "conv" in name else "Relu"
        before = [len(self.ops) - 1] if self.ops else []
        self.ops.append(TreeOp(f"{name}/op", kind, list(inputs) or before))
        return len(self.ops) - 1

    def paths(self):
        """Return each layer's path, having checked that no scope is crowded or has a cycle."""
        moved = group_crowded([op.name for op in self.ops], self.ops).moved
        paths = [moved.get(op.name, op.name).split("/")[:-1] for op in self.ops]
        scopes = defaultdict(dict)
        for path, op in zip(paths, self.ops):
            assert path[-1] + "/op" == op.name
            for depth, child in enumerate(path):
                sources = (paths[source] for source in op.inputs)
                beside = {source[depth] for source in sources if source[:depth] == path[:depth]}
                scopes[tuple(path[:depth])].setdefault(child, set()).update(beside - {child})
        for waiting in scopes.values():
            assert len(waiting) <= MOST_CHILDREN
            while waiting:
                blocked = {child: its for child, its in waiting.items() if its & waiting.keys()}
                assert len(blocked) < len(waiting), blocked
                waiting = blocked
        return {path[-1]: "/".join(path[:-1]) for path in paths}


@pytest.mark.parametrize(
    "block, layers",
    [
        ("conv3_block{}", "1_conv 1_bn 1_relu 2_conv 2_bn add out"),
        ("block_{}", "expand expand_BN depthwise depthwise_BN project"),
        ("block{}a", "dwconv bn se_squeeze se_excite project_conv"),
        ("block{}", "sepconv1_act sepconv1 sepconv1_bn sepconv2_act sepconv2 sepconv2_bn"),
        ("net2_stage_0_block_{}", "conv norm gelu scale"),
    ],
)
def test_layers_are_grouped_by_their_own_prefix(block, layers):
    net, expected = Net(), {"input": ""}
    net.add("input")
    for number in range(1, 21):
        for layer in layers.split():
            net.add(f"{block.format(number)}_{layer}")
            expected[f"{block.format(number)}_{layer}"] = block.format(number)
    assert net.paths() == expected


def test_too_many_blocks_are_grouped_by_stage():
    net = Net()
    for stage in range(4):
        for block in range(20):
            for layer in ("conv", "bn", "relu"):
                net.add(f"stage{stage}_block{block}_{layer}")
    assert net.paths()["stage2_block7_bn"] == "stage2/stage2_block7"


def test_a_block_takes_in_what_lies_between_its_layers():
    net = Net()
    for number in range(20):
        for layer in ("unit_{}", "unit_{}_expand", "re_lu_{}", "unit_{}_project"):
            net.add(layer.format(number))
    paths = net.paths()
    assert paths["re_lu_3"] == paths["unit_3"] == paths["unit_3_expand"] == "unit_3"


def test_prefixes_that_would_part_a_convolution_from_its_norm_are_not_used():
    net = Net()
    start = net.add("input")
    for number in range(20):
        for branch in "ab":
            net.add(f"bn{number}_{branch}", net.add(f"conv{number}_{branch}", start))
    paths = net.paths()
    assert all(paths[f"bn{number}_a"] == paths[f"conv{number}_a"] for number in range(20))


def test_layers_without_prefixes_are_cut_where_the_branches_meet():
    net = Net()
    trunk = net.add("input")
    for module in range(8):
        ends = []
        for number in range(3 * module, 3 * module + 3):
            net.add(f"conv2d_{number}", trunk)
            net.add(f"bn_{number}")
            ends.append(net.add(f"activation_{number}"))
        trunk = net.add(f"mixed{module}", *ends)
    paths = net.paths()
    assert {paths[name] for name in ("conv2d_9", "bn_11", "mixed3")} == {"conv2d_9-mixed3"}


def test_a_plain_series_keeps_its_ranges():
    net = Net()
    for number in range(100):
        net.add(f"block_{number}")
    assert net.paths()["block_70"] == "block_50-99"


@pytest.mark.parametrize("seed", range(30))
def test_no_grouping_of_random_layers_has_a_cycle(seed):
    draw, net = random.Random(seed), Net()
    net.add("input")
    styles = ["block{block}_{role}_{number}", "{role}_{number}", "s{stage}_b{block}_{role}{number}"]
    styles = draw.sample(styles, draw.randint(1, 3))
    for number in range(1, draw.choice([70, 300, 1500])):
        block = number // 6 + (draw.random() < 0.05)
        role = draw.choice(["conv", "bn", "relu", "add"])
        name = draw.choice(styles).format(block=block, stage=block // 9, role=role, number=number)
        net.add(name, *{max(0, number - draw.choice([1, 1, 1, 2, 9])) for _ in range(2)})
    assert len(net.paths()) == len(net.ops)


def test_blocks_are_inferred_rows_and_live_names_resolve(x):
    for number in range(31):
        for layer in ("dense", "act"):
            with tf.name_scope(f"block_{number}_{layer}"):
                x = tf.tanh(x)
    for view in (vz.view(x), vz.view(x.graph.as_graph_def())):
        rows = {row.path: row.type for row in vz.summarize(view).rows}
        assert contents_of(view).facts.boxes[""]["block_30"].kind == "inferred"
        assert rows["block_30"] == rows["block_30/block_30_act"] == "scope"
    assert vz.view(x).name_of(x) == "block_30/block_30_act/Tanh:0"
    assert vz.view(x).where("block_30_act/Tanh").code == "x = tf.tanh(x)"


def test_a_block_of_names_from_the_run_is_hidden_with_them(tmp_path):
    keys = [f"patient{number}_{part}" for number in range(31) for part in ("age", "weight")]
    view = vz.view(
        lambda batch: tf.add_n([*batch.values()]), dict.fromkeys(keys, tf.TensorSpec([]))
    )
    assert "patient3/patient3_age" in {node.name for node in view.graph_def.node}
    view.write(tmp_path, source=False)
    assert not any(b"patient" in file.read_bytes() for file in tmp_path.iterdir())
