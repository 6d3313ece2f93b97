"""Your own env with spinfit's rotation actions: bring a gripper to a pose and an opening.

    spinfit compare examples/my_env.py:make --algo sac --actions delta-tangent global-quat

``GripperEnv`` stands for an env that you already have. All that spinfit needs is a factory such
as ``make``, which says what the env natively expects.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from spinfit import RotationAction, so3
from spinfit.wrappers import (
    MatrixObservationWrapper,
    NativeRotation,
    OrientationField,
    RotationActionWrapper,
)

TURN_PER_UNIT = 0.5  # radians
MOVE_PER_UNIT = 0.05  # metres
OPENING_PER_UNIT = 0.2
WORKSPACE = 0.2  # metres each way
EPISODE_STEPS = 50

# A pose is a position, a wxyz quaternion and the opening of the fingers.
POSITION, QUATERNION, OPENING = slice(0, 3), slice(3, 7), 7


class GripperEnv(gymnasium.Env):
    """The action is a move (3), a world-frame rotation vector (3) and a change of opening (1)."""

    def __init__(self, sparse: bool = False) -> None:
        self.sparse = sparse
        high = np.array([WORKSPACE] * 3 + [1] * 5, np.float32)
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict({key: spaces.Box(-high, high) for key in keys})
        self.action_space = spaces.Box(-1, 1, (7,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.pose, self.goal = self._random_pose(), self._random_pose()
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        action, pose = np.clip(action, -1, 1), self.pose
        pose[POSITION] = (pose[POSITION] + MOVE_PER_UNIT * action[:3]).clip(-WORKSPACE, WORKSPACE)
        turn = so3.exp(TURN_PER_UNIT * action[3:6])
        turned = so3.compose(turn, so3.from_wxyz(pose[QUATERNION]))
        pose[QUATERNION] = so3.to_wxyz(so3.normalize(turned))
        pose[OPENING] = min(max(pose[OPENING] + OPENING_PER_UNIT * action[6], 0), 1)
        reward, success = self._score(pose, self.goal)
        return self._observe(), float(reward), False, False, {"is_success": bool(success)}

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> Any:
        return self._score(achieved_goal, desired_goal)[0]

    def _score(self, pose: np.ndarray, goal: np.ndarray) -> tuple[Any, Any]:
        """The reward, and whether the pose is within 5 cm, 0.2 rad and 0.2 of the opening."""
        gap = pose - goal
        metres, opening = np.linalg.norm(gap[..., POSITION], axis=-1), abs(gap[..., OPENING])
        radians = so3.distance(*(so3.from_wxyz(x[..., QUATERNION]) for x in (pose, goal)))
        success = (metres < 0.05) & (radians < 0.2) & (opening < 0.2)
        return success - 1.0 if self.sparse else -(4 * metres + radians + opening), success

    def _random_pose(self) -> np.ndarray:
        rng = self.np_random
        position = rng.uniform(-0.75 * WORKSPACE, 0.75 * WORKSPACE, 3)
        pose = np.concatenate([position, so3.to_wxyz(so3.uniform(rng)), rng.uniform(size=1)])
        return pose.astype(np.float32)

    def _observe(self) -> dict[str, np.ndarray]:
        pose, goal = self.pose, self.goal
        return {
            "observation": pose.copy(),
            "achieved_goal": pose.copy(),
            "desired_goal": goal.copy(),
        }


def make(action: RotationAction, reward: str = "dense") -> gymnasium.Env:
    """The task with a goal dict, for hindsight replay."""
    env = GripperEnv(sparse=reward == "sparse")
    return _wrap(
        env,
        action,
        orientation=OrientationField("quat-wxyz", start=3, key="observation"),
        goal=OrientationField("quat-wxyz", start=3, key="desired_goal"),
    )


def make_flat(action: RotationAction) -> gymnasium.Env:
    """The task with a dense reward and a flat observation: the goal's pose, then the gripper's."""
    env = gymnasium.wrappers.FilterObservation(GripperEnv(), ["desired_goal", "observation"])
    return _wrap(
        gymnasium.wrappers.FlattenObservation(env),
        action,
        orientation=OrientationField("quat-wxyz", start=11),
        goal=OrientationField("quat-wxyz", start=3),
    )


def _wrap(
    env: gymnasium.Env,
    action: RotationAction,
    orientation: OrientationField,
    goal: OrientationField,
) -> gymnasium.Env:
    native = NativeRotation(
        start=3,
        encoding="tangent",
        mode="delta",
        frame="world",
        scale=TURN_PER_UNIT,
        orientation=orientation,
        goal=goal,
    )
    env = gymnasium.wrappers.TimeLimit(env, EPISODE_STEPS)
    return MatrixObservationWrapper(RotationActionWrapper(env, action, native))
