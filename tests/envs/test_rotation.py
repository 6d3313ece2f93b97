import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import integrate

from spinfit import RotationAction, SpinfitError, so3
from spinfit.actions import ACTION_NAMES
from spinfit.envs.rotation import Rotation


@pytest.mark.parametrize("action", ACTION_NAMES)
def test_passes_the_gymnasium_checker(action):
    env = gymnasium.make("spinfit/Rotation-v0", action=action, reward="sparse")
    check_env(env.unwrapped)
    assert env.action_space.shape == (RotationAction(action).size,)


@pytest.mark.parametrize("action", ACTION_NAMES)
def test_turning_straight_to_the_goal_earns_the_known_return(action):
    env = gymnasium.make("spinfit/Rotation-v0", action=action, max_angle=0.4)
    (slot,) = env.get_wrapper_attr("rotation_slots")
    observation, _ = env.reset(seed=3)
    goal = so3.from_matrix(observation["desired_goal"].reshape(3, 3))
    angle = so3.distance(slot.orientation.read(observation), goal)
    for step in range(1, 51):
        output = slot.action.encode(goal, slot.orientation.read(observation))
        observation, reward, terminated, truncated, info = env.step(output)
        assert reward == pytest.approx(-max(angle - 0.4 * step, 0), abs=1e-4)
        assert (terminated, truncated) == (False, step == 50)
    assert info["is_success"]


@pytest.mark.parametrize("max_angle", [0.03, np.pi / 10, 2.0])
def test_the_optimum_is_the_integral_over_starting_angles(max_angle):
    angle = np.linspace(0, np.pi, 40_001)
    left = np.maximum(angle[:, None] - max_angle * np.arange(1, 51), 0)
    for reward, cost in {"dense": left, "sparse": left > 0.1}.items():
        mean = integrate.trapezoid(cost.sum(axis=1) * (1 - np.cos(angle)) / np.pi, angle)
        env = Rotation(RotationAction(max_angle=max_angle), reward)
        assert env.optimal_return() == pytest.approx(-mean, abs=2e-3)


def test_starts_and_goals_are_uniform():
    env, rng = Rotation(RotationAction()), np.random.default_rng(0)
    angles = [so3.distance(*env.reset(rng)) for _ in range(2000)]
    assert np.mean(angles) == pytest.approx(np.pi / 2 + 2 / np.pi, abs=0.05)


@pytest.mark.parametrize("action", [[0.0, 0.0], [0.0, np.nan, 0.0], np.zeros((2, 3))])
def test_a_bad_action_is_refused(action):
    env = gymnasium.make("spinfit/Rotation-v0").unwrapped
    env.reset(seed=0)
    with pytest.raises(SpinfitError, match="3 finite numbers"):
        env.step(action)


def test_stable_baselines_her_relabels_it():
    sb3 = pytest.importorskip("stable_baselines3")
    env = gymnasium.make("spinfit/Rotation-v0", reward="sparse")
    model = sb3.SAC(
        "MultiInputPolicy",
        env,
        replay_buffer_class=sb3.HerReplayBuffer,
        buffer_size=500,
        learning_starts=100,
        policy_kwargs={"net_arch": [16]},
        seed=0,
    ).learn(120)
    assert set(model.replay_buffer.sample(500).rewards.ravel().tolist()) == {-1.0, 0.0}
