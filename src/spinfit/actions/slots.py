"""Where an env keeps its rotations: the declaration that turns on geometric learning."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from spinfit.actions.action import RotationAction
from spinfit.actions.encodings import find_encoding
from spinfit.errors import SpinfitError, unknown_name
from spinfit.so3 import matrix
from spinfit.so3.backend import Array, Kernel, evaluate


@dataclass(frozen=True)
class OrientationField:
    """Where an observation holds an orientation, which turns body into world coordinates."""

    encoding: str
    """One of quat-xyzw, quat-wxyz, matrix (row-major), 6d, tangent, or euler- and an order."""
    start: int = 0
    """The index of its first number."""
    key: str | None = None
    """The entry of a dict observation. None for a flat one."""

    def __post_init__(self) -> None:
        find_encoding(self.encoding)
        object.__setattr__(self, "start", check_start(self.start))

    @cached_property
    def size(self) -> int:
        """How many numbers it takes."""
        return find_encoding(self.encoding).size

    @cached_property
    def indices(self) -> slice:
        """Its place on the last axis."""
        return slice(self.start, self.start + self.size)

    @property
    def reader(self) -> Kernel:
        """The kernel from its numbers to a unit xyzw quaternion."""
        # An observed matrix is a rotation already, and needs no costly projection.
        is_matrix = self.encoding == "matrix"
        return matrix.from_matrix if is_matrix else find_encoding(self.encoding).to_quaternion

    def numbers(self, observation: Any) -> Array:
        """Return its numbers (..., size) as they stand in ``observation``."""
        if not isinstance(observation, np.ndarray) and isinstance(observation, Mapping):
            if self.key is None:
                raise SpinfitError(f"{self} needs a key, one of: {', '.join(observation)}.")
            if self.key not in observation:
                raise unknown_name("key", self.key, observation)
            observation = observation[self.key]
        elif self.key is not None:
            raise SpinfitError(f"{self} has a key, but the observation is not a dict.")
        if not hasattr(observation, "shape"):
            observation = np.asarray(observation)
        indices = self.indices
        if observation.ndim == 0 or observation.shape[-1] < indices.stop:
            raise SpinfitError(
                f"{self} ends at index {indices.stop}, but its array has shape "
                f"{tuple(observation.shape)}."
            )
        return observation[..., indices]

    def read(self, observation: Any) -> Array:
        """Return unit xyzw quaternions (..., 4), for any array library and leading axes."""
        return evaluate(self.reader, (self.numbers(observation),), ((self.size,),), (4,))


@dataclass(frozen=True)
class RotationSlot:
    """One rotation in a policy's action vector. An env lists them in ``rotation_slots``."""

    start: int
    """The index of its first entry in the action."""
    action: RotationAction
    orientation: OrientationField | None
    """The orientation that it turns. None if the observation does not hold it."""
    goal: OrientationField | None = None
    """The orientation that the task asks for, if the observation holds one."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "start", check_start(self.start))
        if not isinstance(self.action, RotationAction):
            raise SpinfitError(f"a slot's action must be a RotationAction, not {self.action!r}.")
        for field in (self.orientation, self.goal):
            if not isinstance(field, OrientationField | None):
                raise SpinfitError(f"expected an OrientationField or None, not {field!r}.")

    @property
    def indices(self) -> slice:
        """Its place on the last axis of the action."""
        return slice(self.start, self.start + self.action.size)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "RotationSlot":
        """Return the slot that ``dataclasses.asdict`` turned into ``values``."""
        orientation, goal = (
            values[name] and OrientationField(**values[name]) for name in ("orientation", "goal")
        )
        return cls(values["start"], RotationAction(**values["action"]), orientation, goal)


def check_start(start: Any) -> int:
    """Return ``start`` as a plain index, or refuse it."""
    if not isinstance(start, Integral) or start < 0:
        raise SpinfitError(f"start must be an index of 0 or more, not {start!r}.")
    return int(start)
