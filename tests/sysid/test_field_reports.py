"""Mistakes that people have really hit when calibrating a simulator."""

from dataclasses import replace

import numpy as np
import pytest

from spinfit.sysid import Log, identify, score_controls


@pytest.fixture(scope="module")
def clean(slider, shove):
    return identify(slider.spec(), [shove()])


def finding(result, kind):
    (only,) = [own for own in result.findings if own.kind == kind]
    return only


def with_channel(log, name, values):
    return replace(log, observed={**log.observed, name: values})


def test_friction_below_the_other_geoms_is_named_with_its_cause(slider, shove):
    result = identify(slider.spec(model={"table": 0.7}), [shove(table=0.7)])
    friction = result.parameters["friction"]
    assert not friction.identified
    assert (friction.low, friction.estimate, friction.high) == pytest.approx((0.15, 0.5, 0.6))
    said = finding(result, "no-effect")
    assert said.parameters == ("friction",)
    assert "larger friction" in said.message
    assert "geom table has 0.7" in said.message


def test_parameters_that_appear_only_as_a_product_are_named(pendulum, swing, assert_recovers):
    parameters = {
        "gain": {"set": "actuator.motor.gain", "range": [0.5, 2.0]},
        "gear": {"set": "actuator.motor.gear", "range": [0.5, 2.0]},
        "damping": {"set": "joint.hinge.damping", "range": [0.01, 0.5]},
    }
    result = identify(pendulum.spec(parameters=parameters), [swing(mass=1.0, gear=1.4)])
    assert finding(result, "not-separable").parameters == ("gain", "gear")
    assert not result.parameters["gain"].identified
    assert not result.parameters["gear"].identified
    assert result.parameters["gear"].low < 1.4 < result.parameters["gear"].high
    assert_recovers(result, damping=0.12)
    gain, gear, _ = result.posterior.samples.T
    assert np.ptp(gain) > 0.5
    np.testing.assert_allclose(gain * gear, 1.4, rtol=0.03)
    assert result.values["gain"] * result.values["gear"] == pytest.approx(1.4, rel=0.01)
    assert result.correlation[0, 1] < -0.9


def test_another_seed_agrees_within_the_intervals(slider, shove, clean):
    other = identify(slider.spec(), [shove()], seed=1)
    for name, first in clean.parameters.items():
        second = other.parameters[name]
        assert first.estimate != second.estimate
        assert first.low <= second.estimate <= first.high
        assert second.low <= first.estimate <= second.high


def test_any_controls_get_a_predicted_uncertainty_that_the_fit_bears_out(pendulum, swing):
    spec = pendulum.spec(noise={"joint.hinge.pos": 0.01, "joint.hinge.vel": 0.05})
    strong, weak = swing(), swing(torque=0.15)
    predicted = [
        score_controls(spec, Log("mine", log.time, log.controls)).parameters["mass"].predicted
        for log in (strong, weak)
    ]
    assert 5 < predicted[1] / predicted[0] < 20
    found = identify(spec, [strong]).posterior.samples[:, 0].std()
    assert 0.5 < found / predicted[0] < 2


def test_a_centre_of_mass_that_starts_at_zero_moves(clean, assert_recovers):
    assert clean.parameters["com"].nominal == 0
    assert_recovers(clean, share=0.08, com=0.015, friction=0.3)


def test_flipped_quaternion_signs_give_the_same_fit(slider, shove, clean):
    signs = np.random.default_rng(0).choice([-1, 1], (len(shove().time), 1))
    log = with_channel(shove(), "body.block.quat", signs * shove().observed["body.block.quat"])
    assert identify(slider.spec(), [log]).parameters == clean.parameters


def test_missing_values_are_left_out_and_counted(slider, shove, assert_recovers):
    position = shove().observed["body.block.pos"].copy()
    position[0, 0] = position[17, 1] = position[30, 2] = np.nan
    result = identify(slider.spec(), [with_channel(shove(), "body.block.pos", position)])
    assert "3 missing values were left out." in [own.message for own in result.findings]
    assert_recovers(result, share=0.08, com=0.015, friction=0.3)


@pytest.mark.parametrize("origin", [1000.0, 1.8e9])
def test_a_late_time_origin_gives_the_same_fit(slider, shove, clean, origin):
    late = identify(slider.spec(), [replace(shove(), time=shove().time + origin)])
    assert late.values == pytest.approx(clean.values, rel=1e-9)


def test_a_push_that_misses_leaves_the_prior(slider, shove):
    result = identify(slider.spec(), [shove(reach=-0.04)])
    for found in result.parameters.values():
        assert not found.identified
        assert (found.low, found.high) == pytest.approx(found.range)
        assert found.estimate == pytest.approx(found.nominal)
    assert result.posterior.samples[:, 0].std() == pytest.approx(0.45 / np.sqrt(12), rel=0.1)
    assert [own.kind for own in result.findings if own.parameters] == ["no-effect"] * 2
