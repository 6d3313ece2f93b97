"""The rotation nearest to any 3 x 3 matrix M, in closed form.

The nearest rotation R maps M's right singular vectors to its left ones. Of the largest and the
smallest singular value, one is well apart from the middle one, so its vector can be found
accurately from a cubic. That fixes R up to a turn about this vector, and the best such turn is a
plane problem with an exact answer. No step loses more accuracy than the problem's own condition.
"""

import math
from typing import Any

from spinfit.so3.backend import Ops, Parts
from spinfit.so3.vector import NEGLIGIBLE, cross, dot, perpendicular, select, times, unit

Frame = tuple[Parts, Parts, Parts]

_TIE = 16
"""Differences of at most this many rounding steps are ties, which all libraries break alike."""


def project_matrix(ops: Ops, m: Parts) -> Parts:
    fixed = m if ops.detach is None else [ops.detach(entry) for entry in m]
    size = sum(abs(entry) for entry in fixed)
    scale = 3 / ops.where(size < NEGLIGIBLE, 1.0, size)
    scaled = times(scale, fixed)

    axis, is_largest = _isolated_singular_vector(ops, scaled)
    across = perpendicular(ops, axis)
    right = axis, across, cross(axis, across)
    images = _images(scaled, right)
    left = _best_frame(ops, axis, images, is_largest)
    if ops.detach is not None:
        change = [scale * (a - b) for a, b in zip(m, fixed, strict=True)]
        left = _follow(ops, left, images, _images(change, right))
    rows, columns = zip(*left, strict=True), list(zip(*right, strict=True))
    return [dot(row, column) for row in rows for column in columns]


def _images(m: Parts, frame: Frame) -> Frame:
    first, second, third = ((dot(m[:3], v), dot(m[3:6], v), dot(m[6:], v)) for v in frame)
    return first, second, third


def _isolated_singular_vector(ops: Ops, m: Parts) -> tuple[Parts, Any]:
    """The eigenvector of M^T M furthest from the others in value, and whether it is the largest."""
    x, y, z = m[0::3], m[1::3], m[2::3]
    xx, yy, zz, xy, xz, yz = dot(x, x), dot(y, y), dot(z, z), dot(x, y), dot(x, z), dot(y, z)
    # Without its mean and at unit spread, the eigenvalues solve t^3 - 3 t = determinant.
    mean = (xx + yy + zz) * (1 / 3)
    xx, yy = xx - mean, yy - mean
    zz = -(xx + yy)
    spread = (xx * xx + yy * yy + zz * zz) * (1 / 6) + (xy * xy + xz * xz + yz * yz) * (1 / 3)
    # Equal singular values make a tie only for a mirrored M. Otherwise any axis gives the same R.
    mirrored = dot(x, cross(y, z)) < 0
    tied = (spread < 1e-32) | (mirrored & (spread < (_TIE * ops.eps) ** 2))
    scale = ops.where(tied, 0.0, 1 / ops.sqrt(ops.where(tied, 1.0, spread)))
    xx, yy, zz, xy, xz, yz = times(scale, (xx, yy, zz, xy, xz, yz))
    determinant = dot((xx, xy, xz), cross((xy, yy, yz), (xz, yz, zz)))

    # The outer root lies in [sqrt(3), 2]. From the chord, each Newton step squares an error of 1%.
    height = abs(determinant)
    value = math.sqrt(3) + (1 - math.sqrt(3) / 2) * height
    for _ in range(3):
        square = value * value
        value = (2 * square * value + height) / (3 * square - 3)
    is_largest = determinant >= 0
    value = ops.where(is_largest, value, -value)

    # Every column of the adjugate is parallel to the eigenvector. Take a long one, with a bias
    # that keeps rounding from deciding between equals.
    xx, yy, zz = xx - value, yy - value, zz - value
    ax, ay, az = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    axy, axz, ayz = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    column = select(ops, ay > 1.0718 * ax, (axy, ay, ayz), (ax, axy, axz))
    column = select(ops, az > 1.0718 * (ax + ay), (axz, ayz, az), column)
    return times(1 / ops.sqrt(dot(column, column)), column), is_largest


def _best_frame(ops: Ops, axis: Parts, images: Frame, is_largest: Any) -> Frame:
    """Where the nearest rotation sends a right-handed frame that M sends to ``images``."""
    along, first, second = images
    normal = unit(ops, select(ops, is_largest, along, cross(first, second)), axis)
    u = perpendicular(ops, normal)
    v = cross(normal, u)
    # A mirrored plane fits every turn equally well; keep its first axis. An empty one has no axis.
    kept = dot(u, first), dot(v, first)
    best = kept[0] + dot(v, second), kept[1] - dot(u, second)
    tie = (_TIE * ops.eps) ** 2
    kept_or_any = select(ops, kept[0] * kept[0] + kept[1] * kept[1] < tie, (1.0, 0.0), kept)
    cos, sin = select(ops, best[0] * best[0] + best[1] * best[1] < tie, kept_or_any, best)
    cos, sin = times(1 / ops.sqrt(cos * cos + sin * sin), (cos, sin))
    turned = [cos * a + sin * b for a, b in zip(u, v, strict=True)]
    return normal, turned, cross(normal, turned)


def _follow(ops: Ops, frame: Frame, images: Frame, changes: Frame) -> Frame:
    """Turn ``frame`` to first order with a change of M that is zero but carries the gradient.

    The turn solves (trace(P) I - P) turn = torque, where P = R^T M is symmetric. In this frame
    the first axis decouples. At a tie there is no derivative, and the gradient is left at 0.
    """
    x, y, z = frame
    xx, yy, zz, yz = dot(x, images[0]), dot(y, images[1]), dot(z, images[2]), dot(y, images[2])
    torque_x = dot(z, changes[1]) - dot(y, changes[2])
    torque_y = dot(x, changes[2]) - dot(z, changes[0])
    torque_z = dot(y, changes[0]) - dot(x, changes[1])
    stiff_x, stiff_y, stiff_z = yy + zz, xx + zz, xx + yy
    tie = _TIE * ops.eps
    inverse = _reciprocal(ops, stiff_y * stiff_z - yz * yz, tie * (abs(stiff_y + stiff_z) + tie))
    turn_x = torque_x * _reciprocal(ops, stiff_x, tie)
    turn_y = (stiff_z * torque_y + yz * torque_z) * inverse
    turn_z = (stiff_y * torque_z + yz * torque_y) * inverse
    axes = list(zip(x, y, z, strict=True))
    return (
        [a + turn_z * b - turn_y * c for a, b, c in axes],
        [b + turn_x * c - turn_z * a for a, b, c in axes],
        [c + turn_y * a - turn_x * b for a, b, c in axes],
    )


def _reciprocal(ops: Ops, value: Any, smallest: Any) -> Any:
    return 1 / ops.where(value < smallest, math.inf, value)
