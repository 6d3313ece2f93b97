"""Learning does not depend on the units of observations and rewards, or on a fixed goal."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from spinfit.envs.gym_batch import make_batch
from spinfit.learn.host_driver import HostDriver
from spinfit.learn.moments import Moments
from spinfit.learn.settings import make_settings
from spinfit.learn.training import Evaluation, make_learner, run_training


class Reach(gymnasium.Env):
    """Move a point to a fixed goal, in ``metre`` units, for ``bonus + prize * reward``."""

    action_space = spaces.Box(-1, 1, (2,))
    observation_space = spaces.Dict(
        {key: spaces.Box(-np.inf, np.inf, (2,)) for key in ("achieved_goal", "desired_goal")}
    )

    def __init__(self, metre=1.0, prize=1.0, bonus=0.0, sparse=False):
        self.metre, self.prize, self.bonus, self.sparse = metre, prize, bonus, sparse

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point, self.age = self.np_random.uniform(-1, 1, 2), 0
        return self.observe(), {}

    def observe(self):
        goal = np.array([0.5, -0.5])
        return {"achieved_goal": self.point * self.metre, "desired_goal": goal * self.metre}

    def step(self, action):
        self.point, self.age = np.clip(self.point + 0.2 * action, -1, 1), self.age + 1
        seen, near = self.observe(), np.linalg.norm(self.point - [0.5, -0.5]) < 0.1
        reward = self.compute_reward(*seen.values(), None)
        return seen, reward, False, self.age == 20, {"is_success": near}

    def compute_reward(self, achieved, desired, info):
        distance = np.linalg.norm(achieved - desired, axis=-1) / self.metre
        return self.bonus - self.prize * (distance > 0.1 if self.sparse else distance)


ODD_UNITS = [{"metre": 1e-3, "prize": 1e-3}, {"metre": 1e3, "prize": 100.0, "bonus": 1000.0}]


@pytest.mark.parametrize(
    ("algo", "options"),
    [*((algo, units) for algo in ("ppo", "sac") for units in ODD_UNITS), ("sac", {"sparse": True})],
)
def test_the_goal_is_reached(algo, options):
    values = {"steps": 20_000} if algo == "ppo" else {"steps": 6_000, "batch": 64}
    envs = [make_batch(lambda: Reach(**options), 8) for _ in range(2)]
    learner = make_learner(algo, envs[0].spec, make_settings(algo, values))
    driver = HostDriver(*envs, learner, np.random.default_rng(0))
    trained = run_training(driver, Evaluation(0, 0, 40), np.random.default_rng(1))
    assert trained.final.success.mean() > 0.9


def test_running_moments_are_those_of_all_the_steps_that_count():
    rng = np.random.default_rng(0)
    data = rng.normal(100, [1, 5, 0], (7, 30, 3)).astype("f")
    weight = rng.integers(2, size=(7, 30)).astype("f")
    moments = Moments.unit((3,)).including(data[:2], weight[:2]).including(data[2:], weight[2:])
    np.testing.assert_allclose(moments.mean, data[weight > 0].mean(0), rtol=1e-5)
    np.testing.assert_allclose(moments.std, [*data[weight > 0].std(0)[:2], 1], rtol=1e-3)
