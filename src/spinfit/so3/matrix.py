"""Kernels between quaternions, row-major matrices and the 6D form (a matrix's first columns)."""

from spinfit.so3.backend import Ops, Parts
from spinfit.so3.vector import cross, dot, perpendicular, select, times, unit


def to_matrix(ops: Ops, q: Parts) -> Parts:
    x, y, z, w = q
    x2, y2, z2 = x + x, y + y, z + z
    xx, yy, zz = x * x2, y * y2, z * z2
    xy, xz, yz = x * y2, x * z2, y * z2
    wx, wy, wz = w * x2, w * y2, w * z2
    return (
        *(1 - (yy + zz), xy - wz, xz + wy),
        *(xy + wz, 1 - (xx + zz), yz - wx),
        *(xz - wy, yz + wx, 1 - (xx + yy)),
    )


def from_matrix(ops: Ops, m: Parts) -> Parts:
    """Each row of 4 q q^T is linear in the matrix; take one whose diagonal entry is at least 1."""
    xy, xz, yz = m[1] + m[3], m[2] + m[6], m[5] + m[7]
    wx, wy, wz = m[7] - m[5], m[2] - m[6], m[3] - m[1]
    plus, minus, above, below = m[0] + m[4], m[0] - m[4], 1 + m[8], 1 - m[8]
    x_or_y = select(ops, minus < 0, (xy, below - minus, yz, wy), (below + minus, xy, xz, wx))
    z_or_w = select(ops, plus < 0, (xz, yz, above - plus, wz), (wx, wy, wz, above + plus))
    x, y, z, w = row = select(ops, m[8] < 0, x_or_y, z_or_w)
    scale = 1 / ops.sqrt(x * x + y * y + z * z + w * w)
    return times(ops.where(w < 0, -scale, scale), row)


def to_6d(ops: Ops, q: Parts) -> Parts:
    m = to_matrix(ops, q)
    return *m[0::3], *m[1::3]


def project_6d(ops: Ops, columns: Parts) -> Parts:
    """Gram-Schmidt by cross products, which stay orthogonal for nearly parallel columns."""
    first, second = unit(ops, columns[:3], (1.0, 0.0, 0.0)), columns[3:]
    rounding = (16 * ops.eps) ** 2 * dot(second, second)
    upright = cross(cross(first, second), first)
    return *first, *unit(ops, upright, perpendicular(ops, first), rounding)


def from_6d(ops: Ops, columns: Parts) -> Parts:
    columns = project_6d(ops, columns)
    first, second = columns[:3], columns[3:]
    rows = zip(first, second, cross(first, second), strict=True)
    return from_matrix(ops, [entry for row in rows for entry in row])
