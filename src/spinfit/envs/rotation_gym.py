"""The rotation task as a Gymnasium goal env, registered as ``spinfit/Rotation-v0``."""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from spinfit.actions import RotationAction
from spinfit.envs.rotation import Rotation
from spinfit.errors import SpinfitError
from spinfit.learn.protocols import ACHIEVED, DESIRED, FLAT, Observation


class RotationEnv(gymnasium.Env[Observation, np.ndarray]):
    """Turn to a goal orientation. ``gymnasium.make`` adds the limit of 50 steps.

    Args:
        action: An action's name, or a :class:`RotationAction`.
        reward: ``"dense"`` or ``"sparse"``.
        options: Fields of :class:`RotationAction`, such as ``max_angle`` or ``frame``.
    """

    def __init__(
        self,
        action: str | RotationAction = "delta-tangent",
        reward: str = "dense",
        render_mode: None = None,
        **options: Any,
    ) -> None:
        action = RotationAction(action) if isinstance(action, str) else action
        self._task = Rotation(replace(action, **options), reward)
        self.rotation_slots = self._task.spec.slots
        self.action_space = spaces.Box(-1, 1, (action.size,))
        self.observation_space = spaces.Dict(
            {key: spaces.Box(-1, 1, (9,)) for key in (FLAT, ACHIEVED, DESIRED)}
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Draw a new start and a new goal."""
        super().reset(seed=seed)
        self._state = self._task.reset(self.np_random)
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Turn toward the commanded orientation. ``info["is_success"]`` says if it is the goal."""
        action = np.asarray(action, float)
        if action.shape != self.action_space.shape or not np.isfinite(action).all():
            name, size = self._task.action.name, self._task.action.size
            raise SpinfitError(f"a {name} action is {size} finite numbers, not {action}.")
        self._state, _, _, success = self._task.step(self._state, action)
        observation = self._observe()
        # From the rounded observation, so that compute_reward gives exactly this again.
        reward = float(self.compute_reward(observation[ACHIEVED], observation[DESIRED], None))
        return observation, reward, False, False, {"is_success": bool(success)}

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> np.ndarray:
        """Return the reward for one pair of goals or a batch, as HER needs."""
        goals = np.asarray(achieved_goal, float), np.asarray(desired_goal, float)
        return self._task.goal_reward(*goals)

    def _observe(self) -> Observation:
        observation = self._task.observe(self._state)
        return {key: value.astype(np.float32) for key, value in observation.items()}
