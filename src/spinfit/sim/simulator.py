"""What design, identification and planning know about a simulator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from spinfit import so3


@dataclass(frozen=True)
class Channel:
    """A named quantity of ``size`` numbers in SI units, observed or part of the state.

    ``kind`` says how two values are compared: an ``angle`` modulo 2 pi, a ``quat`` (xyzw) by the
    rotation vector between them, in the world frame. A ``kinematic`` channel depends on the
    state alone, not on forces, so it can be used to find the state. ``limits`` is the range of a
    limited joint.
    """

    name: str
    size: int
    kind: Literal["linear", "angle", "quat"] = "linear"
    unit: str = ""
    kinematic: bool = True
    limits: tuple[float, float] | None = None

    @property
    def freedoms(self) -> int:
        """The width of a difference between two values."""
        return 3 if self.kind == "quat" else self.size


class Layout:
    """Channels side by side: values are ``(..., size)`` and differences ``(..., freedoms)``."""

    def __init__(self, channels: Sequence[Channel]) -> None:
        self.channels = tuple(channels)
        self.values: dict[str, slice] = {}
        self.tangents: dict[str, slice] = {}
        self.size = self.freedoms = 0
        for channel in channels:
            self.values[channel.name] = slice(self.size, self.size + channel.size)
            self.tangents[channel.name] = slice(self.freedoms, self.freedoms + channel.freedoms)
            self.size += channel.size
            self.freedoms += channel.freedoms

    def spread(self, per_channel: ArrayLike) -> np.ndarray:
        """Repeat one value a channel, ``(..., C)``, over its freedoms."""
        return np.repeat(per_channel, [channel.freedoms for channel in self.channels], axis=-1)

    def difference(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Return ``end`` less ``start``, the short way round for angles and orientations."""
        shape = np.broadcast_shapes(start.shape[:-1], end.shape[:-1])
        result = np.empty((*shape, self.freedoms))
        for channel in self.channels:
            first, second = (x[..., self.values[channel.name]] for x in (start, end))
            if channel.kind == "quat":
                change = so3.log(so3.compose(second, so3.inverse(first)))
            else:
                change = second - first
            if channel.kind == "angle":
                change -= 2 * np.pi * np.rint(change / (2 * np.pi))
            result[..., self.tangents[channel.name]] = change
        return result

    def displace(self, values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Return ``values`` moved by ``offsets``: the inverse of :meth:`difference`.

        Columns of ``values`` beyond the channels are kept as they are.
        """
        shape = np.broadcast_shapes(values.shape[:-1], offsets.shape[:-1])
        result = np.array(np.broadcast_to(values, (*shape, values.shape[-1])))
        for channel in self.channels:
            part = result[..., self.values[channel.name]]
            offset = offsets[..., self.tangents[channel.name]]
            if channel.kind == "quat":
                part[...] = so3.compose(so3.exp(offset), part)
            else:
                part += offset
        return result


class Rollout(NamedTuple):
    """``observations`` is ``(n, T, D)``, each from *before* its step; ``states`` is ``(n, S)``,
    from after the last step. Both are NaN for a simulation that blew up."""

    observations: np.ndarray
    states: np.ndarray


class Simulator(Protocol):
    """Many simulations at once, each with its own parameters, start state and controls.

    A simulator keeps nothing between calls. A state is a row that starts with the channels of
    ``state`` and may go on with whatever else the simulator needs to resume exactly.
    """

    timestep: float
    """Seconds a step."""
    controls: tuple[str, ...]
    """The names of the ``U`` controls."""
    rest_controls: np.ndarray
    """``(U,)``: the controls before an experiment starts."""
    control_limits: np.ndarray
    """``(U, 2)``: the lowest and highest value of each control, infinite where there is none."""
    observed: Layout
    """The channels of an observation."""
    state: Layout
    """The channels of the state, such as ``body.rod.pos`` and ``joint.elbow.vel``."""
    start: np.ndarray
    """``(S,)``: the default start state. Move it with ``state.displace``."""
    nominal: np.ndarray
    """``(P,)``: the uncalibrated model's parameter values, NaN where it has none."""

    def rollout(self, values: np.ndarray, states: np.ndarray, controls: np.ndarray) -> Rollout:
        """Take ``T`` steps from ``states`` ``(n, S)``.

        ``values`` is ``(n, P)`` in the model's units, and ``controls`` is ``(n, T, U)``.
        """

    def advance(
        self, values: np.ndarray, states: np.ndarray, controls: np.ndarray, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Hold ``controls`` ``(n, U)`` for ``steps`` steps: one tick of a closed loop.

        Returns the new states ``(n, S)`` and what is observed in them ``(n, D)``. With
        ``steps=0`` it only observes.
        """

    def explain_no_effect(self, parameter: int) -> str | None:
        """Return the likely reason why a parameter changes nothing, where one is known."""
