import jax
import jax.numpy as jnp
import numpy as np
import pytest

from spinfit.learn.protocols import Transition
from spinfit.learn.replay import Replay
from spinfit.learn.settings import make_settings

ENVS, ROLLOUT, ROUNDS, ROWS = 3, 4, 12, 18


def history():
    """Each achieved goal says when and where it was reached: (time, env, episode)."""
    ends = np.random.default_rng(0).random((ROUNDS * ROLLOUT, ENVS)) < [0.02, 0.2, 0.9]
    time, env = np.indices(ends.shape)
    achieved = np.stack([time, env, np.cumsum(ends, axis=0) - ends], axis=-1).astype(np.float32)
    observation = {"achieved_goal": achieved, "desired_goal": np.full_like(achieved, -1)}
    reward, never = np.full(ends.shape, -1, np.float32), np.zeros_like(ends)
    return Transition(observation, achieved, reward, observation, never, ends, -reward)


def ends_at_success(batch, goal, infos):
    reached = (batch.next_observation["achieved_goal"] == goal).all(axis=-1)
    return reached - 1.0, reached


def sample(xp, her, relabel=ends_at_success):
    values = {"envs": ENVS, "rollout": ROLLOUT, "replay_size": ROWS * ENVS, "her": her}
    replay = Replay(make_settings("sac", values | {"batch": 1000}), relabel)
    compiled = jax.jit if xp is jnp else lambda function: function
    steps, add = history(), compiled(replay.add)
    buffer = replay.empty(xp, steps)
    for start in range(0, ROUNDS * ROLLOUT, ROLLOUT):
        buffer = add(buffer, jax.tree.map(lambda x, at=start: x[at : at + ROLLOUT], steps))
    draws = np.random.default_rng(1).random(replay.draws_shape, np.float32)
    return jax.device_get(compiled(replay.sample)(buffer, draws))


def test_samples_are_the_newest_steps_equally_often():
    time, env, _ = sample(np, 0, None).action.reshape(-1, 3).T
    cells, counts = np.unique(time * ENVS + env, return_counts=True)
    total = ROUNDS * ROLLOUT * ENVS
    assert cells.tolist() == list(range(total - ROWS * ENVS, total))
    assert counts.min() > 0.6 * counts.mean()


@pytest.mark.parametrize("xp", [np, jnp])
def test_new_goals_are_every_later_step_of_the_same_episode_after_the_ring_wraps(xp):
    batch = sample(xp, 1)
    goal = batch.observation["desired_goal"]
    np.testing.assert_array_equal(goal, batch.next_observation["desired_goal"])
    seen = {tuple(pair) for pair in np.concatenate([batch.action, goal], -1).reshape(-1, 6)}
    stored = history().action[-ROWS:].reshape(-1, 3)
    allowed = {(*a, *b) for a in stored for b in stored if (a[1:] == b[1:]).all() and b[0] >= a[0]}
    assert seen <= allowed
    assert len(seen) > 0.97 * len(allowed)


def test_relabelling_recomputes_both_reward_and_termination_for_its_share():
    batch = sample(np, 0.8)
    goal = batch.observation["desired_goal"]
    assert (goal[..., 0] >= 0).mean() == pytest.approx(0.8, abs=0.03)
    reached = (goal == batch.action).all(axis=-1)
    assert reached.any()
    np.testing.assert_array_equal(batch.terminated, reached)
    np.testing.assert_array_equal(batch.reward, reached - 1.0)
