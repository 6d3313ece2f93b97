"""Fits where contact makes the loss jagged."""

import numpy as np
import pytest

from spinfit.sysid import Log, identify


def test_intervals_hold_the_truth_under_contact(slider, shove):
    spec, rng, scores = slider.spec(noise={}), np.random.default_rng(0), []
    for seed in range(12):
        truth = {"friction": rng.uniform(0.17, 0.58), "com": rng.uniform(-0.035, 0.035)}
        result = identify(spec, [shove(seed=seed, **truth)], seed=seed)
        assert "mismatch" not in [own.kind for own in result.findings]
        for name, found in result.parameters.items():
            assert found.high - found.low < 0.2 * np.ptp(found.range)
            scores.append(2 * (found.estimate - truth[name]) / (found.high - found.low))
    assert np.mean(np.abs(scores) <= 1) >= 0.85
    assert np.sqrt(np.mean(np.square(scores))) > 0.25


def test_a_product_is_named_under_contact_too(slider, shove):
    gravity = {"gravity": {"set": "option.gravity[2]", "range": [-15, -5]}}
    result = identify(
        slider.spec(parameters=slider.default_spec["parameters"] | gravity), [shove()]
    )
    (said,) = [own for own in result.findings if own.kind == "not-separable"]
    assert said.parameters == ("friction", "gravity")
    assert result.values["friction"] * result.values["gravity"] == pytest.approx(-2.943, rel=0.04)


def test_a_slide_from_an_unseen_speed_is_fitted(slider, assert_recovers):
    def start(data):
        data.qvel[:2] = 1.2, 0.1

    controls = np.zeros(30)
    time, rows = slider.run(controls, lambda data: data.qpos[:3], start=start, friction=0.3)
    rows += np.random.default_rng(0).normal(0, 0.001, rows.shape)
    friction = {"friction": slider.default_spec["parameters"]["friction"]}
    spec = slider.spec(parameters=friction, observe={"body.block.pos": list("xyz")}, noise={})
    result = identify(spec, [Log("slide", time, {"push": controls}, {"body.block.pos": rows})])
    assert_recovers(result, friction=0.3)


def test_many_runs_that_no_parameters_match_get_intervals_from_their_disagreement(slider, shove):
    frictions = np.random.default_rng(0).normal(0.3, 0.06, 16)
    logs = [shove(seed=k, friction=own, com=0.03 * (-1) ** k) for k, own in enumerate(frictions)]
    friction = {"friction": slider.default_spec["parameters"]["friction"]}
    result = identify(slider.spec(parameters=friction), logs)
    found = result.parameters["friction"]
    assert result.findings[0].kind == "mismatch"
    assert found.high - found.low > 2 * frictions.std() / 4
    assert found.low < 0.3 < found.high
    assert result.held_out["body.block.pos"].after < 0.1


@pytest.mark.parametrize("velocity", [(0.5, -0.9), (1.0, 1.9), (1.4, 0.0)])
def test_a_slide_seen_only_from_above_is_fitted(slider, assert_recovers, velocity):
    def start(data):
        data.qpos[:2], data.qvel[:2] = (0.3, 0.4), velocity

    controls = np.zeros(35)
    time, rows = slider.run(controls, lambda data: data.qpos[:2], start=start, friction=0.2)
    rows += np.random.default_rng(0).normal(0, 0.002, rows.shape)
    friction = {"friction": slider.default_spec["parameters"]["friction"]}
    spec = slider.spec(parameters=friction, observe={"body.block.pos[0:2]": list("xy")}, noise={})
    log = Log("slide", time, {"push": controls}, {"body.block.pos[0:2]": rows})
    result = identify(spec, [log])
    assert_recovers(result, friction=0.2)
    assert "mismatch" not in [own.kind for own in result.findings]


def test_the_curves_of_an_exact_model_follow_the_log_or_are_said_not_to(slider, shove):
    errors = []
    for seed in range(4):
        result = identify(slider.spec(), [shove(seed=seed, com=-0.02, friction=0.22)], seed=seed)
        position = result.curves[0]
        errors.append(np.sqrt(np.mean((position.after - position.measured) ** 2)))
        said = any("sensitive" in own.message for own in result.findings)
        assert errors[-1] < 0.002 or said
    assert np.median(errors) < 0.0015
