"""The skill that shuffleboard and sphere share: send an object along y with the paddle."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from spinfit.envs.scenes.task import RATE, Channels, Verdict
from spinfit.sim.simulator import Simulator

LANE = 0.5
# Slower than this, in metres a second, an object is at rest.
_AT_REST = 0.005


@dataclass(frozen=True)
class Strike:
    """The paddle speeds up smoothly over ``run_up`` metres, and then slows down and lets go.

    The action is its top speed. Goals are distances from ``line``, the y of the object's centre at
    that moment, so the whole distance is covered freely.

    Attributes:
        body: The object.
        tolerance: How far from the goal the object may come to rest, along y.
        half_width: How far it may stray in x; without it, the goal is a disc.
        seconds: How long a shot lasts, the wait for the object to stop included.
    """

    body: str
    home: tuple[float, float, float]
    run_up: float
    line: float
    goals: Mapping[str, float]
    tolerance: float
    half_width: float | None
    bounds: Mapping[str, tuple[float, float]]
    seconds: float
    spread: Mapping[str, tuple[float, ...]]
    props: str
    tool: str = "paddle"

    def rehearse(
        self, simulator: Simulator, values: np.ndarray, actions: np.ndarray, goals: np.ndarray
    ) -> np.ndarray:
        """See :meth:`spinfit.envs.scenes.task.Skill.rehearse`."""
        travel = self._travel(actions[:, 0])
        controls = np.stack([np.zeros_like(travel), travel], -1)
        starts = np.tile(simulator.start, (len(values), 1))
        seen = simulator.rollout(values, starts, controls).observations
        return self._miss(seen[:, -1, simulator.observed.values[f"body.{self.body}.pos"]], goals)

    def commands(self, action: np.ndarray, seen: Channels) -> np.ndarray:
        """See :meth:`spinfit.envs.scenes.task.Skill.commands`."""
        travel = self._travel(action)[0]
        return np.array([*self.home, 0, 0]) + np.outer(travel, [0, 1, 0, 0, 0])

    def judge(self, motion: Channels, goal: float) -> Verdict:
        """See :meth:`spinfit.envs.scenes.task.Skill.judge`."""
        path = motion[f"body.{self.body}.pos"]
        speed = np.linalg.norm(path[-1] - path[-6]) * RATE / 5
        success = self._miss(path[-1], goal) < 1 and speed < _AT_REST
        return Verdict(bool(success), {"overshoot": float(path[-1, 1] - self.line - goal)})

    def _travel(self, speeds: np.ndarray) -> np.ndarray:
        """Return ``(n, T)`` metres from home, at a speed that goes as a sine squared."""
        phase = np.arange(round(self.seconds * RATE)) / RATE * speeds[:, None] / (2 * self.run_up)
        phase = np.minimum(phase, 2)
        return self.run_up * (phase - np.sin(np.pi * phase) / np.pi)

    def _miss(self, position: np.ndarray, goal: np.ndarray | float) -> np.ndarray:
        across, along = position[..., 0] - LANE, position[..., 1] - self.line - goal
        if self.half_width is None:
            return np.hypot(across, along) / self.tolerance
        return np.maximum(np.abs(along) / self.tolerance, np.abs(across) / self.half_width)
