"""Turns one rotation of a policy's action into the command that the env expects."""

import math
from collections.abc import Mapping
from typing import Any

import array_api_compat
import numpy as np
from gymnasium import spaces

from spinfit import so3
from spinfit.actions import OrientationField, RotationAction
from spinfit.actions.action import decode
from spinfit.actions.encodings import find_encoding
from spinfit.errors import SpinfitError
from spinfit.so3 import quaternion
from spinfit.so3.backend import Array, Ops, Parts, evaluate, float_ops
from spinfit.wrappers.native import FromCallable, FromInfo, NativeRotation, command

HOST_ARRAYS = (np.ndarray, list, tuple)

_ROUNDING = 1e-5
"""A command that exceeds its bounds by less than this share of their size is simply clipped."""
_HALVINGS = 14
_FLOAT_OPS = float_ops()
_MOST_NOISE = 0.3
"""How far a number of a noisy quaternion or matrix may be from that of a true one."""


class Commander:
    """Commands one rotation of an env whose action space is ``box``."""

    def __init__(self, action: RotationAction, native: NativeRotation, box: spaces.Box) -> None:
        self.action, self.native = action, native
        self.observed = OrientationField(native.orientation.encoding)
        self._read = self.observed.reader
        self._shapes = (action.size,), (self.observed.size,)
        low, high = box.low[native.indices].tolist(), box.high[native.indices].tolist()
        self._bounds = list(zip(low, high, strict=True))
        self._slack = _ROUNDING * min(1.0, max(map(abs, low + high)))
        is_global = native.mode == "global"
        self._needs_positive_w = is_global and native.encoding.startswith("quat") and max(low) > -1
        self._is_periodic = is_global and native.encoding.startswith("euler")

    def sense(self, env: Any, observation: Any, info: Mapping[str, Any], batch: tuple) -> Array:
        """Return a copy of the numbers (*batch, size) that hold the current orientation."""
        source = self.native.orientation
        if isinstance(source, FromCallable):
            numbers = source.function(env)
        else:
            numbers = source.numbers(info if isinstance(source, FromInfo) else observation)
        if isinstance(numbers, HOST_ARRAYS):
            # A vector env batches lists and tuples in its info as objects, with None for a gap.
            if isinstance(numbers, np.ndarray) and numbers.dtype == object:
                filler = next(row for row in numbers if row is not None)
                numbers = [filler if row is None else row for row in numbers]
            numbers = np.array(numbers, float)
        else:
            numbers = numbers * 1
        shape = batch + self._shapes[1]
        if numbers.shape == shape:
            return numbers
        if source.encoding == "matrix" and numbers.shape == (*batch, 3, 3):
            return numbers.reshape(shape)
        raise SpinfitError(f"{source} should give shape {shape}, not {tuple(numbers.shape)}.")

    def check_sensed(self, sensed: Array) -> None:
        """Refuse numbers that are plainly not the quaternion or matrix that was declared."""
        encoding = find_encoding(self.observed.encoding)
        if encoding.bounds:
            return
        exact = encoding.write(encoding.read(sensed))
        if (abs(exact - sensed) > _MOST_NOISE).any():
            raise SpinfitError(
                f"{self.native.orientation} does not hold a rotation: it reads {sensed}. Check its "
                "place and its encoding."
            )

    def check_reach(self) -> None:
        """Refuse a delta command whose bounds do not allow a turn of ``max_angle``."""
        if self.native.mode == "global":
            return
        angle = min(self.action.max_angle, math.pi - 1e-6)
        turns = so3.exp(angle * np.concatenate([np.eye(3), -np.eye(3)]))
        # Start and end in the controlled frame, whose axes are those of the bounds.
        start = so3.exp([-part for part in self.native.offset])
        reach = angle * self._fraction_inside(so3.compose(turns, start), start).min()
        if reach < angle * 0.995:
            raise SpinfitError(
                f"the env's action bounds and scale allow a turn of only {reach:.3g} rad a step "
                f"about some axis, but max_angle is {self.action.max_angle:.3g}. Lower max_angle, "
                "or check the declared scale."
            )

    def __call__(self, output: Array, sensed: Array) -> Array:
        """Return the env's command (..., size), inside its bounds, for the policy's output."""
        result = evaluate(_translate, (output, sensed), self._shapes, (self.native.size + 1,), self)
        if (result[..., -1] <= self._slack).all():
            return result[..., :-1]
        for name, numbers in (("action", output), ("env's orientation", sensed)):
            if not (abs(numbers) < math.inf).all():
                raise SpinfitError(f"the {name} is not finite: {numbers}.")
        # The env would clip entry by entry, which changes the axis. Turn less far instead.
        current = self.observed.read(sensed)
        target = self.action.decode(output, current)
        target = so3.slerp(current, target, self._fraction_inside(target, current))
        return self._clipped_command(target, current)[..., :-1]

    def on_floats(self, output: list[float], sensed: Array) -> list[float]:
        """The same for one env, without the cost of small arrays."""
        *entries, excess = _translate(_FLOAT_OPS, output, sensed.tolist(), self)
        return entries if excess <= self._slack else self(np.array(output), sensed).tolist()

    def _clipped_command(self, target: Array, current: Array) -> Array:
        return evaluate(_clip, (target, current), ((4,), (4,)), (self.native.size + 1,), self)

    def _fraction_inside(self, target: Array, current: Array) -> Array:
        """How much of the way to ``target`` the bounds allow, by bisection."""
        xp = array_api_compat.array_namespace(target)
        fits = self._clipped_command(target, current)[..., -1] <= self._slack
        fraction = xp.zeros_like(target[..., 0])
        for halving in range(1, _HALVINGS + 1):
            trial = fraction + 0.5**halving
            excess = self._clipped_command(so3.slerp(current, target, trial), current)[..., -1]
            fraction = xp.where(excess <= self._slack, trial, fraction)
        # From a pose outside a global command's bounds no part fits, and clipping leads back in.
        stranded = self._clipped_command(current, current)[..., -1] > self._slack
        return xp.where(fits | stranded, xp.ones_like(fraction), fraction)


def _translate(ops: Ops, output: Parts, sensed: Parts, commander: Commander) -> Parts:
    current = commander._read(ops, sensed)
    return _clip(ops, decode(ops, output, current, commander.action), current, commander)


def _clip(ops: Ops, target: Parts, current: Parts, commander: Commander) -> Parts:
    """The command clipped to its bounds, followed by how much was cut off."""
    if commander._needs_positive_w:
        target = quaternion.canonical(ops, target)
    entries = command(ops, target, current, commander.native)
    clipped, excess, where = [], 0.0, ops.where
    for x, (low, high), scale in zip(
        entries, commander._bounds, commander.native.scales, strict=True
    ):
        if commander._is_periodic and math.isfinite(low + high):
            # Take the equal angle nearest to the bounds, which may be 0 to 2 pi.
            half_turn, middle = abs(math.pi / scale), (low + high) / 2
            x = where(x < middle - half_turn, x + 2 * half_turn, x)
            x = where(x > middle + half_turn, x - 2 * half_turn, x)
        inside = where(x < low, low, where(x > high, high, x))
        clipped.append(inside)
        excess = excess + abs(x - inside)
    return *clipped, excess
