"""Kernels on xyzw quaternions. The public functions of the same names document them."""

import math
from typing import Any

from spinfit.so3.backend import Ops, Parts
from spinfit.so3.vector import NEGLIGIBLE, cross, dot, positive_length, root, times


def normalize(ops: Ops, q: Parts) -> Parts:
    x, y, z, w = q
    square = x * x + y * y + z * z + w * w
    zero = square < NEGLIGIBLE
    scale = 1 / ops.sqrt(ops.where(zero, 1.0, square))
    return x * scale, y * scale, z * scale, ops.where(zero, 1.0, w) * scale


def canonical(ops: Ops, q: Parts) -> Parts:
    negative = q[3] < 0
    return [ops.where(negative, -part, part) for part in q]


def compose(ops: Ops, a: Parts, b: Parts) -> Parts:
    ax, ay, az, aw = a
    bx, by, bz, bw = b
    # Paired so that a rotation times its own inverse cancels exactly.
    return (
        (aw * bx + ax * bw) + (ay * bz - az * by),
        (aw * by + ay * bw) + (az * bx - ax * bz),
        (aw * bz + az * bw) + (ax * by - ay * bx),
        aw * bw - (ax * bx + ay * by + az * bz),
    )


def inverse(ops: Ops, q: Parts) -> Parts:
    return -q[0], -q[1], -q[2], q[3]


def relative(ops: Ops, start: Parts, end: Parts, world: bool = False) -> Parts:
    """The turn from ``start`` to ``end``, in the body frame or the world's."""
    return turn(ops, end, inverse(ops, start), not world)


def turn(ops: Ops, start: Parts, delta: Parts, world: bool = False) -> Parts:
    """``start`` turned by ``delta``, which is in the body frame or the world's."""
    return compose(ops, delta, start) if world else compose(ops, start, delta)


def exp(ops: Ops, rotvec: Parts, longest: float | None = None) -> Parts:
    """With ``longest``, the vector is first shortened to that many radians."""
    length = positive_length(ops, rotvec)
    half = 0.5 * (length if longest is None else ops.where(length > longest, longest, length))
    scale = ops.sin(half) / length
    return rotvec[0] * scale, rotvec[1] * scale, rotvec[2] * scale, ops.cos(half)


def log(ops: Ops, q: Parts) -> Parts:
    sine = positive_length(ops, q)
    negative = q[3] < 0
    scale = 2 * ops.atan2(sine, ops.where(negative, -q[3], q[3])) / sine
    scale = ops.where(negative, -scale, scale)
    return q[0] * scale, q[1] * scale, q[2] * scale


def difference(ops: Ops, start: Parts, end: Parts) -> Parts:
    return log(ops, relative(ops, start, end))


def angle(ops: Ops, q: Parts) -> Parts:
    # The offset keeps the gradient of a zero quaternion finite.
    cosine = ops.where(q[3] < 0, -q[3], q[3]) + 1e-18
    return (2 * ops.atan2(root(ops, dot(q, q)), cosine),)


def distance(ops: Ops, a: Parts, b: Parts) -> Parts:
    return angle(ops, relative(ops, a, b))


def slerp(ops: Ops, a: Parts, b: Parts, t: Parts) -> Parts:
    return compose(ops, a, exp(ops, times(t[0], difference(ops, a, b))))


def limit(ops: Ops, q: Parts, half_sine: Any, half_cosine: Any) -> Parts:
    """Unit ``q`` with w >= 0 and its angle cut to the one whose half has this sine and cosine."""
    negative = q[3] < 0
    w = ops.where(negative, -q[3], q[3])
    sine = positive_length(ops, q)
    # Comparing tangents is accurate near both 0 and pi.
    beyond = sine * half_cosine > w * half_sine
    scale = ops.where(beyond, half_sine / sine, 1.0)
    return *times(ops.where(negative, -scale, scale), q[:3]), ops.where(beyond, half_cosine, w)


def step_toward(ops: Ops, current: Parts, target: Parts, max_angle: Parts) -> Parts:
    half = 0.5 * ops.where(max_angle[0] > math.pi, math.pi, max_angle[0])
    step = limit(ops, relative(ops, current, target), ops.sin(half), ops.cos(half))
    return normalize(ops, compose(ops, current, step))


def apply(ops: Ops, q: Parts, v: Parts) -> Parts:
    twice = times(2.0, cross(q, v))
    return [a + q[3] * b + c for a, b, c in zip(v, twice, cross(q, twice), strict=True)]


def to_wxyz(ops: Ops, q: Parts) -> Parts:
    return q[3], q[0], q[1], q[2]


def from_wxyz(ops: Ops, q: Parts) -> Parts:
    return q[1], q[2], q[3], q[0]
