"""Finds an env's declared rotations and goal methods under its wrappers, and checks them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

from spinfit.actions import OrientationField, RotationSlot
from spinfit.errors import SpinfitError, unknown_name
from spinfit.wrappers.layout import check_places, flat_box

AnyEnv = gymnasium.Env | VectorEnv

# These can change an observation's values and leave its space as it was.
_NORMALIZERS = (
    gymnasium.wrappers.NormalizeObservation,
    gymnasium.wrappers.vector.NormalizeObservation,
)


def declared_slots(env: AnyEnv) -> tuple[RotationSlot, ...]:
    """Return the ``rotation_slots`` of a single or vector env; none if it declares none.

    Raises if they do not fit the env's spaces, or if a wrapper outside the declaration has moved
    or rescaled the entries that it describes.
    """
    outside = []
    for layer in layers(env):
        if hasattr(layer, "rotation_slots") or _workers_have(layer, "rotation_slots"):
            break
        outside.append(layer)
    else:
        return ()
    slots = find_attribute(layer, "rotation_slots")
    if not isinstance(slots, tuple | list) or not all(isinstance(s, RotationSlot) for s in slots):
        raise SpinfitError(f"rotation_slots must be a tuple of RotationSlot, not {slots!r}.")
    if not slots:
        return ()
    fields = [field for slot in slots for field in (slot.orientation, slot.goal) if field]
    box = flat_box(action_space(layer), "the action space")
    check_places([slot.indices for slot in slots], box.shape[0], "the action")
    for slot in slots:
        if np.any(box.low[slot.indices] != -1) or np.any(box.high[slot.indices] != 1):
            raise SpinfitError(
                f"the rotation at index {slot.start} of the action must have bounds -1 and 1, "
                f"but the action space is {box}."
            )
    for field in fields:
        field_box(observation_space(layer), field)
    for wrapper in reversed(outside):
        _check_unchanged(wrapper, layer, slots, fields)
    return tuple(slots)


def check_single(env: AnyEnv, wrapper: type) -> None:
    """Refuse a vector env, and name the wrapper that takes one."""
    if isinstance(env, VectorEnv):
        raise SpinfitError(f"{env} is a vector env. Use Vector{wrapper.__name__}.")


def layers(env: AnyEnv) -> Iterator[Any]:
    """Yield ``env`` and all that it wraps, down into the first env of a synchronous vector."""
    yield env
    if isinstance(env, gymnasium.Wrapper | VectorWrapper):
        yield from layers(env.env)
    elif isinstance(env, SyncVectorEnv):
        yield from layers(env.envs[0])


def find_attribute(env: AnyEnv, name: str) -> Any:
    """``get_wrapper_attr`` for single and vector envs alike."""
    for layer in layers(env):
        if hasattr(layer, name):
            return getattr(layer, name)
    if _workers_have(layer, name):
        # A worker calls whatever is callable, so a method is reached through a stand-in.
        call = partial(_call_first_worker, layer, name)
        return call if name.startswith("compute_") else call()
    raise AttributeError(f"{env} has no attribute {name!r}")


def action_space(env: AnyEnv) -> spaces.Space:
    """Return the action space of one env."""
    return env.single_action_space if isinstance(env, VectorEnv) else env.action_space


def observation_space(env: AnyEnv) -> spaces.Space:
    """Return the observation space of one env."""
    return env.single_observation_space if isinstance(env, VectorEnv) else env.observation_space


def field_box(space: spaces.Space, field: OrientationField) -> spaces.Box:
    """Return the Box of observation ``space`` that holds ``field``, or say why none does."""
    what = "the observation"
    if isinstance(space, spaces.Dict):
        if field.key is None:
            raise SpinfitError(f"{field} needs a key, one of: {', '.join(space.spaces)}.")
        if field.key not in space.spaces:
            raise unknown_name("observation key", field.key, space.spaces)
        space, what = space[field.key], f"observation[{field.key!r}]"
    elif field.key is not None:
        raise SpinfitError(f"{field} has a key, but the observation is not a dict.")
    box = flat_box(space, what)
    check_places([field.indices], box.shape[0], what)
    return box


def check_readable(env: AnyEnv, field: OrientationField) -> None:
    """Refuse a field that the observations of ``env`` do not hold as a true orientation."""
    field_box(observation_space(env), field)
    if any(isinstance(layer, _NORMALIZERS) for layer in layers(env)):
        raise SpinfitError(
            "an orientation cannot be read from normalised observations. Put NormalizeObservation "
            "outside spinfit's wrappers."
        )


class GoalMethods:
    """Gives a wrapper the goal methods of its env, and only those that the env has."""

    env: Any

    @property
    def compute_reward(self) -> Callable[..., Any]:
        return self._goal_method("compute_reward")

    @property
    def compute_terminated(self) -> Callable[..., Any]:
        return self._goal_method("compute_terminated")

    @property
    def compute_truncated(self) -> Callable[..., Any]:
        return self._goal_method("compute_truncated")

    def _goal_method(self, name: str) -> Callable[..., Any]:
        return find_attribute(self.env, name)


def _workers_have(env: Any, name: str) -> bool:
    return isinstance(env, AsyncVectorEnv) and env.call("has_wrapper_attr", name)[0]


def _call_first_worker(env: AsyncVectorEnv, name: str, *args: Any, **kwargs: Any) -> Any:
    return env.call(name, *args, **kwargs)[0]


def _check_unchanged(
    wrapper: AnyEnv, owner: AnyEnv, slots: Any, fields: list[OrientationField]
) -> None:
    actions = action_space(wrapper), action_space(owner)
    observations = observation_space(wrapper), observation_space(owner)
    normalized = bool(fields) and isinstance(wrapper, _NORMALIZERS)
    if not all(_same(*actions, None, slot.indices) for slot in slots):
        changed = "action"
    elif normalized or not all(_same(*observations, f.key, f.indices) for f in fields):
        changed = "observation"
    else:
        return
    raise SpinfitError(
        f"{type(wrapper).__name__} changes the {changed}, so the rotation_slots declared inside it "
        "are stale. Put it inside spinfit's wrappers, or set rotation_slots on it: to the right "
        "slots, or to () to train as a plain Box env."
    )


def _same(outer: Any, inner: Any, key: str | None, place: slice) -> bool:
    if key is not None:
        outer = outer.spaces.get(key) if isinstance(outer, spaces.Dict) else None
        inner = inner[key]
    return (
        isinstance(outer, spaces.Box)
        and outer.shape == inner.shape
        and np.allclose(outer.low[place], inner.low[place])
        and np.allclose(outer.high[place], inner.high[place])
    )
