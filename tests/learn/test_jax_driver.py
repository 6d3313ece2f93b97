from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from spinfit import RotationAction, SpinfitError
from spinfit.envs.rotation import Rotation
from spinfit.learn.jax_driver import JaxDriver
from spinfit.learn.protocols import EnvSpec
from spinfit.learn.settings import make_settings
from spinfit.learn.training import Evaluation, make_learner, run_training


@dataclass(frozen=True)
class Counter:
    """Earns ``reward`` a step, and terminates after three of its five."""

    reward: float
    spec = EnvSpec((("observation", 1),), (-1.0,), (1.0,))
    horizon = 5

    def reset(self, key):
        return jnp.zeros(1)

    def observe(self, state):
        return {"observation": state}

    def step(self, state, action):
        return state + 1, jnp.float32(self.reward), state[0] >= 2, state[0] == 2


def driver_for(env, **values):
    settings = make_settings("ppo", {"steps": 400, "hidden": (4,)} | values)
    return JaxDriver(env, make_learner("ppo", env.spec, settings), np.random.default_rng(0))


def test_many_episodes_in_one_env_slot_each_get_a_new_goal():
    driver = driver_for(Rotation(RotationAction(), horizon=5), envs=4, rollout=10, steps=80)
    envs, rounds = driver._carry.envs, []
    collect = jax.jit(driver._loop.collect)
    for key in jax.random.split(jax.random.key(0), 2):
        envs, steps = collect(driver.state, envs, key, key)
        rounds.append(jax.device_get(steps))
    goals = np.concatenate([steps.observation["desired_goal"] for steps in rounds])
    assert len(np.unique(goals.reshape(-1, 9), axis=0)) == 4 * 4
    for steps in rounds:
        assert steps.truncated[4::5].all()
        assert steps.truncated.sum() == 2 * 4
        # The last step of an episode keeps its own goal, not that of the next.
        np.testing.assert_array_equal(
            steps.next_observation["desired_goal"], steps.observation["desired_goal"]
        )


def test_evaluation_stops_counting_at_termination():
    trained = run_training(
        driver_for(Counter(2.0)), Evaluation(1, 5, 260), np.random.default_rng(0)
    )
    assert trained.final.returns.tolist() == [6.0] * 260
    assert trained.final.success.all()
    assert trained.curve.tolist() == [[0, 6], [400, 6]]


def test_a_nan_from_the_env_is_not_blamed_on_the_learner():
    with pytest.raises(SpinfitError, match="the env returned NaN"):
        driver_for(Counter(np.nan)).advance(1)


def test_divergence_is_not_blamed_on_the_env():
    driver = driver_for(Counter(1.0), critic_rate=1e38)
    with pytest.raises(SpinfitError, match="diverged"):
        run_training(driver, Evaluation(0, 0, 5), np.random.default_rng(0))
