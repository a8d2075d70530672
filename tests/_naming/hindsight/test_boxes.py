"""Hindsight says what each scope stands for."""

from support.plans import Plan, call, expression

from visualizable._naming.core.tracking.callees import Role
from visualizable._naming.core.tracking.instances import Instance
from visualizable._naming.hindsight.boxes import find_boxes
from visualizable._naming.hindsight.renaming import allocate_names
from visualizable._naming.record.openers import PlannedBox


class Net:
    pass


def boxes(plan, moved=()):
    tree = plan.tree()
    allocate_names(tree)
    return find_boxes(tree, dict(moved))


def kinds(plan, moved=()):
    return {path: (box.kind, box.type) for path, box in boxes(plan, moved).items()}


def add_op(plan, within, scope):
    plan.op(f"op{len(plan.ops)}", plan.request("y", scope), expression(within))


def test_a_call_is_a_box_at_its_final_path_and_points_at_its_caller():
    plan = Plan()
    calling = expression(plan.main, role=Role.TRACKED)
    block = call("block", calling)
    add_op(plan, block, plan.layer("block", of=block))
    assert boxes(plan, {"block": "block_0-49/block"}) == {
        "block_0-49/block": PlannedBox("call", "block", calling, block)
    }


def test_a_method_is_a_call_inside_its_module():
    plan = Plan()
    loss = call("loss", instance=Instance(Net()))
    add_op(plan, loss, plan.layer("loss", plan.layer("net"), of=loss))
    assert kinds(plan) == {"net": ("module", "Net"), "net/loss": ("call", "loss")}


def test_a_module_is_described_by_its_call_and_not_by_its_setup():
    plan, instance = Plan(), Instance(Net())
    setup = call("__init__", instance=instance, is_direct=True, is_setup=True)
    forward = call("__call__", instance=instance, is_direct=True)
    scope = plan.layer("net", of=setup)
    forward.scopes = setup.scopes
    add_op(plan, setup, scope)
    add_op(plan, forward, scope)
    box = boxes(plan)["net"]
    assert (box.kind, box.call, box.module) == ("module", forward, instance.identity)


def test_a_functions_own_scope_is_the_box_of_its_call():
    plan, block = Plan(), call("block")
    own = plan.request("h0")
    inner = plan.request("attention", own)
    for scope in (own, inner):
        plan.notes.layers[scope] = PlannedBox("scope", "scope", expression(block))
    add_op(plan, block, inner)
    assert kinds(plan) == {"h0": ("call", "block"), "h0/attention": ("scope", "scope")}


def test_nothing_inside_a_variable_is_a_box():
    plan, initializer = Plan(), call("initializer")
    plan.variable("w")
    (variable,) = plan.notes.variables
    add_op(plan, initializer, plan.layer("initializer", variable, of=initializer))
    assert kinds(plan) == {}


def test_without_a_record_scopes_are_inferred_except_around_one_ops_parts():
    plan = Plan()
    for name in ("fc/add/y", "fc/add"):
        plan.op(name)
    assert kinds(plan) == {"fc": ("inferred", "scope")}
