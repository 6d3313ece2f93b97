from dataclasses import replace

import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv

from spinfit import SpinfitError
from spinfit.wrappers import OrientationField, RotationActionWrapper, probe

SLUGGISH = {"gain": 0.4, "inertia": 0.6, "noise": 0.01, "start": (0, 0, 0)}


def probed(inner, **mistakes):
    return probe(RotationActionWrapper(inner, "global-quat", inner.native(**mistakes)), steps=120)


@pytest.mark.parametrize(
    "arguments",
    [
        {"encoding": "euler-XYZ", "frame": "body", "episode_steps": 7},
        {"encoding": "quat-wxyz", "frame": None, "rate": 0.06, "noise": 0.005, "start": (0, 0, 0)},
        {"encoding": "matrix", "delay": 2, "gain": 0.7, "noise": 0.02},
        {"scale": 0.5, "low": -1, "high": 1, **SLUGGISH},
    ],
)
def test_a_right_declaration_passes_despite_lag_limits_and_noise(arm, arguments):
    report = probed(arm(**arguments))
    assert report
    assert "turns as declared" in str(report)


@pytest.mark.parametrize(
    ("truth", "mistakes", "advice"),
    [
        (SLUGGISH, {"frame": "body"}, "frame='world'"),
        ({"encoding": "quat-wxyz", "frame": None}, {"encoding": "quat-xyzw"}, "='quat-wxyz'"),
        ({"encoding": "6d", "observed": "quat-wxyz"}, {"observed": "quat-xyzw"}, "as 'quat-wxyz'"),
        ({"encoding": "euler-XYZ"}, {"encoding": "euler-xyz"}, "encoding='euler-XYZ'"),
        ({"encoding": "6d", "frame": None}, {"mode": "delta", "frame": "body"}, "mode='global'"),
        ({"scale": 3.0}, {"scale": 1.0}, "scale=3.0"),
        ({"scale": (1.0, -1.0, 1.0)}, {"scale": 1.0}, "scale=(1.0, -1.0, 1.0)"),
    ],
)
def test_a_wrong_declaration_is_named_with_the_one_that_fits(arm, truth, mistakes, advice):
    inner = arm(**truth)
    report = probed(inner, **mistakes)
    assert not report.ok
    assert report.findings[0].fitting == inner.native()
    assert "declared wrongly" in str(report)
    assert advice in str(report)


def test_a_controlled_site_at_right_angles_to_the_observed_one_is_found(arm):
    report = probed(arm("quat-xyzw", None, offset=(0, 0, np.pi / 2), rate=0.2), offset=(0, 0, 0))
    assert "Declare offset=(0.0, 0.0, 1.5708)" in str(report)


def test_a_command_in_degrees_is_found(arm):
    report = probed(arm(scale=np.pi / 180), scale=1.0)
    assert report.findings[0].fitting.scale == pytest.approx(np.pi / 180, rel=0.05)


def test_a_short_turn_is_reported_as_lag_or_scale(arm):
    assert "lags, or its scale is nearer 0.5" in str(probed(arm(scale=0.5), scale=1.0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"gain": 0}, "did not move"),
        ({"gain": 0, "noise": 0.05}, "does not follow"),
        ({"start": (0, 0, 0), "rate": 0.02, "episode_steps": 5}, "never tilted"),
    ],
)
def test_without_evidence_nothing_is_confirmed(arm, arguments, message):
    report = probed(arm("matrix", **arguments))
    assert report.findings[0].fitting is None
    assert message in str(report)


def test_each_of_two_arms_gets_its_own_finding(arm, two_arms):
    left = arm("6d").native(orientation=OrientationField("quat-xyzw", 1, "left"))
    right = replace(left, start=11, orientation=OrientationField("quat-xyzw", 1, "right"))
    env = RotationActionWrapper(two_arms(arm("6d"), arm("6d", "body")), "delta-quat", [left, right])
    findings = probe(env, steps=80).findings
    assert [finding.fitting for finding in findings] == [left, replace(right, frame="body")]


def test_other_entries_rest_where_asked(arm):
    inner = arm()
    env = RotationActionWrapper(inner, "delta-tangent", inner.native())
    probe(env, steps=40, rest=[1, -1, 0, 0, 0, 200])
    assert inner.received[[0, 1, -1]].tolist() == [1, -1, 200]


def test_only_a_single_wrapped_env_can_be_probed(arm):
    for env in (arm(), SyncVectorEnv([arm])):
        with pytest.raises(SpinfitError, match="single env"):
            probe(env)
