"""A trained policy as a function from the env's observation to the env's action."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from spinfit.actions import RotationAction
from spinfit.errors import SpinfitError
from spinfit.learn.actor import Actor, ActorWeights
from spinfit.learn.protocols import FLAT


@dataclass(frozen=True, eq=False)
class Policy:
    """Call it with one observation or a batch. It does not explore.

    Attributes:
        actor: How observations become actions.
        weights: What it has learned.
        action: The rotation action that its env was made with, if any.
    """

    actor: Actor
    weights: ActorWeights
    action: RotationAction | None = None

    def __call__(self, observation: Any) -> np.ndarray:
        """Return ``[..., action_size]`` float32 actions within the env's bounds."""
        spec = self.actor.features.spec
        given = observation if isinstance(observation, Mapping) else {FLAT: observation}
        if missing := [key for key, _ in spec.fields if key not in given]:
            raise SpinfitError(f"the policy needs a dict observation with {', '.join(missing)}.")
        fields = {key: _flatten(key, given[key], width) for key, width in spec.fields}
        if len({field.shape[:-1] for field in fields.values()}) > 1:
            shapes = ", ".join(f"{key} {field.shape}" for key, field in fields.items())
            raise SpinfitError(f"the observation's fields have different batch sizes: {shapes}.")
        return spec.to_env_action(self.actor(self.weights, fields)).astype(np.float32)

    def __repr__(self) -> str:
        return f"Policy(fields={dict(self.actor.features.spec.fields)}, action={self.action})"


def _flatten(key: str, value: Any, width: int) -> np.ndarray:
    array = np.asarray(value, np.float32)
    if not np.isfinite(array).all():
        raise SpinfitError(f"the policy was given NaN or infinity in {key!r}.")
    for split in reversed(range(max(array.ndim, 1))):
        if math.prod(array.shape[split:]) == width:
            return array.reshape(*array.shape[:split], width)
    raise SpinfitError(f"the policy needs {width} numbers in {key!r}, but got shape {array.shape}.")
