"""Every learner, under both drivers, on a probe env whose values and best actions are known."""

from dataclasses import dataclass

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from spinfit.envs.gym_batch import make_batch
from spinfit.learn.host_driver import HostDriver
from spinfit.learn.jax_driver import JaxDriver
from spinfit.learn.protocols import EnvSpec
from spinfit.learn.settings import make_settings
from spinfit.learn.training import make_learner

DISCOUNT, HORIZON = 0.5, 2
ENDS, LEADS_TO_END, ENDLESS, LEFT, RIGHT = range(5)


def probe_step(xp, state, action):
    wanted = xp.where(state == LEFT, -0.5, 0.5)
    reward = xp.where(state >= LEFT, -4 * (action[0] - wanted) ** 2, state != LEADS_TO_END)
    terminated = (state != LEADS_TO_END) & (state != ENDLESS)
    return xp.where(state == LEADS_TO_END, ENDS, state), reward, terminated


@dataclass(frozen=True)
class JaxProbe:
    spec = EnvSpec((("observation", 5),), (-1.0,), (1.0,))
    horizon = HORIZON

    def reset(self, key):
        return jax.random.randint(key, (), 0, 5)

    def observe(self, state):
        return {"observation": jax.nn.one_hot(state, 5)}

    def step(self, state, action):
        return *probe_step(jnp, state, action), jnp.nan


class GymProbe(gymnasium.Env):
    observation_space = spaces.Box(0, 1, (5,))
    action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.integers(5)
        return np.eye(5, dtype=np.float32)[self.state], {}

    def step(self, action):
        self.state, reward, terminated = probe_step(np, self.state, action)
        return np.eye(5, dtype=np.float32)[self.state], float(reward), bool(terminated), False, {}


def next_step_vector_env():
    return gymnasium.vector.SyncVectorEnv(
        [lambda: gymnasium.wrappers.TimeLimit(GymProbe(), HORIZON)] * 8,
        autoreset_mode=gymnasium.vector.AutoresetMode.NEXT_STEP,
    )


def make_driver(kind, algo, seed=0):
    values = {
        "ppo": {"steps": 24_000, "rollout": 25, "initial_log_std": -1.5},
        # The known values leave out SAC's entropy bonus.
        "sac": {"steps": 8_000, "batch": 64, "initial_temperature": 0.01},
        "td3": {"steps": 8_000, "batch": 64},
    }[algo]
    settings = make_settings(algo, values | {"discount": DISCOUNT, "hidden": (32, 32)})
    learner, rng = make_learner(algo, JaxProbe.spec, settings), np.random.default_rng(seed)
    if kind == "jax":
        return JaxDriver(JaxProbe(), learner, rng)
    env = make_batch(next_step_vector_env, 8)
    return HostDriver(env, env, learner, rng)


@pytest.mark.parametrize("kind", ["jax", "host"])
@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_values_and_actions(kind, algo):
    driver = make_driver(kind, algo)
    learner = driver.learner
    driver.advance(learner.settings.rounds)
    states = {"observation": np.eye(5, dtype=np.float32)}
    values = jax.jit(learner.value)(driver.state, states)
    actions = learner.actor(learner.actor_weights(jax.device_get(driver.state)), states)

    # Also: the false step with which the host's vector env resets is never trained on. It starts
    # from this state, earns nothing, and leads anywhere.
    assert values[ENDS] == pytest.approx(1, abs=0.05)
    assert values[LEADS_TO_END] == pytest.approx(DISCOUNT, abs=0.05)
    # An episode that hits its time limit bootstraps, and from its true last observation.
    assert values[ENDLESS] == pytest.approx(1 / (1 - DISCOUNT), abs=0.07)
    assert actions[[LEFT, RIGHT], 0] == pytest.approx([-0.5, 0.5], abs=0.12)

    # How a run is cut into calls does not change it, and the seed does.
    whole, cut, other = (make_driver(kind, algo, seed) for seed in (1, 1, 2))
    for run, slices in ((whole, [30]), (cut, [7, 0, 23]), (other, [30])):
        for rounds in slices:
            run.advance(rounds)
    first_layer = [learner.actor_weights(run.state).layers[0][0] for run in (whole, cut, other)]
    np.testing.assert_array_equal(first_layer[0], first_layer[1])
    assert not np.array_equal(first_layer[0], first_layer[2])
