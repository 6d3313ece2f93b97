import numpy as np
import pytest

from spinfit.asid.act import Planner
from spinfit.asid.methods import from_truth
from spinfit.asid.stand_in import StandIn
from spinfit.errors import SpinfitError
from spinfit.sysid import Posterior


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("rod", lambda value: value - 0.014 * np.sign(value)),
        ("shuffleboard", lambda value: 1.15 * value),
        ("sphere", lambda value: 1.15 * value),
    ],
)
def test_the_arm_succeeds_with_the_truth_and_fails_with_a_near_guess(name, wrong):
    planner = Planner(name, threads=1)
    with StandIn(name) as stand_in:

        def succeeds(values, goal):
            planner.perform(stand_in.robot(True), planner.plan(from_truth(values).posterior, goal))
            return planner.skill.judge(stand_in.episode().motion, planner.skill.goals[goal]).success

        for trial, goal in enumerate([*planner.skill.goals] * 2):
            stand_in.begin(60, trial)
            truth = stand_in.truth(acting=True)
            assert succeeds(truth, goal)
            assert not succeeds({key: wrong(value) for key, value in truth.items()}, goal)


@pytest.mark.parametrize("how", ["cem", "ppo"])
def test_the_plan_goes_for_the_likelier_mode_and_not_for_the_mean(how):
    rng = np.random.default_rng(0)
    samples = np.concatenate([rng.normal(0.04, 0.002, 750), rng.normal(-0.06, 0.002, 250)])
    posterior = Posterior(
        ("delay", "com"), np.column_stack([0 * samples, rng.permutation(samples)])
    )
    planner = Planner("rod", threads=1)
    action = planner.plan(posterior, "tower", how)
    assert action == pytest.approx([0.04], abs=0.005)


def test_the_chance_of_success_is_the_share_of_the_posterior_that_succeeds():
    posterior = Posterior(("com",), np.array([[0.03], [0.036], [0.024], [0.06]]))
    assert Planner("rod", threads=1).chance(posterior, np.array([0.03]), "tower") == 0.75


def test_a_fit_of_something_else_is_refused():
    with pytest.raises(SpinfitError, match="needs com, and the fit is of mass"):
        Planner("rod").plan(Posterior(("mass",), np.ones((3, 1))), "tower")
    with pytest.raises(SpinfitError, match="nothing to carry out"):
        Planner("laptop")
