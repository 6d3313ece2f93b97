import numpy as np
import pytest

from spinfit.errors import SpinfitError
from spinfit.sysid import Log, Posterior, Spec, design, score_controls
from spinfit.sysid.objective import OBJECTIVES, Objective
from spinfit.sysid.prior import Prior
from spinfit.sysid.system import System

NOISE = {"joint.hinge.pos": 0.01, "joint.hinge.vel": 0.05}
LIMITS = {"motor": {"range": [-1.0, 2.0], "max_rate": 10.0}}
EXPERIMENT = {"duration": 1.0, "rate": 50, "controls": LIMITS}


class Ramp:
    """x = offset + speed * integral of the control: linear, so its posterior is known."""

    timestep, controls, start = 0.1, ("u",), {"x": 0.0}

    def step(self, parameters, state, controls):
        return {"x": state["x"] + 0.1 * parameters["speed"][:, None] * controls}


@pytest.mark.parametrize("spread", [0.0, 0.5])
def test_predicted_uncertainty_is_exact_for_a_linear_system(spread):
    spec = Spec(
        simulator=Ramp,
        parameters={"speed": {"range": [0, 2]}},
        log={"observe": {"x": "x"}},
        noise={"x": 0.05},
        start={"spread": {"x": spread}},
    )
    time = np.arange(11) / 10
    slopes = np.array([time, np.ones(11)]) / 0.05
    precision = slopes @ slopes.T + np.diag([12 / 2**2, 3 / max(spread, 1e-9) ** 2])
    found = score_controls(spec, Log("ramp", time, {"u": np.ones(11)})).parameters["speed"]
    assert found.predicted == pytest.approx(np.sqrt(np.linalg.inv(precision)[0, 0]))
    assert found.prior == pytest.approx(2 / np.sqrt(12))


def test_chaos_scores_worse_than_a_smooth_response_a_twentieth_its_size(pendulum):
    system, rng = System(pendulum.spec(noise=NOISE)), np.random.default_rng(0)
    goal = Objective(system, Prior(system.space))
    probes = goal.draw(20, rng)
    smooth = 0.5 * system.space.to_unit(probes.values)[:, :, None] * np.linspace(0, 1, 50)[:, None]
    chaos = 10 * rng.normal(size=smooth.shape) / np.sqrt(50)
    scores = [goal.mean_score(goal.gather(probes, own)) for own in (smooth, chaos.cumsum(axis=2))]
    assert scores[0] < scores[1]


def test_evidence_adds_up_over_ticks(pendulum):
    system, rng = System(pendulum.spec(noise=NOISE)), np.random.default_rng(0)
    goal = Objective(system, Prior(system.space))
    probes = goal.draw(3, rng)
    seen = rng.normal(0, 0.02, (3, goal.members, 10, 2))
    parts = goal.gather(probes, seen[:, :, :4]) + goal.gather(probes, seen[:, :, 4:])
    np.testing.assert_allclose(goal.score(parts), goal.score(goal.gather(probes, seen)))


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_design_keeps_to_the_limits_and_beats_a_gentle_motion(pendulum, objective):
    spec = pendulum.spec(noise=NOISE, experiment=EXPERIMENT)
    plan = design(spec, objective=objective, effort=0.1)
    time, torque = plan.controls.time, plan.controls.controls["motor"]
    assert (len(time), time[-1], torque[0]) == (51, 1.0, 0.0)
    assert torque.min() >= -1
    assert torque.max() <= 2
    assert np.abs(np.diff(torque) / np.diff(time)).max() <= 10
    gentle = Log("gentle", time, {"motor": 0.5 * np.sin(3 * time)})
    assert plan.score < 0.5 * score_controls(spec, gentle, objective=objective).score
    assert plan.score == score_controls(spec, plan.controls, objective=objective).score


def test_a_design_finds_the_object_and_a_miss_is_said_to_teach_nothing(slider):
    plan = design(slider.spec(), effort=0.15)
    assert all(own.predicted < 0.1 * own.prior for own in plan.parameters.values())
    time = plan.controls.time
    miss = score_controls(slider.spec(), Log("miss", time, {"push": -0.05 * time}))
    assert miss.score == pytest.approx(1, abs=0.01)
    assert [own.kind for own in miss.findings] == ["no-effect"] * 2


def test_a_design_stays_in_the_workspace(pendulum):
    boxed = EXPERIMENT | {"workspace": {"joint.hinge.pos": {"low": -0.5, "high": 0.5}}}
    free = design(pendulum.spec(noise=NOISE, experiment=EXPERIMENT), effort=0.1)
    spec = pendulum.spec(noise=NOISE, experiment=boxed)
    assert "workspace" in [own.kind for own in score_controls(spec, free.controls).findings]
    assert np.abs(design(spec, effort=0.3).predicted["joint.hinge.pos"]).max() < 0.55


def test_a_second_design_starts_from_the_first_result(pendulum):
    rng = np.random.default_rng(0)
    samples = np.column_stack([rng.uniform(0.02, 0.4, 500), rng.normal(1.3, 0.004, 500)])
    earlier = Posterior(("damping", "mass"), samples, {"joint.hinge.vel": 0.07})
    plan = design(pendulum.spec(experiment=EXPERIMENT), prior=earlier, effort=0.1)
    assert plan.parameters["mass"].prior == pytest.approx(0.004, rel=0.1)
    assert plan.parameters["mass"].predicted < plan.parameters["mass"].prior
    assert plan.noise["joint.hinge.vel"] == 0.07


def test_a_yes_or_no_parameter_scores_by_how_far_apart_its_motions_are(pendulum):
    locked = {"locked": {"set": "joint.hinge.friction", "choices": [0, 50]}}
    spec = pendulum.spec(parameters=locked, noise=NOISE, start={"spread": {"joint.hinge.pos": 0}})
    time = np.arange(50) / 50
    still, pushed = (score_controls(spec, Log("", time, {"motor": u + 0 * time})) for u in (0, 1))
    assert (still.score, pushed.score) == pytest.approx((1, 0), abs=0.01)


def test_design_needs_an_experiment(pendulum):
    with pytest.raises(SpinfitError, match=r"needs an \[experiment\]"):
        design(pendulum.spec())
