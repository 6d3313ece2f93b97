"""Gymnasium wrappers that give an existing env any rotation action."""

from spinfit.actions import OrientationField
from spinfit.wrappers.action import RotationActionWrapper, VectorRotationActionWrapper
from spinfit.wrappers.declaration import declared_slots
from spinfit.wrappers.native import FromCallable, FromInfo, NativeRotation
from spinfit.wrappers.observation import MatrixObservationWrapper, VectorMatrixObservationWrapper
from spinfit.wrappers.probing import Finding, ProbeReport, probe

__all__ = [
    "Finding",
    "FromCallable",
    "FromInfo",
    "MatrixObservationWrapper",
    "NativeRotation",
    "OrientationField",
    "ProbeReport",
    "RotationActionWrapper",
    "VectorMatrixObservationWrapper",
    "VectorRotationActionWrapper",
    "declared_slots",
    "probe",
]
