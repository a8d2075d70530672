"""A watch's verdict agrees with the weights and the losses of a plain run."""

import contextlib
import os

import numpy as np
import pytest
from support.helpers import TF2
from support.programs import planted

import visualizable as vz
from visualizable._tools.watch.nan import journal

SEEDS = int(os.environ.get("PLANTED_SEEDS", 14))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_verdict_agrees_with_a_plain_run(seed, monkeypatch):
    monkeypatch.setattr(journal, "_CHECKING_SHARE", [0, 0.02, 1e9][seed // 2 % 3])
    plan = planted.plan_of(seed, planted.STYLES if TF2 else planted.STYLES[:1])
    losses, weights = planted.run(plan)
    is_finite = all(np.isfinite(values).all() for values in (losses, *weights))
    assert is_finite or plan.plant is not None, plan
    with contextlib.suppress(vz.VisualizableError), vz.watch(nan=True) as watch:
        watched = planted.run(plan)
    assert (watch.nan is None) == is_finite, f"{plan}\n{watch.nan}"
    if is_finite:
        np.testing.assert_equal(watched, (losses, weights))
    elif plan.plant in ("forward", "evaluation"):
        assert watch.nan.origin.variable == "shifted", f"{plan}\n{watch.nan}"
    elif plan.plant == "gradient":
        assert (watch.nan.origin.variable, watch.nan.is_gradient) == ("length", True), watch.nan
    if not is_finite and plan.plant not in ("weight", "evaluation"):
        assert watch.nan.step == plan.at + 1, f"{plan}\n{watch.nan}"
