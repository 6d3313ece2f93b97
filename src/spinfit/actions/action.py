"""How a policy's output becomes a target orientation, and back."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

from spinfit.actions.encodings import REPRESENTATIONS, Encoding
from spinfit.errors import SpinfitError, check_name
from spinfit.so3 import euler, quaternion
from spinfit.so3.backend import Array, Ops, Parts, evaluate, float_ops

ACTION_NAMES = tuple(f"{kind}-{name}" for kind in ("delta", "global") for name in REPRESENTATIONS)
FRAMES = ("body", "world")
CENTERINGS = ("none", "additive", "scaled")

_QUAT = (4,)


@dataclass(frozen=True)
class RotationAction:
    """One way for a policy to command an orientation.

    The methods take NumPy, JAX or PyTorch arrays with any leading axes. Orientations are xyzw
    quaternions that turn body coordinates into world coordinates. An option that does not
    concern the named action has no effect, so one set of options serves a whole comparison.
    """

    name: str = "delta-tangent"
    """One of ``ACTION_NAMES``. A global action is the target; a delta turns the current one."""
    max_angle: float = math.pi / 10
    """The largest turn in one step, in radians, up to pi."""
    frame: str = "body"
    """The axes of a delta, "body" or "world". Delta Euler adds to the angles, so has no frame."""
    scaled: bool = True
    """Whether a delta tangent of length 1 is ``max_angle``, rather than pi."""
    centering: str = "scaled"
    """Makes a zero delta quaternion, matrix or 6D output hold still. With e the identity's
    numbers, "additive" is x + e and "scaled" is x (e + 1) + e."""

    def __post_init__(self) -> None:
        check_name("action", self.name, ACTION_NAMES)
        check_name("frame", self.frame, FRAMES)
        check_name("centering", self.centering, CENTERINGS)
        if self.scaled not in (True, False):
            raise SpinfitError(f"scaled must be True or False, not {self.scaled!r}.")
        # The slack admits pi as people type it.
        if not (isinstance(self.max_angle, Real) and 0 < self.max_angle <= math.pi + 0.01):
            raise SpinfitError(
                f"max_angle must be above 0 and at most pi radians, not {self.max_angle!r}."
            )
        object.__setattr__(self, "max_angle", float(self.max_angle))
        object.__setattr__(self, "scaled", bool(self.scaled))
        additive_matrix = self.centering == "additive" and self.name in ("delta-matrix", "delta-6d")
        if additive_matrix and self.max_angle > math.pi / 2:
            raise SpinfitError(
                f"with additive centering, {self.name} cannot turn by more than pi/2, but "
                f"max_angle is {self.max_angle:.3g}. Use centering='scaled'."
            )

    @cached_property
    def is_delta(self) -> bool:
        """Whether the output is relative to the current orientation."""
        return self.name.startswith("delta-")

    @cached_property
    def representation(self) -> str:
        """The second half of the name: "tangent", "euler", "quat", "matrix" or "6d"."""
        return self.name.partition("-")[2]

    @cached_property
    def size(self) -> int:
        """The width of the policy's output. Each entry is in [-1, 1]."""
        return self._encoding.size

    def decode(self, output: Array, current: Array) -> Array:
        """Return the orientations (..., 4) that ``output`` (..., size) commands.

        They are unit quaternions at most ``max_angle`` from ``current`` (..., 4): a farther
        target is approached along the shortest path.
        """
        return evaluate(decode, (output, current), ((self.size,), _QUAT), _QUAT, self)

    def encode(self, target: Array, current: Array) -> Array:
        """Return the output (..., size) that turns ``current`` (..., 4) to ``target`` (..., 4).

        For a target beyond ``max_angle``, the output decodes to one full step toward it.
        """
        return evaluate(_encode, (target, current), (_QUAT, _QUAT), (self.size,), self)

    def project(self, output: Array) -> Array:
        """Return the nearest output (..., size) that is an exact quaternion, matrix or 6D form.

        It decodes to the same rotation. Tangent and Euler outputs are returned unchanged.
        """
        return evaluate(_project, (output,), ((self.size,),), (self.size,), self)

    @cached_property
    def _encoding(self) -> Encoding:
        return REPRESENTATIONS[self.representation]

    @cached_property
    def is_scaled_tangent(self) -> bool:
        """Whether the output is itself the turn, in units of ``max_angle``."""
        return self.name == "delta-tangent" and self.scaled

    @cached_property
    def _half_angle(self) -> tuple[float, float]:
        half = min(self.max_angle, math.pi) / 2
        return math.sin(half), math.cos(half)

    @cached_property
    def _affine(self) -> tuple[tuple[float, float], ...]:
        """Per entry, the gain and the offset from the output to the representation's numbers."""
        if self.is_scaled_tangent:
            return ((self.max_angle, 0.0),) * 3
        if self._encoding.bounds:
            return tuple((bound, 0.0) for bound in self._encoding.bounds)
        if not self.is_delta or self.centering == "none":
            return ((1.0, 0.0),) * self.size
        identity = self._encoding.from_quaternion(float_ops(), (0.0, 0.0, 0.0, 1.0))
        return tuple((e + 1 if self.centering == "scaled" else 1.0, e) for e in identity)


def decode(ops: Ops, output: Parts, current: Parts, action: RotationAction) -> Parts:
    """The kernel of :meth:`RotationAction.decode`."""
    current = quaternion.normalize(ops, current)
    numbers = _to_numbers(output, action)
    encoding, world = action._encoding, action.frame == "world"
    if action.is_scaled_tangent:
        # Shortened before the exponential, so a corner of the cube never wraps past pi.
        return quaternion.turn(ops, current, quaternion.exp(ops, numbers, action.max_angle), world)
    if action.name == "delta-euler":
        angles = encoding.from_quaternion(ops, current)
        numbers = [angle + change for angle, change in zip(angles, numbers, strict=True)]
    delta = encoding.to_quaternion(ops, numbers)
    if action.name == "delta-euler" or not action.is_delta:
        delta = quaternion.relative(ops, current, delta, world)
    return quaternion.turn(ops, current, quaternion.limit(ops, delta, *action._half_angle), world)


def _encode(ops: Ops, target: Parts, current: Parts, action: RotationAction) -> Parts:
    target = quaternion.normalize(ops, target)
    write, world = action._encoding.from_quaternion, action.frame == "world"
    if not action.is_delta:
        numbers = write(ops, quaternion.canonical(ops, target))
    else:
        current = quaternion.normalize(ops, current)
        delta = quaternion.relative(ops, current, target, world)
        delta = quaternion.limit(ops, delta, *action._half_angle)
        if action.name == "delta-euler":
            reached = quaternion.turn(ops, current, delta, world)
            numbers = euler.difference(ops, write(ops, current), write(ops, reached))
        else:
            numbers = write(ops, delta)
    return [_trim_rounding(ops, x) for x in _to_output(numbers, action)]


def _trim_rounding(ops: Ops, x: Any) -> Any:
    """Clip to [-1, 1], except for a delta Euler pitch well past pi/2, which stays exact."""
    return ops.where(abs(x) > 1.001, x, ops.where(x > 1, 1.0, ops.where(x < -1, -1.0, x)))


def _project(ops: Ops, output: Parts, action: RotationAction) -> Parts:
    project = action._encoding.project
    if project is None:
        return output
    return _to_output(project(ops, _to_numbers(output, action)), action)


def _to_numbers(output: Parts, action: RotationAction) -> Parts:
    pairs = zip(output, action._affine, strict=True)
    return [x * g + e if e else x * g for x, (g, e) in pairs]


def _to_output(numbers: Parts, action: RotationAction) -> Parts:
    return [(x - e) / g for x, (g, e) in zip(numbers, action._affine, strict=True)]
