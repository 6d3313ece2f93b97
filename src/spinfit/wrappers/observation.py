"""Wrappers that turn the orientations in an observation into rotation matrices."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from spinfit.actions import OrientationField
from spinfit.actions.encodings import find_encoding
from spinfit.errors import SpinfitError
from spinfit.so3 import matrix
from spinfit.so3.backend import Array, Kernel, Ops, Parts, evaluate
from spinfit.wrappers.declaration import (
    AnyEnv,
    GoalMethods,
    check_readable,
    check_single,
    declared_slots,
    field_box,
    observation_space,
)
from spinfit.wrappers.layout import Layout, overlap, splice

Fields = OrientationField | Sequence[OrientationField] | None

_GOAL_KEYS = ("achieved_goal", "desired_goal")
_MATRIX_SIZE = 9


class Reencoder:
    """Rewrites ``fields`` as row-major matrices, and goals back into the env's own form."""

    def __init__(self, env: AnyEnv, fields: Fields) -> None:
        slots, space = declared_slots(env), observation_space(env)
        if fields is None:
            fields = [field for slot in slots for field in (slot.orientation, slot.goal) if field]
        chosen = {fields} if isinstance(fields, OrientationField) else set(fields)
        if not chosen:
            raise SpinfitError(
                "there is no orientation to turn into a matrix. Pass OrientationFields, or wrap "
                "an env whose rotation_slots name some."
            )
        if isinstance(space, spaces.Dict) and all(key in space.spaces for key in _GOAL_KEYS):
            # Hindsight replay swaps the two goals, so they must keep one layout.
            goals = [field for field in chosen if field.key in _GOAL_KEYS]
            chosen |= {replace(field, key=key) for field in goals for key in _GOAL_KEYS}
        self._fields: dict[Any, list[OrientationField]] = {}
        for field in sorted(chosen, key=lambda field: field.start):
            check_readable(env, field)
            self._fields.setdefault(field.key, []).append(field)
        self._layouts = {
            key: Layout(
                field_box(space, group[0]),
                [field.indices for field in group],
                _MATRIX_SIZE,
                "the observation",
            )
            for key, group in self._fields.items()
        }
        new = {key: layout.space for key, layout in self._layouts.items()}
        self.space: spaces.Space
        if isinstance(space, spaces.Dict):
            self.space = spaces.Dict([(key, new.get(key, old)) for key, old in space.items()])
        else:
            self.space = new[None]
        self.slots = tuple(
            replace(slot, orientation=self._moved(slot.orientation), goal=self._moved(slot.goal))
            for slot in slots
        )

    def convert(self, observation: Any) -> Any:
        """Return ``observation``, which may be a batch, with matrices for its orientations."""
        if None in self._fields:
            return self._to_matrices(observation, None)
        return {**observation, **{k: self._to_matrices(observation[k], k) for k in self._fields}}

    def with_native_goals(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """Return ``method(achieved_goal, desired_goal, ...)`` for goals that hold matrices."""
        if not all(key in self._fields for key in _GOAL_KEYS):
            return method

        def wrapped(achieved_goal: Array, desired_goal: Array, *args: Any, **kwargs: Any) -> Any:
            goals = self._native_goal(achieved_goal), self._native_goal(desired_goal)
            return method(*goals, *args, **kwargs)

        return wrapped

    def _to_matrices(self, array: Array, key: str | None) -> Array:
        places = self._layouts[key].old
        matrices = [
            evaluate(_to_matrix, (array[..., at],), ((f.size,),), (_MATRIX_SIZE,), f.reader)
            for f, at in zip(self._fields[key], places, strict=True)
        ]
        return splice(array, places, matrices)

    def _native_goal(self, goal: Array) -> Array:
        goal = np.asarray(goal) if isinstance(goal, list | tuple) else goal
        places = self._layouts[_GOAL_KEYS[0]].new
        numbers = [
            find_encoding(field.encoding).write(OrientationField("matrix", at.start).read(goal))
            for field, at in zip(self._fields[_GOAL_KEYS[0]], places, strict=True)
        ]
        return splice(goal, places, numbers)

    def _moved(self, field: OrientationField | None) -> OrientationField | None:
        if field is None or field.key not in self._fields:
            return field
        start = self._layouts[field.key].moved(field.start)
        if field in self._fields[field.key]:
            return OrientationField("matrix", start, field.key)
        for other in self._fields[field.key]:
            if overlap(field.indices, other.indices):
                raise SpinfitError(f"{other} contradicts the env's declared {field}.")
        return replace(field, start=start)


def _to_matrix(ops: Ops, numbers: Parts, read: Kernel) -> Parts:
    # Rounding must not take an entry outside the observation space.
    entries = matrix.to_matrix(ops, read(ops, numbers))
    return [ops.where(x > 1, 1.0, ops.where(x < -1, -1.0, x)) for x in entries]


class _ReencodedGoals(GoalMethods):
    reencoder: Reencoder

    def _goal_method(self, name: str) -> Callable[..., Any]:
        return self.reencoder.with_native_goals(super()._goal_method(name))


class MatrixObservationWrapper(
    _ReencodedGoals, gymnasium.ObservationWrapper, RecordConstructorArgs
):
    """Replaces ``fields`` by row-major rotation matrices, which are smooth and unique.

    By default these are the orientations and goals that the env declares. A field of one goal is
    replaced in both, and ``compute_reward`` and its kin take the new goals.
    """

    def __init__(self, env: gymnasium.Env, fields: Fields = None) -> None:
        check_single(env, MatrixObservationWrapper)
        RecordConstructorArgs.__init__(self, fields=fields)
        gymnasium.ObservationWrapper.__init__(self, env)
        self.reencoder = Reencoder(env, fields)
        self.observation_space = self.reencoder.space
        self.rotation_slots = self.reencoder.slots

    def observation(self, observation: Any) -> Any:
        return self.reencoder.convert(observation)


class VectorMatrixObservationWrapper(_ReencodedGoals, VectorWrapper):
    """:class:`MatrixObservationWrapper` for a vector env, in any autoreset mode."""

    def __init__(self, env: VectorEnv, fields: Fields = None) -> None:
        super().__init__(env)
        self.reencoder = Reencoder(env, fields)
        self.single_observation_space = self.reencoder.space
        self.observation_space = batch_space(self.reencoder.space, env.num_envs)
        self.rotation_slots = self.reencoder.slots

    def reset(self, *, seed: Any = None, options: dict | None = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self.reencoder.convert(observation), info

    def step(self, actions: Array) -> tuple[Any, Any, Any, Any, dict]:
        observation, reward, terminated, truncated, info = self.env.step(actions)
        if "final_obs" in info:
            info = {**info, "final_obs": self._convert_final(info["final_obs"])}
        return self.reencoder.convert(observation), reward, terminated, truncated, info

    def _convert_final(self, final: Any) -> Any:
        """Gymnasium lists the last observations, with None for a gap; other envs batch them."""
        if not (isinstance(final, np.ndarray) and final.dtype == object):
            return self.reencoder.convert(final)
        converted = final.copy()
        for index, observation in enumerate(final):
            if observation is not None:
                converted[index] = self.reencoder.convert(observation)
        return converted
