"""Kernels for Euler angles in all 24 orders."""

import itertools
import math

from spinfit.errors import SpinfitError
from spinfit.so3.backend import Ops, Parts
from spinfit.so3.vector import root, select

_EXTRINSIC = {
    "".join("xyz"[axis] for axis in axes): axes
    for axes in itertools.product(range(3), repeat=3)
    if axes[0] != axes[1] != axes[2]
}
# Turns about the moving axes equal the same turns about fixed axes, in reverse.
_AXES = _EXTRINSIC | {order.upper(): axes[::-1] for order, axes in _EXTRINSIC.items()}

EULER_ORDERS = tuple(_AXES)
"""Lower case turns about fixed axes (extrinsic), upper case about moving ones, as in SciPy."""


def check_order(order: str) -> None:
    if order not in _AXES:
        raise SpinfitError(
            f"unknown Euler order {order!r}. Give three axes with no two neighbours alike: lower "
            "case for fixed axes, as in 'xyz', or upper case for moving axes, as in 'ZYX'."
        )


def from_euler(ops: Ops, angles: Parts, order: str) -> Parts:
    q = [0.0, 0.0, 0.0, 1.0]
    for i, angle in zip(_AXES[order], angles if order.islower() else angles[::-1], strict=True):
        j, k = (i + 1) % 3, (i + 2) % 3
        sin, cos = ops.sin(0.5 * angle), ops.cos(0.5 * angle)
        q[i], q[3] = cos * q[i] + sin * q[3], cos * q[3] - sin * q[i]
        q[j], q[k] = cos * q[j] - sin * q[k], cos * q[k] + sin * q[j]
    return q


def to_euler(ops: Ops, q: Parts, order: str) -> Parts:
    """Split ``q`` into two complex numbers, as Bernardes and Viollet (2022) do.

    Their phases are half the sum and half the difference of the outer angles, and the ratio of
    their lengths gives the middle angle.
    """
    i, j, last = _AXES[order]
    k = 3 - i - j
    handedness = 1 if (j - i) % 3 == 1 else -1
    w, qi, qj, qk = q[3], q[i], q[j], handedness * q[k]
    a, b, c, d = (w, qi, qj, qk) if i == last else (w - qj, qi + qk, w + qj, qk - qi)
    sum_square, difference_square = a * a + b * b, c * c + d * d
    middle = 2 * ops.atan2(root(ops, difference_square), root(ops, sum_square))

    # In gimbal lock one phase is rounding noise. Choose it so that the caller's third angle is 0.
    locked = (4 * ops.eps) ** 2
    mirror = -1 if order.islower() else 1
    a, b = select(ops, sum_square < locked, (c, mirror * d), (a, b))
    c, d = select(ops, difference_square < locked, (a, mirror * b), (c, d))
    first = ops.atan2(b * c - a * d, a * c + b * d)
    third = ops.atan2(b * c + a * d, a * c - b * d)
    if i != last:
        middle, third = middle - math.pi / 2, handedness * third
    return (first, middle, third) if order.islower() else (third, middle, first)


def difference(ops: Ops, start: Parts, end: Parts) -> Parts:
    """The change in each angle, the short way round."""
    turn, changes = 2 * math.pi, [b - a for a, b in zip(start, end, strict=True)]
    return [ops.where(a > math.pi, a - turn, ops.where(a < -math.pi, a + turn, a)) for a in changes]
