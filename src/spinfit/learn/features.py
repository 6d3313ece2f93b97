"""What the networks see of an observation.

Where an env declares its rotations, each orientation becomes a matrix, which has no sign to flip
and no angle to wrap, and each goal adds the turn that is left, ``Log(R^T G)``. A goal dict also
adds the difference of its other entries, such as a position.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from spinfit import so3
from spinfit.actions import RotationSlot
from spinfit.learn.moments import Moments
from spinfit.learn.protocols import ACHIEVED, DESIRED, Array, EnvSpec, Observation

_MOST_DEVIATIONS = 10.0


class View(NamedTuple):
    """A batch of observations, ready for the networks.

    Attributes:
        inputs: ``[..., input_size]``.
        current: The orientation of each slot, ``[..., 4]`` xyzw.
        error: Each slot's turn to its goal, ``[..., 3]`` in units of ``max_angle``, or None.
    """

    inputs: Array
    current: tuple[Array, ...]
    error: tuple[Array | None, ...]


@dataclass(frozen=True)
class Features:
    """The inputs for one env. Without ``geometric`` they are its fields, side by side."""

    spec: EnvSpec
    geometric: bool

    @cached_property
    def slots(self) -> tuple[RotationSlot, ...]:
        """The rotations whose orientation can be read from the observation."""
        return tuple(slot for slot in self.spec.slots if slot.orientation)

    @property
    def plain_size(self) -> int:
        """Width of :meth:`plain`."""
        runs = [run for _, run in self._plain_runs] + self._goal_runs
        return sum(run.stop - run.start for run in runs)

    @property
    def input_size(self) -> int:
        """Width of a view's inputs."""
        return int(self.blank_view().inputs.shape[-1])

    def plain(self, observation: Observation) -> Array:
        """Return the entries that are not rotations, which running moments then scale."""
        parts = [observation[key][..., run] for key, run in self._plain_runs]
        parts += [
            observation[DESIRED][..., run] - observation[ACHIEVED][..., run]
            for run in self._goal_runs
        ]
        first = observation[self.spec.fields[0][0]]
        return array_namespace(first).concat(parts, axis=-1) if parts else first[..., :0]

    def view(self, observation: Observation, moments: Moments) -> View:
        """Prepare ``[..., width]`` fields for the networks."""
        plain = self.plain(observation)
        xp = array_namespace(plain)
        scaled = (plain - moments.mean) / moments.std
        parts = [xp.minimum(xp.maximum(scaled, -_MOST_DEVIATIONS), _MOST_DEVIATIONS)]
        current = tuple(
            slot.orientation.read(observation) for slot in self.slots if slot.orientation
        )
        errors: list[Array | None] = []
        for slot, orientation in zip(self.slots, current, strict=True):
            error = None
            if self.geometric:
                parts += _coordinates(slot, orientation)
            if self.geometric and slot.goal:
                goal = slot.goal.read(observation)
                error = turn_between(slot, orientation, goal)
                parts += _coordinates(slot, goal) + at_two_scales(slot, error)
            errors.append(error)
        return View(xp.concat(parts, axis=-1), current, tuple(errors))

    def blank_view(self) -> View:
        """Return the view of one observation of zeros, for its shapes."""
        blank = {key: np.zeros(width) for key, width in self.spec.fields}
        return self.view(blank, Moments.unit((self.plain_size,)))

    def _rotation_spans(self, *keys: str) -> list[slice]:
        fields = (field for slot in self.slots for field in (slot.orientation, slot.goal))
        return [field.indices for field in fields if self.geometric and field and field.key in keys]

    @cached_property
    def _plain_runs(self) -> list[tuple[str, slice]]:
        return [
            (key, run)
            for key, width in self.spec.fields
            for run in outside(width, self._rotation_spans(key))
        ]

    @cached_property
    def _goal_runs(self) -> list[slice]:
        widths = dict(self.spec.fields)
        if not self.geometric or DESIRED not in widths or widths.get(ACHIEVED) != widths[DESIRED]:
            return []
        return outside(widths[DESIRED], self._rotation_spans(ACHIEVED, DESIRED))


def outside(width: int, spans: list[slice]) -> list[slice]:
    """Return the runs of ``range(width)`` that no span covers."""
    covered = {index for span in spans for index in range(span.start, span.stop)}
    runs = (list(run) for inside, run in groupby(range(width), covered.__contains__) if not inside)
    return [slice(run[0], run[-1] + 1) for run in runs]


def turn_between(slot: RotationSlot, current: Array, target: Array) -> Array:
    """Return the rotation vector from ``current`` to ``target`` in the action's frame, in steps."""
    turn = so3.difference(current, target)
    if slot.action.frame == "world":
        turn = so3.apply(current, turn)
    return turn / slot.action.max_angle


def at_two_scales(slot: RotationSlot, turn: Array) -> list[Array]:
    """Return a turn and its angle at the scale of all SO(3), and squashed at that of one step.

    At the first scale alone, a network cannot resolve the last hundredths of a radian.
    """
    xp = array_namespace(turn)
    squared = xp.sum(turn * turn, axis=-1, keepdims=True)
    # The offset keeps the angle's gradient finite at the goal.
    both = xp.concat([turn, xp.sqrt(squared + 1e-6)], axis=-1)
    return [both * (slot.action.max_angle / (np.pi / 2)), both / xp.sqrt(1 + squared)]


def _coordinates(slot: RotationSlot, orientation: Array) -> list[Array]:
    """Return an orientation as a matrix and, for a global action, in that action's own numbers.

    No continuous map takes matrices to quaternions, tangents or angles, so a network cannot.
    """
    parts = [so3.to_matrix(orientation).reshape(*orientation.shape[:-1], 9)]
    if not slot.action.is_delta and slot.action.size < 6:
        parts.append(slot.action.encode(orientation, orientation))
    return parts
