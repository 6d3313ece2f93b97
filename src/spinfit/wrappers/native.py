"""What an existing env natively expects as a rotation command, and where its orientation is."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spinfit.actions import FRAMES, OrientationField
from spinfit.actions.encodings import find_encoding
from spinfit.actions.slots import check_start
from spinfit.errors import SpinfitError, check_name, unknown_name
from spinfit.so3 import euler, quaternion
from spinfit.so3.backend import Array, Ops, Parts, evaluate, float_ops

_QUAT = (4,)


@dataclass(frozen=True)
class FromInfo:
    """An orientation in ``info[key]``, which both ``reset`` and ``step`` must return."""

    encoding: str
    key: str

    def __post_init__(self) -> None:
        find_encoding(self.encoding)

    def numbers(self, info: Mapping[str, Any]) -> Array:
        """Return its numbers as they stand in ``info``."""
        if self.key not in info:
            raise unknown_name("info key", self.key, info)
        return info[self.key]


@dataclass(frozen=True)
class FromCallable:
    """An orientation that ``function(env)`` returns when it is called just before a step."""

    encoding: str
    function: Callable[[Any], Array]

    def __post_init__(self) -> None:
        find_encoding(self.encoding)


@dataclass(frozen=True)
class NativeRotation:
    """One rotation command in an env's own action vector. Nothing here is guessed."""

    start: int
    """The index of its first entry in the env's action."""
    encoding: str
    """One of tangent, quat-xyzw, quat-wxyz, matrix (row-major), 6d, or euler- and an order."""
    _: KW_ONLY
    mode: str
    """Either "global", for the wanted orientation, or "delta", for a change to the current one."""
    orientation: OrientationField | FromInfo | FromCallable
    """Where the current orientation is read."""
    frame: str | None = None
    """The axes of a delta: "body", "world", or "angles" if it is added to the Euler angles."""
    scale: float | tuple[float, ...] = 1.0
    """Radians per unit of a tangent or Euler command: one number, or one for each entry."""
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)
    """The rotation vector, in radians, from the observed body frame to the controlled one."""
    goal: OrientationField | None = None
    """Where the observation holds the orientation that the task asks for."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "start", check_start(self.start))
        in_radians = bool(find_encoding(self.encoding).bounds)
        check_name("mode", self.mode, ("delta", "global"))
        if self.mode == "delta":
            frames = (*FRAMES, "angles") if self.encoding.startswith("euler") else FRAMES
            if self.frame is None:
                raise SpinfitError(f"a delta needs its frame, one of: {', '.join(frames)}.")
            check_name("frame", self.frame, frames)
        elif self.frame not in (None, "world"):
            raise SpinfitError(f"a global command is in the world frame, not {self.frame!r}.")
        if not isinstance(self.orientation, OrientationField | FromInfo | FromCallable):
            raise SpinfitError(
                "orientation must be an OrientationField, FromInfo or FromCallable, which name "
                f"its encoding, not {self.orientation!r}."
            )
        scale, offset = np.asarray(self.scale, float), np.asarray(self.offset, float)
        if scale.shape not in ((), (3,)) or not np.all(np.isfinite(scale) & (scale != 0)):
            raise SpinfitError(f"scale must be one or three non-zero numbers, not {self.scale}.")
        if not in_radians and np.any(scale != 1):
            raise SpinfitError(f"only angles have a scale, and {self.encoding} holds none.")
        if offset.shape != (3,) or not np.all(np.isfinite(offset)):
            raise SpinfitError(f"offset must be a rotation vector of three, not {self.offset}.")
        object.__setattr__(self, "scale", tuple(scale.tolist()) if scale.ndim else float(scale))
        object.__setattr__(self, "offset", tuple(offset.tolist()))

    @cached_property
    def size(self) -> int:
        """How many entries of the env's action it takes."""
        return find_encoding(self.encoding).size

    @property
    def indices(self) -> slice:
        """Its place in the env's action."""
        return slice(self.start, self.start + self.size)

    def command(self, target: Array, current: Array) -> Array:
        """Return the env's command (..., size) from ``current`` to ``target``, both xyzw."""
        return evaluate(command, (target, current), (_QUAT, _QUAT), (self.size,), self)

    def target(self, command: Array, current: Array) -> Array:
        """Return the xyzw orientations (..., 4) that the env's ``command`` (..., size) asks for."""
        return evaluate(_target, (command, current), ((self.size,), _QUAT), _QUAT, self)

    @cached_property
    def scales(self) -> tuple[float, ...]:
        """The scale of each entry."""
        return self.scale if isinstance(self.scale, tuple) else (self.scale,) * self.size


def command(ops: Ops, target: Parts, current: Parts, native: NativeRotation) -> Parts:
    """The kernel of :meth:`NativeRotation.command`."""
    write = find_encoding(native.encoding).from_quaternion
    target, current = _shift(ops, target, native, 1), _shift(ops, current, native, 1)
    if native.mode == "global":
        numbers = write(ops, target)
    elif native.frame == "angles":
        numbers = euler.difference(ops, write(ops, current), write(ops, target))
    else:
        delta = quaternion.relative(ops, current, target, native.frame == "world")
        numbers = write(ops, quaternion.canonical(ops, delta))
    return [x / scale for x, scale in zip(numbers, native.scales, strict=True)]


def _target(ops: Ops, entries: Parts, current: Parts, native: NativeRotation) -> Parts:
    encoding = find_encoding(native.encoding)
    numbers = [x * scale for x, scale in zip(entries, native.scales, strict=True)]
    current = _shift(ops, current, native, 1)
    if native.frame == "angles":
        angles = encoding.from_quaternion(ops, current)
        numbers = [a + b for a, b in zip(angles, numbers, strict=True)]
    target = encoding.to_quaternion(ops, numbers)
    if native.mode == "delta" and native.frame != "angles":
        target = quaternion.turn(ops, current, target, native.frame == "world")
    return _shift(ops, target, native, -1)


def _shift(ops: Ops, q: Parts, native: NativeRotation, direction: int) -> Parts:
    """From the observed frame to the controlled one for a direction of 1, and back for -1."""
    if not any(native.offset):
        return q
    offset = quaternion.exp(float_ops(), [direction * part for part in native.offset])
    return quaternion.compose(ops, q, offset)
