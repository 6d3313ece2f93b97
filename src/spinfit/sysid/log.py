"""A robot's log in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from spinfit.errors import SpinfitError


@dataclass(frozen=True)
class Log:
    """One run of the robot. A row's observation is the state at its time, and its control is
    held until the next row. A planned experiment is a log with nothing observed.

    Sampling may be uneven and have gaps, quaternions may have either sign and any length, and
    angles may be wrapped.
    """

    name: str
    time: np.ndarray
    """``(T,)`` seconds, strictly increasing. The origin does not matter."""
    controls: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Actuator name to ``(T,)``. NaN keeps the value before it."""
    observed: Mapping[str, np.ndarray] = field(default_factory=dict)
    """A key of the spec's ``log.observe`` to ``(T, size)``, or ``(T,)`` for a single number.
    Units are SI, quaternions are xyzw, and NaN is a missing value."""
    notes: tuple[str, ...] = ()
    """Sentences for the report on what reading the file left out, with counts."""

    def __post_init__(self) -> None:
        time = np.asarray(self.time, float)
        if time.ndim != 1 or len(time) < 2:
            raise SpinfitError(f"log {self.name} needs at least two rows")
        if not np.isfinite(time).all() or (np.diff(time) <= 0).any():
            raise SpinfitError(f"the time in log {self.name} must increase from row to row")
        for name, column in (*self.controls.items(), *self.observed.items()):
            if len(column) != len(time):
                raise SpinfitError(
                    f"{name} in log {self.name} has {len(column)} rows, and time has {len(time)}"
                )
        object.__setattr__(self, "time", time - time[0])
