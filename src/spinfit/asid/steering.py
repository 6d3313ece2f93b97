"""What an exploration policy sees, and how its actions become controls within the spec's limits.

Training and the real robot share this, so the policy meets the same thing in both.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from spinfit import so3
from spinfit.sim.simulator import Channel, Layout
from spinfit.sysid.system import System
from spinfit.sysid.waveforms import Waveforms

_DECISIONS_A_SECOND = 10
_FEWEST_DECISIONS = 10
# The most that a speed changes in one decision, as a share of its limit. An arm cannot follow a
# jolt, and a log that it did not follow is one that no parameters explain.
_MOST_CHANGE = 1 / 3


@dataclass(frozen=True)
class Limits:
    """The part of a spec that a policy needs, so that it runs without the model.

    Attributes:
        channels: What is observed.
        controls: What is driven. ``low``, ``high``, ``first`` and ``max_step`` (the largest change
            from one row to the next, None for any) have one entry for each.
        held: The value of each control that is logged but not driven.
        rate: Rows a second.
        ticks: Commands in an episode. Its log has one row more.
    """

    channels: tuple[Channel, ...]
    controls: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    first: tuple[float, ...]
    max_step: tuple[float | None, ...]
    held: dict[str, float]
    rate: float
    ticks: int

    @classmethod
    def of(cls, system: System) -> Self:
        """Read the limits from a system's ``experiment``."""
        waves, simulator = Waveforms(system), system.simulator
        driven = tuple(simulator.controls[index] for index in waves.driven)
        rest = dict(zip(simulator.controls, simulator.rest_controls.tolist(), strict=True))
        return cls(
            system.observed.channels,
            driven,
            tuple(waves.low.tolist()),
            tuple(waves.high.tolist()),
            tuple(waves.first.tolist()),
            tuple(step if np.isfinite(step) else None for step in waves.max_step.tolist()),
            {name: rest[name] for name in system.spec.log.controls if name not in driven},
            float(1 / waves.time[1]),
            len(waves.time) - 1,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for :meth:`from_dict`."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """Rebuild saved limits."""
        channels = [Channel(**own | {"limits": None}) for own in saved["channels"]]
        fields: dict[str, Any] = saved | {"channels": channels}
        fields |= {key: tuple(own) for key, own in fields.items() if isinstance(own, list)}
        return cls(**fields)

    @cached_property
    def layout(self) -> Layout:
        """The observed channels side by side."""
        return Layout(self.channels)

    @property
    def stride(self) -> int:
        """Rows from one decision to the next."""
        return max(1, min(round(self.rate / _DECISIONS_A_SECOND), self.ticks // _FEWEST_DECISIONS))

    @property
    def decisions(self) -> int:
        """Decisions in an episode."""
        return -(-self.ticks // self.stride)


class Steering:
    """One episode of ``n`` systems, from their first readings ``(n, D)``.

    An action has one entry in [-1, 1] for each control. Where the control has a rate limit it is a
    speed, which is approached smoothly. Otherwise it is the place in the range to be at by the next
    decision.

    Attributes:
        row: How many commands have been issued.
        controls: ``(n, U)``, the latest command.
    """

    def __init__(self, limits: Limits, first: np.ndarray) -> None:
        self.limits, self.row = limits, 0
        self.controls = np.tile(limits.first, (len(first), 1))
        self._first = self._previous = self._latest = first
        self._speed = np.zeros_like(self.controls)
        self._free = np.array([step is None for step in limits.max_step])
        self._max_step = np.array([step or 0.0 for step in limits.max_step])

    def see(self, reading: np.ndarray) -> None:
        """Take the newest reading before a decision."""
        self._previous, self._latest = self._latest, reading

    def features(self) -> np.ndarray:
        """Return the policy's input: the reading, how it has changed, the controls and the time."""
        layout = self.limits.layout
        parts = (
            embed(layout, self._latest),
            layout.difference(self._previous, self._latest),
            layout.difference(self._first, self._latest),
            self.controls,
            self._speed,
            np.full((len(self.controls), 1), self.row / self.limits.ticks),
        )
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def toward(self, place: np.ndarray) -> np.ndarray:
        """Return the action that heads for a ``place`` in the controls' ranges, from 0 to 1."""
        low, high = np.array([self.limits.low, self.limits.high])
        reach = np.where(self._free, 1.0, self._max_step * self.limits.stride)
        # Covering half of the way in a decision leaves time to brake.
        speed = (low + place * (high - low) - self.controls) / (2 * reach) - self._speed / 2
        return np.where(self._free, 2 * place - 1, np.clip(speed, -1, 1))

    def commands(self, action: np.ndarray) -> np.ndarray:
        """Return the commands up to the next decision, ``(n, rows, U)``."""
        limits = self.limits
        low, high = np.array([limits.low, limits.high])
        rows = min(limits.stride, limits.ticks - self.row)
        share = np.arange(1, rows + 1)[:, None] / limits.stride
        now, wanted = self.controls[:, None], action[:, None]
        change = np.clip(action - self._speed, -_MOST_CHANGE, _MOST_CHANGE)
        speeds = self._speed[:, None] + share * share * (3 - 2 * share) * change[:, None]
        moved = now + np.cumsum(speeds, axis=1) * self._max_step
        placed = now + share * (low + (wanted + 1) / 2 * (high - low) - now)
        commands = np.clip(np.where(self._free, placed, moved), low, high)
        self.controls, self.row = commands[:, -1], self.row + rows
        self._speed = np.where((self.controls == low) | (self.controls == high), 0.0, speeds[:, -1])
        return commands


def embed(layout: Layout, values: np.ndarray) -> np.ndarray:
    """Return readings ``(n, D)`` in a form that a small network learns from quickly.

    Nothing jumps: a quaternion becomes 6D, and an angle its cosine and sine. The first position
    among the channels, usually the tool's, is also given as seen from each of the others.
    """
    named = {name: values[:, columns] for name, columns in layout.values.items()}
    parts = []
    for channel in layout.channels:
        own = named[channel.name]
        if channel.kind == "quat":
            parts.append(so3.to_6d(own))
        else:
            parts += [np.cos(own), np.sin(own)] if channel.kind == "angle" else [own]
    places = [own.name for own in layout.channels if own.unit == "m" and own.size in (2, 3)]
    for name in places[1:]:
        size = min(named[name].shape[1], named[places[0]].shape[1])
        offset = named[places[0]][:, :size] - named[name][:, :size]
        parts += [offset, np.linalg.norm(offset, axis=-1, keepdims=True)]
        if (facing := named.get(name.rpartition(".")[0] + ".quat")) is not None:
            # The offset's part along each body axis points the way to a face of the body, and is
            # the same when the body is turned end for end.
            axes = so3.to_matrix(facing)[:, :size, :size]
            along = offset[:, None] @ axes
            products = (axes * along, axes[:, :1] * axes)
            parts += [along[:, 0], *(own.reshape(len(values), -1) for own in products)]
    return np.concatenate(parts, axis=-1)
