"""Users' Gymnasium envs behind the host protocol, with the habits that real ones have."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TransformObservation

from spinfit import SpinfitError
from spinfit.envs.gym_batch import make_batch
from spinfit.learn.host_evaluation import evaluate_host
from spinfit.learn.protocols import Transition


class Counter(gymnasium.Env):
    """Counts its steps in one reused array, and earns its action."""

    observation_space = spaces.Box(0, 99, (1, 1))
    action_space = spaces.Box(2, 6, (1,))

    def __init__(self, length=3, **faults):
        self.length, self.faults, self.count = length, faults, np.zeros((1, 1), np.float32)

    def reset(self, *, seed=None, options=None):
        self.count[:] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        ended = self.count.item() == self.length
        answer = {"observation": self.count, "reward": float(action[0])} | self.faults
        return *answer.values(), False, ended, {"is_success": ended}


def vector(mode):
    # Gymnasium's own vector env keeps a last observation without copying it.
    envs = [lambda n=n: TransformObservation(Counter(n), np.copy, None) for n in (2, 3)]
    return lambda: SyncVectorEnv(envs, autoreset_mode=mode)


def singles():
    lengths = iter([2, 3])
    return lambda: Counter(next(lengths))


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_every_kind_of_reset_gives_the_same_true_transitions(mode):
    env = make_batch(vector(mode) if mode else singles(), 2)
    observation, seen = env.reset(0), []
    for _ in range(12):
        step, following = env.step(np.full((2, 1), 0.5))
        if step.weight[1]:
            row = observation["observation"], step.observation["observation"], step.reward
            seen.append([x[1].item() for x in (*row, step.truncated, step.success)])
        else:
            assert step.truncated[1]
        observation = following
    assert seen[:9] == [[0, 1, 5, False, 0], [1, 2, 5, False, 0], [2, 3, 5, True, 1]] * 3


@pytest.mark.parametrize("mode", [None, AutoresetMode.NEXT_STEP])
def test_short_episodes_do_not_count_for_more_in_evaluation(mode):
    env = make_batch(vector(mode) if mode else singles(), 2)
    episodes = evaluate_host(env, lambda _: -np.ones((2, 1)), 20, np.random.default_rng(0))
    assert sorted(episodes.returns) == [4.0] * 10 + [6.0] * 10
    assert episodes.success.all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reward": np.nan}, "NaN in its reward"),
        ({"observation": [[np.inf]]}, r"infinity in observation\[0\]"),
        ({"observation": [1.0, 2.0]}, r"shape \(2,\), but its observation space says \(1, 1\)"),
        ({"reward": [1.0, 2.0]}, "reward must be one number"),
        ({"length": -1}, "TimeLimit"),
    ],
)
def test_a_faulty_env_is_named(options, message):
    env = make_batch(partial(Counter, **options), 1)
    with pytest.raises(SpinfitError, match=message):
        evaluate_host(env, lambda _: np.zeros((1, 1)), 1, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: None, "returned NoneType"),
        (lambda: gymnasium.make("CartPole-v1"), "flat Box"),
        (lambda env=Counter(): env, "same env twice"),  # noqa: B008
    ],
)
def test_an_env_that_cannot_be_trained_is_refused(factory, message):
    with pytest.raises(SpinfitError, match=message):
        make_batch(factory, 2)


class Line(gymnasium.Env):
    """Walk along a line. The episode ends at the goal, +2, or in a crash at -2."""

    observation_space = spaces.Dict(
        {key: spaces.Box(-9, 9, (2,)) for key in ("achieved_goal", "desired_goal")}
    )
    action_space = spaces.Box(-1, 1, (1,))
    penalty = 0.0

    def reset(self, *, seed=None, options=None):
        self.place = np.zeros(2, np.float32)
        return self.observe(), {}

    def observe(self):
        return {"achieved_goal": self.place, "desired_goal": np.float32([2, 0])}

    def step(self, action):
        self.place[0] += action[0]
        reward = (self.place[0] == 2) - 1.0 - self.penalty
        return self.observe(), reward, abs(self.place[0]) == 2, False, {"cost": self.penalty}

    def compute_reward(self, achieved, desired, info):
        return (np.linalg.norm(achieved - desired, axis=-1) < 0.5) - 1.0


class SaysWhenItEnds(Line):
    def compute_terminated(self, achieved, desired, info):
        return np.linalg.norm(achieved - desired, axis=-1) < 0.5


class OneGoalAtATime(Line):
    def compute_reward(self, achieved, desired, info):
        return float(np.linalg.norm(achieved - desired) < 0.5) - 1.0


class PenaltyInInfo(Line):
    penalty = 0.25

    def compute_reward(self, achieved, desired, info):
        return super().compute_reward(achieved, desired, info) - info["cost"]


class PenaltyLeftOut(Line):
    penalty = 0.25


def scaled_by_a_wrapper():
    return gymnasium.wrappers.TransformReward(Line(), lambda reward: 10 * reward)


def relabelled(kind, goals):
    """Walk to the goal, then to the crash, and score those four steps against new goals."""
    env = make_batch(kind, 1)
    observation, steps, infos = env.reset(0), [], []
    for action in (1, 1, -1, -1):
        step, observation = env.step(np.float32([[action]]))
        steps.append(step)
        infos.append(env.infos)
    after = {key: np.concatenate([step.observation[key] for step in steps]) for key in observation}
    reward, terminated, truncated, _, weight = map(np.concatenate, [*zip(*steps, strict=True)][1:])
    batch = Transition(after, None, reward, after, terminated, truncated, weight)
    return env.relabel(batch, np.float32([[goal, 0] for goal in goals]), np.concatenate(infos))


@pytest.mark.parametrize(
    "kind", [Line, SaysWhenItEnds, OneGoalAtATime, PenaltyInInfo, PenaltyLeftOut]
)
def test_her_on_an_env_that_ends_at_success_recomputes_reward_and_termination(kind):
    reward, terminated = relabelled(kind, [1, 5, 5, 5])
    assert (reward + kind.penalty).tolist() == [0, -1, -1, -1]
    # A new success ends, the old success no longer does, and the crash still does.
    assert terminated.tolist() == [True, False, False, True]


def test_her_refuses_a_compute_reward_that_is_not_the_envs_reward():
    with pytest.raises(SpinfitError, match="her=0"):
        relabelled(scaled_by_a_wrapper, [1, 5, 5, 5])
