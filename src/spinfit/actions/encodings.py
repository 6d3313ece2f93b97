"""The ways to write a rotation as numbers. To add one, write its kernels and list it here."""

import math
from dataclasses import dataclass
from functools import partial

from spinfit.errors import SpinfitError, unknown_name
from spinfit.so3 import euler, matrix, projection, quaternion
from spinfit.so3.backend import Array, Kernel, Ops, Parts, evaluate


@dataclass(frozen=True)
class Encoding:
    """Kernels between ``size`` numbers and an xyzw quaternion."""

    size: int
    to_quaternion: Kernel
    """Gives a unit quaternion for any numbers."""
    from_quaternion: Kernel
    project: Kernel | None = None
    """The nearest numbers that lie on the manifold. None where all numbers do."""
    bounds: tuple[float, ...] = ()
    """The largest magnitude of each number, where that is not 1."""

    def read(self, numbers: Array) -> Array:
        """Return the unit xyzw quaternions (..., 4) that ``numbers`` (..., size) stand for."""
        return evaluate(self.to_quaternion, (numbers,), ((self.size,),), (4,))

    def write(self, q: Array) -> Array:
        """Return the numbers (..., size) for unit xyzw quaternions (..., 4)."""
        return evaluate(self.from_quaternion, (q,), ((4,),), (self.size,))


def _from_any_matrix(ops: Ops, m: Parts) -> Parts:
    return matrix.from_matrix(ops, projection.project_matrix(ops, m))


def _from_wxyz(ops: Ops, q: Parts) -> Parts:
    return quaternion.normalize(ops, quaternion.from_wxyz(ops, q))


def _unchanged(ops: Ops, q: Parts) -> Parts:
    return q


def _euler(order: str) -> Encoding:
    middle = math.pi if order[0] == order[2] else math.pi / 2
    read, write = partial(euler.from_euler, order=order), partial(euler.to_euler, order=order)
    return Encoding(3, read, write, bounds=(math.pi, middle, math.pi))


ENCODINGS = {
    "tangent": Encoding(3, quaternion.exp, quaternion.log, bounds=(math.pi,) * 3),
    "quat-xyzw": Encoding(4, quaternion.normalize, _unchanged, quaternion.normalize),
    "quat-wxyz": Encoding(4, _from_wxyz, quaternion.to_wxyz),
    "matrix": Encoding(9, _from_any_matrix, matrix.to_matrix, projection.project_matrix),
    "6d": Encoding(6, matrix.from_6d, matrix.to_6d, matrix.project_6d),
    **{f"euler-{order}": _euler(order) for order in euler.EULER_ORDERS},
}

REPRESENTATIONS = {
    "tangent": ENCODINGS["tangent"],
    "euler": ENCODINGS["euler-xyz"],
    "quat": ENCODINGS["quat-xyzw"],
    "matrix": ENCODINGS["matrix"],
    "6d": ENCODINGS["6d"],
}
"""What a policy can output. Each entry gives a delta and a global action."""


def find_encoding(name: str) -> Encoding:
    """Return the encoding called ``name``, or say what is wrong with the name."""
    if name in ENCODINGS:
        return ENCODINGS[name]
    family, _, order = str(name).partition("-")
    if family.casefold() in ("quat", "quaternion"):
        raise SpinfitError(
            f"{name!r} does not name a quaternion's order. Use 'quat-xyzw' (SciPy, ROS, "
            "robosuite, PyBullet) or 'quat-wxyz' (MuJoCo, Isaac Lab)."
        )
    if family == "euler":
        euler.check_order(order)
    listed = [key for key in ENCODINGS if not key.startswith("euler")]
    raise unknown_name("encoding", name, [*listed, "euler-xyz", "euler-ZYX"])
