"""The public functions on arrays. Each names its shapes and hands a kernel to the backend."""

import sys
from typing import Any

import array_api_compat
import numpy as np

from spinfit.errors import SpinfitError
from spinfit.so3 import euler, matrix, projection, quaternion
from spinfit.so3.backend import Array, Shape, evaluate

_SCALAR, _VECTOR, _QUAT, _SIX, _MATRIX = (), (3,), (4,), (6,), (3, 3)


def exp(rotvec: Array) -> Array:
    """Return the quaternions (..., 4) of rotation vectors (..., 3): axis times radians."""
    return evaluate(quaternion.exp, (rotvec,), (_VECTOR,), _QUAT)


def log(q: Array) -> Array:
    """Return the rotation vectors (..., 3), at most pi radians long, of quaternions (..., 4)."""
    return evaluate(quaternion.log, (q,), (_QUAT,), _VECTOR)


def compose(a: Array, b: Array) -> Array:
    """Return the product ``a b`` (..., 4): ``a``, then ``b`` about the body axes of ``a``."""
    return evaluate(quaternion.compose, (a, b), (_QUAT, _QUAT), _QUAT)


def inverse(q: Array) -> Array:
    """Return the opposite rotations (..., 4)."""
    return evaluate(quaternion.inverse, (q,), (_QUAT,), _QUAT)


def difference(start: Array, end: Array) -> Array:
    """Return log(start^-1 end) (..., 3): the short turn, in radians, in the frame of ``start``."""
    return evaluate(quaternion.difference, (start, end), (_QUAT, _QUAT), _VECTOR)


def distance(a: Array, b: Array) -> Array:
    """Return the angle (...) between two orientations, in [0, pi] radians."""
    return evaluate(quaternion.distance, (a, b), (_QUAT, _QUAT), _SCALAR)


def slerp(a: Array, b: Array, t: Array) -> Array:
    """Return the orientations (..., 4) at fractions ``t`` (...) of the short way from a to b."""
    return evaluate(quaternion.slerp, (a, b, t), (_QUAT, _QUAT, _SCALAR), _QUAT)


def step_toward(current: Array, target: Array, max_angle: Array) -> Array:
    """Return ``current`` (..., 4) turned toward ``target`` by at most ``max_angle`` radians."""
    inputs = current, target, max_angle
    return evaluate(quaternion.step_toward, inputs, (_QUAT, _QUAT, _SCALAR), _QUAT)


def apply(q: Array, v: Array) -> Array:
    """Return vectors ``v`` (..., 3) rotated by ``q`` (..., 4): from body to world coordinates."""
    return evaluate(quaternion.apply, (q, v), (_QUAT, _VECTOR), _VECTOR)


def normalize(q: Array) -> Array:
    """Return ``q`` (..., 4) at unit length. A zero quaternion becomes the identity."""
    return evaluate(quaternion.normalize, (q,), (_QUAT,), _QUAT)


def canonical(q: Array) -> Array:
    """Return whichever of ``q`` and ``-q`` (..., 4) has w >= 0."""
    return evaluate(quaternion.canonical, (q,), (_QUAT,), _QUAT)


def to_matrix(q: Array) -> Array:
    """Return the matrices (..., 3, 3) of ``q`` (..., 4). Their columns are the body axes."""
    return evaluate(matrix.to_matrix, (q,), (_QUAT,), _MATRIX)


def from_matrix(m: Array) -> Array:
    """Return the quaternions (..., 4), with w >= 0, of rotation matrices (..., 3, 3).

    Any matrix gives a unit quaternion; for the nearest one, call :func:`project_matrix` first.
    """
    return evaluate(matrix.from_matrix, (m,), (_MATRIX,), _QUAT)


def project_matrix(m: Array) -> Array:
    """Return the rotation matrices (..., 3, 3) nearest to any matrices, in the Frobenius norm.

    Where several are equally near, as for a reflection, every array library picks the same one.
    First derivatives are exact; second derivatives are not.
    """
    return evaluate(projection.project_matrix, (m,), (_MATRIX,), _MATRIX, precise=True)


def to_6d(q: Array) -> Array:
    """Return (..., 6): the first column of the matrix of ``q`` (..., 4), then the second."""
    return evaluate(matrix.to_6d, (q,), (_QUAT,), _SIX)


def from_6d(columns: Array) -> Array:
    """Return the quaternions (..., 4) of any two columns (..., 6), by Gram-Schmidt."""
    return evaluate(matrix.from_6d, (columns,), (_SIX,), _QUAT)


def to_euler(q: Array, order: str = "xyz") -> Array:
    """Return Euler angles (..., 3) in radians. In gimbal lock the third angle is 0.

    A lower-case ``order`` turns about fixed axes, an upper-case one about moving axes.
    """
    euler.check_order(order)
    return evaluate(euler.to_euler, (q,), (_QUAT,), _VECTOR, order)


def from_euler(angles: Array, order: str = "xyz") -> Array:
    """Return the quaternions (..., 4) of Euler angles (..., 3) in radians; see :func:`to_euler`."""
    euler.check_order(order)
    return evaluate(euler.from_euler, (angles,), (_VECTOR,), _QUAT, order)


def to_wxyz(q: Array) -> Array:
    """Return xyzw quaternions (..., 4) in the scalar-first order of MuJoCo and Isaac Lab."""
    return evaluate(quaternion.to_wxyz, (q,), (_QUAT,), _QUAT)


def from_wxyz(q: Array) -> Array:
    """Return scalar-first quaternions (..., 4) in xyzw order."""
    return evaluate(quaternion.from_wxyz, (q,), (_QUAT,), _QUAT)


def uniform(source: Any, shape: int | Shape = (), dtype: Any = None) -> Array:
    """Return uniformly distributed orientations (*shape, 4).

    ``source`` is a NumPy ``Generator``, a JAX key or a ``torch.Generator``. It decides the array
    library, the device and the default ``dtype``.
    """
    size = (shape, 4) if isinstance(shape, int | np.integer) else (*shape, 4)
    torch = sys.modules.get("torch")
    if isinstance(source, np.random.Generator):
        gaussian = source.standard_normal(size, dtype=dtype or float)
    elif array_api_compat.is_jax_array(source):
        gaussian = sys.modules["jax"].random.normal(source, size, dtype or float)
    elif torch is not None and isinstance(source, torch.Generator):
        gaussian = torch.randn(size, generator=source, dtype=dtype, device=source.device)
    else:
        raise SpinfitError(
            f"uniform needs a NumPy Generator, a JAX key or a torch.Generator, not {source!r}."
        )
    return normalize(gaussian)
