"""Orientation actions, and the declaration of where an env keeps them."""

from spinfit.actions.action import ACTION_NAMES, CENTERINGS, FRAMES, RotationAction
from spinfit.actions.slots import OrientationField, RotationSlot

__all__ = [
    "ACTION_NAMES",
    "CENTERINGS",
    "FRAMES",
    "OrientationField",
    "RotationAction",
    "RotationSlot",
]
