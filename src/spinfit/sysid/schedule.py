"""Between a log's own clock and the simulator's even steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spinfit.errors import SpinfitError, check_name
from spinfit.sim.simulator import Layout, Simulator
from spinfit.sysid.log import Log

_ON_A_STEP = 2e-3  # of a step: more than the rounding of a printed or Unix time


@dataclass(frozen=True)
class Schedule:
    """When to observe, ``time`` ``(rows,)``, and the ``controls`` ``(M, U)`` that take effect at
    ``control_time`` ``(M,)``. The simulation starts at time zero; earlier controls matter only
    under a delay, and the first and last are held for ever."""

    time: np.ndarray
    control_time: np.ndarray
    controls: np.ndarray

    def per_step(self, step: float, steps: int, delays: np.ndarray) -> np.ndarray:
        """Return each control's mean over each step, ``(n, steps, U)``, ``delays`` ``(n, U)`` late.

        The mean keeps the impulse of unevenly timed controls, and is continuous in the delay.
        """
        result = np.empty((len(delays), steps, self.controls.shape[1]))
        knots = in_steps(self.control_time, step)
        margin = steps + np.abs(knots).max() + delays.max(initial=0.0) / step + 1
        knots = np.concatenate([[-margin], knots[1:], [margin]])
        for index, (column, delay) in enumerate(zip(self.controls.T, delays.T, strict=True)):
            shifts = delay[:1] if (delay == delay[0]).all() else delay
            edges = np.arange(steps + 1) - shifts[:, None] / step
            area = np.concatenate([[0.0], np.cumsum((column - column[0]) * np.diff(knots))])
            result[..., index] = column[0] + np.diff(np.interp(edges, knots, area))
        return result

    def head(self, rows: int) -> "Schedule":
        """Return the same controls, observed at the first ``rows`` times only."""
        return Schedule(self.time[:rows], self.control_time, self.controls)

    def frozen(self) -> "Schedule":
        """Return a schedule that holds the controls of time zero."""
        row = max(0, int(np.searchsorted(self.control_time, 0.0, "right")) - 1)
        return Schedule(self.time, np.zeros(1), self.controls[row : row + 1])


def in_steps(time: np.ndarray, step: float) -> np.ndarray:
    """Return times as numbers of steps, whole where they are whole but for rounding."""
    steps = time / step
    whole = np.rint(steps)
    return np.where(np.abs(steps - whole) < _ON_A_STEP, whole, steps)


def sample(
    layout: Layout, observations: np.ndarray, time: np.ndarray, step: float, delays: np.ndarray
) -> np.ndarray:
    """Interpolate ``(n, steps, D)`` at ``time``, with the channels ``delays`` ``(n, C)`` late."""
    position = in_steps(time, step)
    if not delays.any():
        return _interpolate(layout, observations, position[None])
    parts = []
    for channel, delay in zip(layout.channels, delays.T, strict=True):
        own = observations[..., layout.values[channel.name]]
        parts.append(_interpolate(Layout([channel]), own, position - delay[:, None] / step))
    return np.concatenate(parts, axis=-1)


def control_table(simulator: Simulator, log: Log, required: Sequence[str]) -> np.ndarray:
    """Return all the simulator's controls at the log's rows, ``(T, U)``, with holes filled."""
    table = np.tile(simulator.rest_controls, (len(log.time), 1))
    for name in required:
        if name not in log.controls:
            raise SpinfitError(f"log {log.name} has no control {name!r}")
    for name, column in log.controls.items():
        check_name("actuator", name, simulator.controls)
        column = np.asarray(column, float).ravel()
        known = np.flatnonzero(np.isfinite(column))
        if not known.size:
            raise SpinfitError(f"control {name!r} in log {log.name} has no values")
        latest = np.searchsorted(known, np.arange(len(column)), "right") - 1
        table[:, simulator.controls.index(name)] = column[known[np.maximum(latest, 0)]]
    return table


def _interpolate(layout: Layout, observations: np.ndarray, position: np.ndarray) -> np.ndarray:
    """``position`` is in steps, ``(1, rows)`` or ``(n, rows)``."""

    def at(index: np.ndarray) -> np.ndarray:
        if len(index) == 1:
            return observations.take(index[0], axis=1)
        return np.take_along_axis(observations, index[..., None], axis=1)

    last = observations.shape[1] - 1
    position = np.clip(position, 0, last)
    below = position.astype(int)
    fraction = (position - below)[..., None]
    first = at(below)
    if not fraction.any():
        return first
    return layout.displace(
        first, fraction * layout.difference(first, at(np.minimum(below + 1, last)))
    )
