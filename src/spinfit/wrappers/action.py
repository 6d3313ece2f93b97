"""Wrappers that give an existing env any :class:`RotationAction`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import array_api_compat
import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from spinfit.actions import OrientationField, RotationAction, RotationSlot
from spinfit.errors import SpinfitError
from spinfit.so3 import Array
from spinfit.wrappers.commander import HOST_ARRAYS, Commander
from spinfit.wrappers.declaration import (
    AnyEnv,
    GoalMethods,
    action_space,
    check_readable,
    check_single,
    declared_slots,
)
from spinfit.wrappers.layout import Layout, flat_box, overlap, splice
from spinfit.wrappers.native import FromCallable, FromInfo, NativeRotation

Natives = NativeRotation | Sequence[NativeRotation]


class Translator:
    """Keeps track of an env's orientations, and turns a policy's action into the env's."""

    def __init__(self, env: AnyEnv, action: RotationAction | str, native: Natives) -> None:
        self.action = action if isinstance(action, RotationAction) else RotationAction(action)
        natives: list[Any] = list(native) if isinstance(native, list | tuple) else [native]
        if not natives or not all(isinstance(one, NativeRotation) for one in natives):
            raise SpinfitError(f"expected a NativeRotation or a list of them, not {native!r}.")
        self.natives: list[NativeRotation] = sorted(natives, key=lambda one: one.start)
        self.box = flat_box(action_space(env), "the env's action space")
        places = [one.indices for one in self.natives]
        self.layout = Layout(self.box, places, self.action.size, "the env's action")
        self.slots = self._declare(env)
        self._commanders = [Commander(self.action, one, self.box) for one in self.natives]
        for commander in self._commanders:
            commander.check_reach()
        self._env = env
        self._batch = (env.num_envs,) if isinstance(env, VectorEnv) else ()
        self._shape = self._batch + self.layout.space.shape
        self._sensed: list[Array] = [None] * len(natives)
        self._checked = False

    def observe(self, observation: Any, info: dict[str, Any], rows: Any = None) -> None:
        """Note the orientations of all envs, or of those in the mask ``rows``."""
        for index, commander in enumerate(self._commanders):
            source = commander.native.orientation
            if isinstance(source, FromCallable):
                continue
            sensed = commander.sense(self._env, observation, info, self._batch)
            if isinstance(source, FromInfo) and self._batch:
                given = info.get(f"_{source.key}", np.ones(self._batch, bool))
                if not (given if rows is None else given[rows]).all():
                    raise SpinfitError(f"every reset and step must return info[{source.key!r}].")
            if rows is not None and self._sensed[index] is not None:
                xp = array_api_compat.array_namespace(sensed)
                mask = xp.asarray(rows, device=array_api_compat.device(sensed))
                sensed = xp.where(mask[:, None], sensed, self._sensed[index])
            self._sensed[index] = sensed

    def sensed(self) -> list[Array]:
        """Return, for each rotation, the numbers that hold its orientation now."""
        sensed = [
            commander.sense(self._env, None, {}, self._batch)
            if isinstance(commander.native.orientation, FromCallable)
            else numbers
            for commander, numbers in zip(self._commanders, self._sensed, strict=True)
        ]
        if not self._checked:
            for commander, numbers in zip(self._commanders, sensed, strict=True):
                if numbers is None:
                    raise gymnasium.error.ResetNeeded("call reset before the first step.")
                commander.check_sensed(numbers)
            self._checked = True
        return sensed

    def translate(self, action: Array) -> Array:
        """Return the env's own action for the policy's."""
        if isinstance(action, HOST_ARRAYS):
            action = np.asarray(action, self.box.dtype)
        if getattr(action, "shape", ()) != self._shape:
            raise SpinfitError(
                f"the action must have shape {self._shape}, not {tuple(np.shape(action))}."
            )
        rotations = zip(self._commanders, self.layout.new, self.sensed(), strict=True)
        if not self._batch and isinstance(action, np.ndarray):
            entries = action.tolist()
            # From the right, so that the places still to be replaced stay where they are.
            for commander, at, sensed in reversed(list(rotations)):
                entries[at] = commander.on_floats(entries[at], sensed)
            return np.array(entries, action.dtype)
        commands = [commander(action[..., at], sensed) for commander, at, sensed in rotations]
        return splice(action, self.layout.new, commands)

    def _declare(self, env: AnyEnv) -> tuple[RotationSlot, ...]:
        # Rotations that an inner wrapper declared stay declared, unless they are replaced here.
        slots = [
            replace(slot, start=self.layout.moved(slot.start))
            for slot in declared_slots(env)
            if not any(overlap(slot.indices, place) for place in self.layout.old)
        ]
        for native, place in zip(self.natives, self.layout.new, strict=True):
            field = native.orientation if isinstance(native.orientation, OrientationField) else None
            slots.append(RotationSlot(place.start, self.action, field, native.goal))
            for declared in filter(None, (field, native.goal)):
                check_readable(env, declared)
        return tuple(sorted(slots, key=lambda slot: slot.start))


class RotationActionWrapper(GoalMethods, gymnasium.Wrapper, RecordConstructorArgs):
    """Replaces each ``native`` rotation in the env's action by the outputs of ``action``.

    The other entries keep their order and their bounds.
    """

    def __init__(self, env: gymnasium.Env, action: RotationAction | str, native: Natives) -> None:
        check_single(env, RotationActionWrapper)
        RecordConstructorArgs.__init__(self, action=action, native=native, _disable_deepcopy=True)
        gymnasium.Wrapper.__init__(self, env)
        self.translator = Translator(env, action, native)
        self.action_space = self.translator.layout.space
        self.rotation_slots = self.translator.slots

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.translator.observe(observation, info)
        return observation, info

    def step(self, action: Array) -> tuple[Any, Any, bool, bool, dict]:
        result = self.env.step(self.translator.translate(action))
        self.translator.observe(result[0], result[4])
        return result


class VectorRotationActionWrapper(GoalMethods, VectorWrapper):
    """:class:`RotationActionWrapper` for a vector env, in any autoreset mode."""

    def __init__(self, env: VectorEnv, action: RotationAction | str, native: Natives) -> None:
        super().__init__(env)
        self.translator = Translator(env, action, native)
        self.single_action_space = self.translator.layout.space
        self.action_space = batch_space(self.single_action_space, env.num_envs)
        self.rotation_slots = self.translator.slots

    def reset(self, *, seed: Any = None, options: dict | None = None) -> tuple[Any, dict]:
        # Read first, because the env removes the mask from the options.
        rows = (options or {}).get("reset_mask")
        observation, info = self.env.reset(seed=seed, options=options)
        self.translator.observe(observation, info, rows)
        return observation, info

    def step(self, actions: Array) -> tuple[Any, Any, Any, Any, dict]:
        result = self.env.step(self.translator.translate(actions))
        self.translator.observe(result[0], result[4])
        return result
