"""Which statements act on a name, and which only print it or hand it back to TensorFlow."""

import ast
import subprocess
import sys
import types

import pytest

from visualizable._source.name_uses import acts_on_name

GLOBALS = {
    "__name__": "__main__",
    "v1": types.ModuleType("tensorflow.compat.v1"),
    "subprocess": subprocess,
    "sys": sys,
}
HARMLESS = [
    "print(v.name)",
    "print('%s: %s' % (v.op.name, v.shape), file=log)",
    "print(f'{v.name:<30}')",
    "print('\\n'.join(sorted(v.name.split('/')[0] for v in vs if 'd_' in v.name)))",
    "logger.info('{}'.format(v.name))",
    "logging.getLogger(__name__).warning('%s', v.name)",
    "sys.stdout.write(v.name + '\\n')",
    "raise ValueError('no gradient for ' + v.name)",
    "assert g is not None, v.name",
    "v1.summary.histogram(v.op.name + '/gradient', g)",
    "tf.summary.histogram(v.name.replace(':', '_'), v)",
    "v1.summary.histogram(v.name[:-2], v)",
    "y = v1.get_default_graph().get_tensor_by_name(x.name)",
    "y = self.session.run([t.name for t in ts], feed_dict={x.name: 1})",
    "frozen = v1.graph_util.convert_variables_to_constants(s, g, [y.name.split(':')[0]])",
    "with v1.name_scope(x.op.name): pass",
    "names = [v.name for v in vs]\nprint(len(names), names)",
    "feeds = {x.name: 1}\nsession.run(y, feeds)",
]
ACTING = [
    "vs = [v for v in vs if 'd_' in v.name]",
    "if v.name.startswith('gen'): print(v)",
    "layer = v.name.split('/')[1]",
    "v1.add_to_collection('decay', [v for v in vs if re.match('w', v.name)])",
    "y = graph.get_tensor_by_name(v.name.split('/')[0] + '/bias:0')",
    "y = graph.get_tensor_by_name(v.name.replace('w', 'b'))",
    "y = graph.get_tensor_by_name(v.name[4:])",
    "session.run(v.assign(weights[v.name]))",
    "print(session.run([op for op in ops if op.name < 'm']))",
    "print(load(v.name))",
    "vs = sorted(vs, key=lambda v: v.name)",
    "saved[v.name] = 1",
    "np.savez(path, **{v.name: 1})",
    "file.write(v.name)",
    "info(v.name)",
    "Registry().log(v.name)",
    "subprocess.run(v.name)",
    "mean = v1.get_variable(x.op.name + '/mean', [])",
    "self.key = v.name",
    "name = v.name\nprint(name)\nif name == 'w': pass",
    "first = v.name.split('/')[0]\nsession.run(first)",
    "name = getattr(v, 'name')",
    "assert v.name == 'w:0'",
]


def acts(text, global_=GLOBALS):
    module = ast.parse(text)
    for node in ast.walk(module):
        for child in ast.iter_child_nodes(node):
            child.parent = node
    return acts_on_name(module.body[0], global_)


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless(text):
    assert not acts(text)


@pytest.mark.parametrize("text", ACTING)
def test_acting(text):
    assert acts(text)


def test_another_module_may_act_on_a_global():
    assert acts("name = v.name\nprint(name)", {"__name__": "model"})


@pytest.mark.parametrize("module", ["tensorflow.compat.v1", "tensorflow_utils", "tf_slim_helpers"])
def test_a_module_is_tensorflows_only_by_its_whole_name(module):
    global_ = {**GLOBALS, "helpers": types.ModuleType(module)}
    assert acts("helpers.pick(v.name)", global_) == (module != "tensorflow.compat.v1")
