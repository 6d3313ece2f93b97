"""Rotations as plain NumPy, JAX or PyTorch arrays.

Quaternions are xyzw and of unit length, and angles are radians. Leading axes broadcast, and
results keep the library, dtype and device of the inputs. Gradients are finite everywhere.
"""

from spinfit.so3.backend import Array
from spinfit.so3.euler import EULER_ORDERS
from spinfit.so3.functions import (
    apply,
    canonical,
    compose,
    difference,
    distance,
    exp,
    from_6d,
    from_euler,
    from_matrix,
    from_wxyz,
    inverse,
    log,
    normalize,
    project_matrix,
    slerp,
    step_toward,
    to_6d,
    to_euler,
    to_matrix,
    to_wxyz,
    uniform,
)

__all__ = [
    "EULER_ORDERS",
    "Array",
    "apply",
    "canonical",
    "compose",
    "difference",
    "distance",
    "exp",
    "from_6d",
    "from_euler",
    "from_matrix",
    "from_wxyz",
    "inverse",
    "log",
    "normalize",
    "project_matrix",
    "slerp",
    "step_toward",
    "to_6d",
    "to_euler",
    "to_matrix",
    "to_wxyz",
    "uniform",
]
