import numpy as np
import pytest
from scipy import stats

from spinfit.sysid.schedule import Schedule
from spinfit.sysid.search import SEARCHES, make_search
from spinfit.sysid.surface import Bowl
from spinfit.sysid.truncated import BoxGaussian


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("goal", [[0.9], [0.9, 0.0, 0.4]])
def test_every_search_reaches_the_optimum_past_failures(name, goal):
    search = make_search(name, np.full(len(goal), 0.3), 0.2, 16, np.random.default_rng(0))
    for _ in range(50):
        points = search.ask()
        assert ((points >= 0) & (points <= 1)).all()
        search.tell(points, np.where(points[:, 0] < 0.2, np.inf, np.abs(points - goal).sum(axis=1)))
    np.testing.assert_allclose(search.mean, goal, atol=0.01)


def test_a_gaussian_in_the_cube_has_the_right_marginals():
    # One axis is free, one flat, and one pressed against its wall from 50 deviations outside.
    density = BoxGaussian(np.array([0.1, 0.5, 0.0]), np.diag([100, 0, 1e4]), np.array([0, 0, 5e3]))
    np.testing.assert_allclose(density.mode(), density.centre, atol=1e-9)
    exact = [
        stats.truncnorm(-1, 9, 0.1, 0.1),
        stats.uniform(),
        stats.truncnorm(50, 150, -0.5, 0.01),
    ]
    for column, law in zip(density.sample(2000, np.random.default_rng(0)).T, exact, strict=True):
        assert stats.kstest(column, law.cdf).statistic < 0.04


def test_a_bowl_finds_the_bottom_of_a_stiff_noisy_valley():
    rng = np.random.default_rng(0)
    points = rng.normal([0.5, 0.5], [0.01, 0.1], (80, 2))
    losses = (points - [0.505, 0.45]) ** 2 @ [1e4, 100] + rng.normal(0, 0.05, 80)
    bowl = Bowl(points, losses, least_depth=0.1)
    bottom = bowl.descend(bowl.centre, bowl.gradient(losses, bowl.centre))
    np.testing.assert_allclose(bottom, [0.505, 0.45], rtol=0.01)


def test_uneven_controls_keep_their_impulse_and_take_a_fractional_delay():
    schedule = Schedule(np.zeros(1), np.array([0.0, 0.15]), np.array([[1.0], [3.0]]))
    per_step = schedule.per_step(0.1, 4, np.array([[0.0], [0.125]]))[..., 0]
    np.testing.assert_allclose(per_step, [[1, 2, 3, 3], [1, 1, 1.5, 3]])
