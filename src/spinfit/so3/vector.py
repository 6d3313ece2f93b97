"""Kernels on 3-vectors, and the guarded square roots that every other kernel relies on.

Each guard tests for the degenerate case, so a NaN fails the test and reaches the result.
"""

from typing import Any

from spinfit.so3.backend import Ops, Parts

NEGLIGIBLE = 1e-24
"""A squared length below this has no direction. Its power of -1.5 still fits in float32."""


def dot(a: Parts, b: Parts) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Parts, b: Parts) -> Parts:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def times(factor: Any, a: Parts) -> Parts:
    return [factor * part for part in a]


def select(ops: Ops, condition: Any, if_true: Parts, if_false: Parts) -> Parts:
    where = ops.where
    return [where(condition, a, b) for a, b in zip(if_true, if_false, strict=True)]


def root(ops: Ops, square: Any) -> Any:
    """Square root whose gradient at 0 is 0 rather than infinite."""
    return ops.where(square == 0, 0.0, ops.sqrt(square + 1e-36))


def positive_length(ops: Ops, a: Parts) -> Any:
    """Length, lifted just off 0 so that ratios such as sin(t)/t take their limit unbranched."""
    return ops.sqrt(dot(a, a) + NEGLIGIBLE)


def unit(ops: Ops, a: Parts, fallback: Parts, shortest: Any = 0.0) -> Parts:
    """Direction of ``a``, or ``fallback`` where its squared length is at most ``shortest``."""
    square = dot(a, a)
    lost = square < shortest + NEGLIGIBLE
    return select(ops, lost, fallback, times(1 / ops.sqrt(ops.where(lost, 1.0, square)), a))


def perpendicular(ops: Ops, a: Parts) -> Parts:
    """A unit vector at right angles to unit ``a``: y for x."""
    x, y, z = a
    # The switch sits at no round number, where rounding could pick different sides.
    level = z * z < 0.7183
    other = ops.where(level, y, z)
    scale = 1 / ops.sqrt(x * x + other * other)
    along = x * scale
    return -other * scale, ops.where(level, along, 0.0), ops.where(level, 0.0, along)
