"""The real system: all that the pipeline asks of a robot."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from spinfit.errors import SpinfitError
from spinfit.sim.simulator import Layout


class RealSystem(Protocol):
    """A robot and its sensors, driven at the spec's ``experiment.rate``."""

    def reset(self) -> None:
        """Return once the robot and the objects are at rest at the start of an episode."""

    def step(self, controls: np.ndarray) -> None:
        """Send a command, and return when the next one is due.

        While exploring, it has the spec's ``experiment.controls`` in their order.
        """

    def observe(self) -> Mapping[str, ArrayLike]:
        """Return the latest value of each channel in the spec's ``log.observe``.

        Units are SI and quaternions are xyzw. NaN marks a value that was not seen.
        """


def read_sensors(robot: RealSystem, layout: Layout) -> np.ndarray:
    """Return one checked reading as a row of ``layout``, with its quaternions at unit length."""
    seen, row = robot.observe(), np.empty(layout.size)
    for channel in layout.channels:
        if channel.name not in seen:
            given = ", ".join(map(str, seen)) or "nothing"
            raise SpinfitError(f"the robot's observe() gave {given}, but no {channel.name}.")
        value = np.asarray(seen[channel.name], float).ravel()
        if value.size != channel.size:
            raise SpinfitError(
                f"the robot's observe() gave {value.size} numbers for {channel.name}, "
                f"which has {channel.size}."
            )
        if channel.kind == "quat":
            value = value / (np.linalg.norm(value) or np.nan)
        # A channel is seen whole or not at all.
        row[layout.values[channel.name]] = value if np.isfinite(value).all() else np.nan
    return row
