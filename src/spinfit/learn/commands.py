"""The space in which a learner explores, and in which its critic judges an action.

Noise added to a quaternion or a matrix is warped on its way to SO(3), and many outputs mean the
same rotation. So a command replaces each declared rotation with the turn that it executes: a
rotation vector in the unit ball, in units of ``max_angle``. The other entries come first.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import jax
import jax.numpy as jnp

from spinfit import so3
from spinfit.actions import RotationAction, RotationSlot
from spinfit.learn.features import Features, View, at_two_scales, outside, turn_between
from spinfit.learn.protocols import Array


@dataclass(frozen=True)
class Commands:
    """Maps between outputs and commands, which are the same thing without ``on_manifold``."""

    features: Features
    on_manifold: bool

    @property
    def slots(self) -> tuple[RotationSlot, ...]:
        """The rotations that become turns."""
        return self.features.slots if self.on_manifold else ()

    @property
    def plain_size(self) -> int:
        """How many entries are not turns."""
        return self.features.spec.action_size - sum(slot.action.size for slot in self.slots)

    @property
    def size(self) -> int:
        """The width of a command."""
        return self.plain_size + 3 * len(self.slots)

    @property
    def critic_size(self) -> int:
        """The width of :meth:`critic_inputs`."""
        view, command = self.features.blank_view(), jax.ShapeDtypeStruct((self.size,), "float32")
        return int(jax.eval_shape(self.critic_inputs, view, command).shape[-1])

    def from_output(self, view: View, output: Array) -> Array:
        """Return the command that ``[..., action_size]`` outputs execute."""
        turns = [
            _into_ball(_asked_turn(slot, current, output[..., slot.indices]))
            for slot, current in zip(self.slots, view.current, strict=False)
        ]
        return jnp.concatenate([self.plain(output), *turns], axis=-1)

    def plain(self, output: Array) -> Array:
        """Return the entries of an output that are not turns."""
        return jnp.concatenate([output[..., :0], *(output[..., r] for r in self._runs)], axis=-1)

    def limit(self, command: Array) -> Array:
        """Return the nearest command that the env can execute."""
        plain = jnp.clip(command[..., : self.plain_size], -1, 1)
        return jnp.concatenate([plain, *map(_into_ball, self._turns(command))], axis=-1)

    def to_output(self, view: View, command: Array) -> Array:
        """Return the output, within [-1, 1], that executes a command as nearly as it can."""
        command = self.limit(command)
        pieces, used = {}, 0
        for run in self._runs:
            pieces[run.start] = command[..., used : (used := used + run.stop - run.start)]
        for slot, current, turn in zip(
            self.slots, view.current, self._turns(command), strict=False
        ):
            pieces[slot.start] = _output_for(slot.action, current, turn)
        return jnp.clip(jnp.concatenate([pieces[start] for start in sorted(pieces)], -1), -1, 1)

    def log_volume(self, command: Array) -> Array:
        """Return the log of the volume of SO(3) for each unit of volume around a command."""
        # The exponential map shrinks volume by (sin(t / 2) / (t / 2))^2 at angle t.
        return sum(
            2 * jnp.log(jnp.sinc(_length(turn)[..., 0] * slot.action.max_angle / (2 * math.pi)))
            for slot, turn in zip(self.slots, self._turns(command), strict=True)
        )

    def critic_inputs(self, view: View, command: Array) -> Array:
        """Return the observation, the command, and what each turn leaves of the way to its goal."""
        parts = [view.inputs, command]
        for slot, error, turn in zip(self.slots, view.error, self._turns(command), strict=False):
            parts += [] if error is None else at_two_scales(slot, error - turn)
        return jnp.concatenate(parts, axis=-1)

    @cached_property
    def _runs(self) -> list[slice]:
        return outside(self.features.spec.action_size, [slot.indices for slot in self.slots])

    def _turns(self, command: Array) -> list[Array]:
        return [command[..., i : i + 3] for i in range(self.plain_size, self.size, 3)]


def _asked_turn(slot: RotationSlot, current: Array, output: Array) -> Array:
    """Return the turn that an output asks for, before it is cut to one step."""
    if slot.action.is_scaled_tangent:
        return output
    wide = replace(slot.action, max_angle=max(slot.action.max_angle, math.pi / 2))
    return turn_between(slot, current, wide.decode(output, current))


def _output_for(action: RotationAction, current: Array, turn: Array) -> Array:
    if action.is_scaled_tangent:
        return turn
    delta = so3.exp(turn * action.max_angle)
    factors = (delta, current) if action.frame == "world" else (current, delta)
    return action.encode(so3.compose(*factors), current)


def _length(turn: Array) -> Array:
    return jnp.sqrt(jnp.sum(turn**2, axis=-1, keepdims=True) + 1e-12)


@jax.custom_vjp
def _into_ball(turn: Array) -> Array:
    return turn / jnp.maximum(_length(turn), 1)


def _gradient_into_ball(turn: Array, gradient: Array) -> tuple[Array]:
    """Outside the ball, keep the pull inward: an actor that overshoots could never shorten it."""
    length = _length(turn)
    along = jnp.sum(gradient * turn, axis=-1, keepdims=True) / length**2
    outward = jnp.where(length > 1, jnp.minimum(along, 0), 0) * turn
    return ((gradient - outward) / jnp.maximum(length, 1),)


_into_ball.defvjp(lambda turn: (_into_ball(turn), turn), _gradient_into_ball)
