"""Control sequences within an experiment's limits, from a few numbers in the unit cube."""

import numpy as np

from spinfit.errors import SpinfitError
from spinfit.sysid.system import System

_KNOT_SPACING = 0.2  # seconds
_FEWEST_KNOTS, _MOST_KNOTS = 5, 60


class Waveforms:
    """Straight lines through evenly spaced knots, then held to the rate limits.

    ``time`` is ``(T,)``. ``driven`` indexes the simulator's controls that the experiment moves,
    and ``low``, ``high``, ``first`` and ``max_step`` (the largest change a row) describe those.
    """

    def __init__(self, system: System) -> None:
        experiment, simulator = system.spec.experiment, system.simulator
        if experiment is None:
            raise SpinfitError(
                "the spec needs an [experiment] with duration, rate and the controls' ranges"
            )
        limits = list(experiment.controls.values())
        self.time = np.arange(round(experiment.duration * experiment.rate) + 1) / experiment.rate
        self.driven = [simulator.controls.index(name) for name in experiment.controls]
        self._rest = simulator.rest_controls
        asked, allowed = np.array([own.range for own in limits]), simulator.control_limits
        self.low = np.maximum(asked[:, 0], allowed[self.driven, 0])
        self.high = np.minimum(asked[:, 1], allowed[self.driven, 1])
        for name, low, high in zip(experiment.controls, self.low, self.high, strict=True):
            if low >= high:
                raise SpinfitError(f"the range of {name} lies outside the model's ctrlrange")
        first = [
            self._rest[index] if own.start is None else own.start
            for index, own in zip(self.driven, limits, strict=True)
        ]
        self.first = np.clip(first, self.low, self.high)
        self.max_step = np.array([own.max_rate or np.inf for own in limits]) / experiment.rate
        knots = np.clip(round(experiment.duration / _KNOT_SPACING), _FEWEST_KNOTS, _MOST_KNOTS)
        self._knots = int(min(knots, len(self.time) - 1))
        self.size = self._knots * len(limits)
        place = np.linspace(0, self._knots, len(self.time))
        self._blend = np.maximum(0, 1 - np.abs(place[:, None] - np.arange(self._knots + 1)))

    def controls(self, points: np.ndarray) -> np.ndarray:
        """Return all the simulator's controls, ``(n, T, U)``, for points ``(n, size)``."""
        knots = self.low + points.reshape(len(points), self._knots, -1) * (self.high - self.low)
        first = np.broadcast_to(self.first, knots[:, :1].shape)
        path = self._blend @ np.concatenate([first, knots], axis=1)
        # A hair inside the limit, so that the rounded numbers in a file still keep to it.
        step = self.max_step * (1 - 1e-4)
        for row in range(1, len(self.time)):
            path[:, row] = np.clip(path[:, row], path[:, row - 1] - step, path[:, row - 1] + step)
        controls = np.tile(self._rest, (len(points), len(self.time), 1))
        controls[..., self.driven] = np.clip(path, self.low, self.high)
        return controls

    def scaled(self, points: np.ndarray, factor: float) -> np.ndarray:
        """Return the same motions, ``factor`` times as far from where the controls start."""
        first = np.tile((self.first - self.low) / (self.high - self.low), self._knots)
        return first + factor * (points - first)

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return varied points ``(count, size)``: drifts, walks and swings, slow to fast."""
        shape = (count, 1, len(self.driven))
        first = (self.first - self.low) / (self.high - self.low)
        knot = np.arange(1, self._knots + 1)[:, None]
        drift = (rng.random(shape) - first) * knot / self._knots
        walk = rng.standard_normal((count, self._knots, len(self.driven))).cumsum(axis=1)
        frequency = np.pi * self._knots ** -rng.random(shape)
        phase = rng.uniform(0, 2 * np.pi, shape)
        swing = np.sin(frequency * knot + phase)
        drifts, walks, swings = rng.random((3, *shape)) ** 2
        moves = (1 - drifts) * drift + 0.5 * walks * walk / np.sqrt(self._knots) + swings * swing
        amplitude = np.minimum(1.0, 10 ** rng.uniform(-1, 1, (count, 1, 1)))
        return np.clip(first + amplitude * moves, 0, 1).reshape(count, -1)
