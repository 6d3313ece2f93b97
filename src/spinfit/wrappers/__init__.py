"""Gymnasium wrappers that give an existing env any rotation action."""

from spinfit.actions import OrientationField
from spinfit.wrappers.action import RotationActionWrapper, VectorRotationActionWrapper
from spinfit.wrappers.declaration import declared_slots
from spinfit.wrappers.native import FromCallable, FromInfo, NativeRotation
from spinfit.wrappers.observation import MatrixObservationWrapper, VectorMatrixObservationWrapper

__all__ = [
    "FromCallable",
    "FromInfo",
    "MatrixObservationWrapper",
    "NativeRotation",
    "OrientationField",
    "RotationActionWrapper",
    "VectorMatrixObservationWrapper",
    "VectorRotationActionWrapper",
    "declared_slots",
]
