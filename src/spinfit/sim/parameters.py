"""The unknown parameters, and the unit cube in which searches and derivatives see them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Parameter:
    """One unknown, uniform a priori between ``low`` and ``high`` (in its logarithm if ``log``).

    A ``binary`` parameter is either ``low`` or ``high``, and nothing in between.
    """

    name: str
    low: float
    high: float
    log: bool = False
    binary: bool = False


class ParameterSpace:
    """Maps values, ``(..., P)`` in the model's units, to and from the unit cube."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters = tuple(parameters)
        self.names = tuple(parameter.name for parameter in parameters)
        self.low = np.array([parameter.low for parameter in parameters], float)
        self.high = np.array([parameter.high for parameter in parameters], float)
        self.log = np.array([parameter.log for parameter in parameters], bool)
        self.binary = np.array([parameter.binary for parameter in parameters], bool)
        self._origin = self._warp(self.low)
        self._width = self._warp(self.high) - self._origin

    def __len__(self) -> int:
        return len(self.names)

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        """Return each value's place in its range, from 0 to 1; values outside are clipped."""
        return (self._warp(np.clip(values, self.low, self.high)) - self._origin) / self._width

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """Return the values at ``unit``, which is clipped to the cube."""
        unit = np.where(self.binary, unit >= 0.5, np.clip(unit, 0.0, 1.0))
        values = self._origin + unit * self._width
        return np.clip(np.exp(values, out=values, where=self.log), self.low, self.high)

    def slope(self, values: np.ndarray) -> np.ndarray:
        """Return the change in each value for a unit change in its place, at ``values``."""
        return self._width * np.where(self.log, values, 1.0)

    def _warp(self, values: np.ndarray) -> np.ndarray:
        return np.log(values, out=np.array(values, float), where=self.log)
