"""Read a Gymnasium env's spaces into a spec, and check its observations against them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from spinfit.actions import OrientationField, RotationSlot
from spinfit.errors import SpinfitError
from spinfit.learn.protocols import FLAT, EnvSpec, Observation

Shapes = dict[str, tuple[int, ...]]


def field_shapes(space: spaces.Space[Any]) -> Shapes:
    """Return the shape of each field of a Box, or of a Dict of them."""
    fields = dict(space.spaces) if isinstance(space, spaces.Dict) else {FLAT: space}
    for key, field in fields.items():
        if not isinstance(field, spaces.Box | spaces.MultiBinary):
            raise SpinfitError(
                f"the env's observation {key!r} is a {type(field).__name__}. spinfit needs a Box "
                "or a Dict of Boxes; gymnasium.wrappers.FlattenObservation makes one."
            )
    return {key: field.shape or () for key, field in fields.items()}


def make_spec(
    shapes: Shapes, action_space: spaces.Space[Any], slots: tuple[RotationSlot, ...], relabels: bool
) -> EnvSpec:
    """Return what a learner needs to know of the env."""
    if not isinstance(action_space, spaces.Box) or len(action_space.shape) != 1:
        raise SpinfitError(f"the env's action space must be a flat Box, not {action_space}.")
    if not action_space.is_bounded():
        raise SpinfitError(f"the env's action space needs finite bounds: it is {action_space}.")
    return EnvSpec(
        fields=tuple((key, int(np.prod(shape))) for key, shape in shapes.items()),
        action_low=tuple(action_space.low.tolist()),
        action_high=tuple(action_space.high.tolist()),
        slots=tuple(
            replace(slot, orientation=_keyed(slot.orientation), goal=_keyed(slot.goal))
            for slot in slots
        ),
        relabels=relabels,
    )


def flat_copy(observation: Any, shapes: Shapes, batch: tuple[int, ...] = ()) -> Observation:
    """Return flat float32 fields. They are copies, since an env may reuse its arrays."""
    fields = observation if isinstance(observation, Mapping) else {FLAT: observation}
    copies = {}
    for key, shape in shapes.items():
        if key not in fields:
            raise SpinfitError(f"the env's observation has no {key!r}, which its space lists.")
        value = np.array(fields[key], np.float32)
        if value.shape != batch + shape:
            raise SpinfitError(
                f"the env returned {key!r} with shape {value.shape}, but its observation space "
                f"says {batch + shape}."
            )
        copies[key] = value.reshape(*batch, -1)
    return copies


def check_finite(values: Mapping[str, np.ndarray], when: str) -> None:
    """Name the first value that holds a NaN or an infinity."""
    for key, value in values.items():
        if not np.isfinite(value).all():
            bad = np.argwhere(~np.isfinite(value))[0]
            entry = f"[{bad[-1]}]" if value.ndim > 1 else ""
            kind = "NaN" if np.isnan(value[tuple(bad)]) else "infinity"
            raise SpinfitError(f"the env returned {kind} in {key}{entry} {when}.")


def _keyed(field: OrientationField | None) -> OrientationField | None:
    return field and replace(field, key=FLAT if field.key is None else field.key)
