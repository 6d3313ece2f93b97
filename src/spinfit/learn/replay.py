"""The replay buffer, with hindsight relabelling (Andrychowicz et al., 2017) as its sampler.

It holds JAX arrays inside a compiled loop and NumPy arrays beside a host env, whose reward can only
be recomputed from Python.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from array_api_compat import array_namespace

from spinfit.learn.protocols import ACHIEVED, DESIRED, Array, Transition
from spinfit.learn.settings import OffPolicySettings

# Takes replayed steps, their new goals and the infos stored with them.
Relabel = Callable[[Transition, Array, Any], tuple[Array, Array]]


class Buffer(NamedTuple):
    """A ring of ``[rows, envs]`` steps. Row ``time % rows`` holds each env's step ``time``.

    Attributes:
        steps: The transitions.
        infos: Whatever the env needs to score them again, or None.
        episode: Each step's episode, counted for each env.
        last_time: The time at which episode ``n`` ended, in row ``n % rows``. One more row takes
            the writes of steps that end nothing.
        episodes_ended: For each env.
        time: How many steps each env has taken.
    """

    steps: Transition
    infos: Any
    episode: Array
    last_time: Array
    episodes_ended: Array
    time: Array


@dataclass(frozen=True)
class Replay:
    """Functions of a :class:`Buffer`. With ``relabel``, some sampled steps get a later goal."""

    settings: OffPolicySettings
    relabel: Relabel | None

    @property
    def rows(self) -> int:
        """Steps kept for each env."""
        settings = self.settings
        return max(min(settings.steps, settings.replay_size) // settings.envs, settings.rollout)

    @property
    def draws_shape(self) -> tuple[int, int, int]:
        """Shape of the uniform numbers that :meth:`sample` takes."""
        return 4, self.settings.updates, self.settings.batch

    def empty(self, xp: Any, steps: Transition, infos: Any = None) -> Buffer:
        """Return an empty buffer in the array library ``xp``, for rounds shaped like this one."""
        envs = self.settings.envs
        steps, infos = jax.tree.map(
            lambda leaf: xp.zeros((self.rows, *leaf.shape[1:]), leaf.dtype), (steps, infos)
        )
        return Buffer(
            steps,
            infos,
            episode=xp.zeros((self.rows, envs), np.int32),
            last_time=xp.full((self.rows + 1, envs), -1, np.int32),
            episodes_ended=xp.zeros(envs, np.int32),
            time=xp.zeros((), np.int32),
        )

    def add(self, buffer: Buffer, steps: Transition, infos: Any = None) -> Buffer:
        """Store a round of ``[rollout, envs]`` steps. NumPy buffers are changed in place."""
        xp = array_namespace(steps.reward)
        time = buffer.time + xp.arange(self.settings.rollout, dtype=np.int32)
        rows = time % self.rows
        ends = steps.terminated | steps.truncated
        ended = buffer.episodes_ended + xp.cumsum(ends, axis=0, dtype=np.int32)
        episode = ended - ends
        end_cells = xp.where(ends, episode % self.rows, self.rows), xp.arange(self.settings.envs)
        steps, infos = jax.tree.map(
            lambda ring, leaf: _put(ring, rows, leaf), (buffer.steps, buffer.infos), (steps, infos)
        )
        return Buffer(
            steps,
            infos,
            episode=_put(buffer.episode, rows, episode),
            last_time=_put(buffer.last_time, end_cells, time[:, None]),
            episodes_ended=ended[-1],
            time=time[-1] + 1,
        )

    def sample(self, buffer: Buffer, draws: Array) -> Transition:
        """Return ``[updates, batch]`` steps, chosen by ``draws`` from [0, 1)."""
        xp = array_namespace(draws)
        newest = buffer.time - 1
        time = newest - _below(xp.minimum(buffer.time, self.rows), draws[0])
        env = _below(self.settings.envs, draws[1])
        steps, infos = jax.tree.map(
            lambda ring: self._take(ring, time, env), (buffer.steps, buffer.infos)
        )
        if self.relabel is None:
            return steps

        last = self._take(buffer.last_time, self._take(buffer.episode, time, env), env)
        # An episode that is still running finds the end of a much older one in its row.
        last = xp.where(last < time, newest, last)
        later = time + _below(last - time + 1, draws[2])
        goal = self._take(buffer.steps.next_observation[ACHIEVED], later, env)
        reward, terminated = self.relabel(steps, goal, infos)
        chosen = draws[3] < self.settings.her
        goal = xp.where(chosen[..., None], goal, steps.observation[DESIRED])
        next_goal = xp.where(chosen[..., None], goal, steps.next_observation[DESIRED])
        return steps._replace(
            observation=steps.observation | {DESIRED: goal},
            next_observation=steps.next_observation | {DESIRED: next_goal},
            reward=xp.where(chosen, reward, steps.reward),
            terminated=xp.where(chosen, terminated, steps.terminated),
        )

    def _take(self, ring: Array, time: Array, env: Array) -> Array:
        # One flat index gathers several times faster than two.
        cells = (time % self.rows) * self.settings.envs + env
        return ring.reshape(-1, *ring.shape[2:]).take(cells, axis=0, mode="clip")


def _below(count: Array, draws: Array) -> Array:
    """Return whole numbers in ``[0, count)``. Rounding can take the product up to ``count``."""
    return array_namespace(draws).minimum((draws * count).astype(np.int32), count - 1)


def _put(array: Array, index: Any, values: Array) -> Array:
    if isinstance(array, np.ndarray):
        array[index] = values
        return array
    return array.at[index].set(values)
