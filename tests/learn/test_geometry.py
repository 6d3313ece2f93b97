"""The features that the networks see, and the commands in which learners explore."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation

from spinfit import RotationAction, so3
from spinfit.actions import ACTION_NAMES, OrientationField, RotationSlot
from spinfit.learn.commands import Commands
from spinfit.learn.features import Features
from spinfit.learn.moments import Moments
from spinfit.learn.protocols import EnvSpec
from spinfit.learn.sac import SAC
from spinfit.learn.settings import make_settings

COUNT = 40


def pose_spec(action):
    """Goals are a position and a quaternion. The action is 2 entries, a rotation, 1 entry."""
    fields = (OrientationField("quat-xyzw", 3, key) for key in ("achieved_goal", "desired_goal"))
    bound = (1.0,) * (action.size + 3)
    slot = RotationSlot(2, action, *fields)
    return EnvSpec(
        (("achieved_goal", 7), ("desired_goal", 7)), tuple(-np.array(bound)), bound, (slot,)
    )


def poses(count=COUNT):
    rng = np.random.default_rng(0)
    return {
        key: np.concatenate([rng.normal(size=(count, 3)), so3.uniform(rng, count)], -1, dtype="f")
        for key in ("achieved_goal", "desired_goal")
    }


def view_of(features, observation):
    return features.view(observation, Moments.unit((features.plain_size,)))


@pytest.mark.parametrize("name", ["delta-tangent", "global-quat"])
def test_the_sign_of_an_observed_quaternion_changes_nothing(name):
    features, observation = Features(pose_spec(RotationAction(name)), True), poses()
    flipped = {key: value * np.float32([1, 1, 1, -1, -1, -1, -1]) for key, value in poses().items()}
    inputs = [view_of(features, each).inputs for each in (observation, flipped)]
    np.testing.assert_allclose(*inputs, atol=1e-5)


@pytest.mark.parametrize("frame", ["body", "world"])
def test_the_error_is_the_turn_to_the_goal_in_the_actions_frame(frame):
    features, observation = Features(pose_spec(RotationAction(frame=frame)), True), poses()
    current, goal = (Rotation.from_quat(value[:, 3:]) for value in observation.values())
    turn = current.inv() * goal if frame == "body" else goal * current.inv()
    (error,) = view_of(features, observation).error
    np.testing.assert_allclose(error * np.pi / 10, turn.as_rotvec(), atol=1e-5)
    gap = observation["desired_goal"][:, :3] - observation["achieved_goal"][:, :3]
    np.testing.assert_array_equal(features.plain(observation)[:, 6:], gap)


def test_without_geometry_the_networks_see_the_fields_as_they_are():
    observation = poses()
    inputs = view_of(Features(pose_spec(RotationAction()), False), observation).inputs
    np.testing.assert_allclose(inputs, np.concatenate(list(observation.values()), -1), rtol=1e-4)


@pytest.mark.parametrize("name", ACTION_NAMES)
def test_the_env_executes_the_command_that_the_critic_sees(name):
    frame = "world" if name == "delta-quat" else "body"
    action = RotationAction(name, frame=frame)
    commands = Commands(Features(pose_spec(action), True), True)
    view = view_of(commands.features, poses())
    asked = np.random.default_rng(1).normal(size=(COUNT, 6)).astype("f")
    command, output = np.asarray(commands.limit(asked)), np.asarray(commands.to_output(view, asked))
    assert np.abs(output).max() <= 1
    np.testing.assert_array_equal(output[:, [0, 1, -1]], asked[:, :3].clip(-1, 1))
    current = Rotation.from_quat(view.current[0])
    reached = Rotation.from_quat(action.decode(output[:, 2:-1], view.current[0]))
    turn = current.inv() * reached if frame == "body" else reached * current.inv()
    np.testing.assert_allclose(turn.as_rotvec() / action.max_angle, command[:, 3:], atol=2e-4)
    np.testing.assert_allclose(commands.from_output(view, output), command, atol=2e-4)


def test_an_overshooting_turn_can_be_shortened_but_gains_nothing_by_growing():
    commands = Commands(Features(pose_spec(RotationAction()), True), True)
    overshoot = jnp.array([0, 0, 0, 2.0, 0, 0])
    assert jax.grad(lambda c: commands.limit(c)[3])(overshoot)[3] > 0
    assert jax.grad(lambda c: -commands.limit(c)[3])(overshoot)[3] == pytest.approx(0)


def test_sac_log_density_is_that_of_the_squashed_entries_and_of_the_orientation():
    action = RotationAction(max_angle=3.0)
    learner = SAC(pose_spec(action), make_settings("sac", {"hidden": (4,)}))
    layers = jax.tree.map(np.zeros_like, learner.init(np.random.default_rng(0)).policy.params)
    layers[-1][1][:6] = [0.3, -1, 0.2, 0.4, 0.1, 0.5]
    view = view_of(learner.commands.features, poses(1))

    def sampled(noise):
        command = np.asarray(learner.sample(layers, view, np.float32([noise]))[0][0], float)
        return command[:3], Rotation.from_rotvec(command[3:] * action.max_angle)

    def moved(noise):
        (plain, rotation), (plain_0, rotation_0) = sampled(noise), sampled(centre)
        return np.r_[plain - plain_0, (rotation_0.inv() * rotation).as_rotvec() / action.max_angle]

    centre = np.array([0.5, -0.3, 1.0, 0.2, -0.4, 0.3])
    jacobian = [(moved(centre + step) - moved(centre - step)) / 0.02 for step in 0.01 * np.eye(6)]
    expected = stats.norm.logpdf(centre).sum() - np.linalg.slogdet(jacobian)[1]
    assert learner.sample(layers, view, np.float32([centre]))[1][0] == pytest.approx(expected, 0.01)
