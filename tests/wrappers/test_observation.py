import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from numpy.testing import assert_allclose

from spinfit import SpinfitError, so3
from spinfit.wrappers import (
    MatrixObservationWrapper,
    NativeRotation,
    OrientationField,
    RotationActionWrapper,
    VectorMatrixObservationWrapper,
    declared_slots,
)

DESIRED = OrientationField("quat-wxyz", 3, "desired_goal")


@pytest.mark.parametrize("encoding", ["quat-wxyz", "euler-ZYX", "tangent", "6d", "matrix"])
def test_declared_orientations_become_matrices_and_the_rest_is_kept(arm, encoding):
    inner = arm(observed=encoding)
    env = MatrixObservationWrapper(RotationActionWrapper(inner, "delta-tangent", inner.native()))
    env.reset(seed=0)
    observation, *_ = env.step([0, 0, 1, 0, 0, 17])
    assert_allclose(observation, [1, *inner.rotation.as_matrix().ravel(), 17], atol=1e-12)
    assert env.observation_space.high.tolist() == [1000, *[1] * 9, 1000]
    assert observation in env.observation_space
    assert declared_slots(env)[0].orientation == OrientationField("matrix", 1)


def test_fields_that_are_not_replaced_are_declared_at_their_new_place(arm):
    inner = arm(observed="6d")
    goal = OrientationField("tangent", 5)
    native = inner.native(orientation=OrientationField("tangent", 1), goal=goal)
    wrapped = RotationActionWrapper(inner, "delta-tangent", native)
    (slot,) = declared_slots(MatrixObservationWrapper(wrapped, native.orientation))
    assert slot.goal == OrientationField("tangent", 11)
    with pytest.raises(SpinfitError, match="contradicts"):
        MatrixObservationWrapper(wrapped, OrientationField("quat-xyzw", 1))
    with pytest.raises(SpinfitError, match="no orientation"):
        MatrixObservationWrapper(inner)


def test_goal_methods_take_the_new_goals_through_both_wrappers(example):
    class Ending(example.GripperEnv):
        def compute_terminated(self, achieved_goal, desired_goal, info):
            return self.compute_reward(achieved_goal, desired_goal, info) > info["above"]

    inner = Ending()
    field = OrientationField("matrix", 3, "achieved_goal")
    native = NativeRotation(3, "tangent", mode="delta", frame="world", orientation=field)
    env = RotationActionWrapper(MatrixObservationWrapper(inner, DESIRED), "global-6d", native)
    seen, poses = zip(*[(env.reset(seed=seed)[0], inner.pose) for seed in range(12)], strict=True)
    goals, poses = np.array([one["achieved_goal"] for one in seen]), np.array(poses)
    assert goals.shape == (12, 13)

    expected = inner.compute_reward(poses, poses[::-1], None)
    for compute_reward in (env.compute_reward, env.get_wrapper_attr("compute_reward")):
        assert_allclose(compute_reward(goals, goals[::-1], None), expected, atol=1e-5)
    terminated = env.compute_terminated(goals, desired_goal=goals[::-1], info={"above": -3.5})
    assert terminated.tolist() == (expected > -3.5).tolist()
    assert 0 < terminated.sum() < 12
    assert not env.has_wrapper_attr("compute_truncated")


@pytest.mark.parametrize("vector", [SyncVectorEnv, AsyncVectorEnv])
def test_a_vector_env_keeps_its_goal_methods(example, vector):
    options = {"context": "spawn"} if vector is AsyncVectorEnv else {}
    env = VectorMatrixObservationWrapper(vector([example.GripperEnv], **options), DESIRED)
    env.reset(seed=0)
    observation, reward, *_ = env.step(env.action_space.sample())
    recomputed = env.compute_reward(observation["achieved_goal"], observation["desired_goal"], {})
    assert not hasattr(env, "compute_truncated")
    env.close()
    assert observation in env.observation_space
    assert_allclose(recomputed, reward, atol=1e-5)


def test_the_last_observation_of_an_episode_is_converted_too(arm):
    factories = [lambda: arm(episode_steps=1), arm]
    inner = SyncVectorEnv(factories, autoreset_mode=AutoresetMode.SAME_STEP)
    env = VectorMatrixObservationWrapper(inner, OrientationField("quat-xyzw", 1))
    env.reset(seed=0)
    *_, info = env.step(np.zeros((2, 6), np.float32))
    assert_allclose(
        info["final_obs"][0][1:10], so3.to_matrix(info["final_info"]["pose"][0]).ravel()
    )
    assert info["final_obs"][1] is None
