"""A user's own batched Python simulator, standing where MuJoCo does.

The user's object needs four things, with ``n`` simulations along the first axis of each array::

    class Cart:
        timestep = 0.01
        controls = ("force",)
        start = {"x": 0.0, "v": 0.0}    # the state: a name to a number or a vector

        def step(self, parameters, state, controls):
            # parameters: name -> (n,); state: name -> (n, size); controls: (n, U)
            v = state["v"] + self.timestep * controls / parameters["mass"][:, None]
            return {"x": state["x"] + self.timestep * v, "v": v}

Any part of the state can be observed under its name. These are optional:

``observe(parameters, state, controls)``
    Further channels, name to ``(n, size)``.
``rollout(parameters, state, controls)``
    In place of ``step``, for a compiled loop: ``controls`` is ``(n, T, U)``, and it returns the
    state after each step, name to ``(n, T, size)``.
``quaternions``, ``angles``
    The names that are quaternions, which must be xyzw, and those that are angles in radians.
``units``, ``nominal``, ``rest_controls``
    Dictionaries: channel to unit (such as ``"m/s"``), parameter to its first guess, and control
    to its value at rest (zero otherwise).
"""

import importlib
import runpy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from spinfit.errors import SpinfitError, check_name
from spinfit.sim.fields import pick, split_index
from spinfit.sim.parameters import ParameterSpace
from spinfit.sim.simulator import Channel, Layout, Rollout

Arrays = dict[str, np.ndarray]


def load_simulator(address: str, kind: str = "simulator") -> Any:
    """Return the object at ``file.py:name`` or ``module:name``."""
    source, _, name = address.rpartition(":")
    if not source:
        raise SpinfitError(f"{kind} {address!r} must have the form file.py:name or module:name")
    if source.endswith(".py"):
        if not Path(source).is_file():
            raise SpinfitError(f"there is no {kind} file {source}")
        names = runpy.run_path(source)
    else:
        try:
            names = vars(importlib.import_module(source))
        except ModuleNotFoundError as error:
            raise SpinfitError(f"cannot import the {kind}'s module: {error}") from error
    check_name(f"name in {source}", name, [name for name in names if not name.startswith("__")])
    return names[name]


class PythonSimulator:
    """Adapts the user's object, or a class or function that makes it, to ``Simulator``."""

    def __init__(self, user: Any, space: ParameterSpace, observe: Sequence[str]) -> None:
        is_factory = isinstance(user, type) or (callable(user) and not hasattr(user, "timestep"))
        self._user = user = user() if is_factory else user
        stepper = "rollout" if hasattr(user, "rollout") else "step"
        for needed in ("timestep", "controls", "start", stepper):
            if not hasattr(user, needed):
                raise SpinfitError(f"the simulator has no {needed!r}; see spinfit.sim.python")
        self._names = space.names
        self.timestep = float(user.timestep)
        self.controls = tuple(user.controls)
        rest, nominal = getattr(user, "rest_controls", {}), getattr(user, "nominal", {})
        self.rest_controls = np.array([rest.get(name, 0.0) for name in self.controls], float)
        self.control_limits = np.tile([-np.inf, np.inf], (len(self.controls), 1))
        self.nominal = np.array([nominal.get(name, np.nan) for name in space.names], float)
        start = {name: np.asarray(value, float).ravel() for name, value in user.start.items()}
        self.state = Layout([self._channel(name, name, len(part)) for name, part in start.items()])
        self.start = np.concatenate(list(start.values()))

        middle = space.from_unit(np.full((1, len(space)), 0.5))
        offered = self._offered(middle, self.start[None], self.rest_controls[None])
        self._picks: list[tuple[str, list[int]]] = []
        channels = []
        for name in observe:
            base, index = split_index(name)
            check_name("observation", base, offered)
            width = offered[base].shape[1]
            self._picks.append((base, list(pick(name, index or slice(width), width))))
            channels.append(self._channel(name, base, len(self._picks[-1][1])))
        self.observed = Layout(channels)

    def rollout(self, values: np.ndarray, states: np.ndarray, controls: np.ndarray) -> Rollout:
        """See :meth:`spinfit.sim.simulator.Simulator.rollout`."""
        count, steps, width = controls.shape
        path = self._path(values, states, controls)
        observations = self._observe(
            np.repeat(values, steps, axis=0),
            path[:, :-1].reshape(count * steps, -1),
            controls.reshape(count * steps, width),
        )
        return Rollout(observations.reshape(count, steps, -1), path[:, -1])

    def advance(
        self, values: np.ndarray, states: np.ndarray, controls: np.ndarray, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """See :meth:`spinfit.sim.simulator.Simulator.advance`."""
        if steps:
            states = self._path(values, states, np.repeat(controls[:, None], steps, axis=1))[:, -1]
        return states, self._observe(values, states, controls)

    def explain_no_effect(self, parameter: int) -> str | None:
        """See :meth:`spinfit.sim.simulator.Simulator.explain_no_effect`."""
        return f"The simulator may never read parameters[{self._names[parameter]!r}]."

    def _path(self, values: np.ndarray, states: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """Return the start and the state after each step, ``(n, T + 1, S)``."""
        count, steps = controls.shape[:2]
        path = np.empty((count, steps + 1, self.state.size))
        path[:, 0] = states
        parameters, state = self._by_name(values), self._split(states)
        with np.errstate(all="ignore"):
            if hasattr(self._user, "rollout"):
                self._store(self._user.rollout(parameters, state, controls), path[:, 1:])
            else:
                for step in range(steps):
                    state = self._user.step(parameters, state, controls[:, step])
                    self._store(state, path[:, step + 1])
        # The same bound as MuJoCo's, so that nothing downstream overflows.
        path[~(np.abs(path) < 1e10).all(axis=(1, 2))] = np.nan
        return path

    def _store(self, state: Mapping[str, Any], into: np.ndarray) -> None:
        for name, columns in self.state.values.items():
            part = into[..., columns]
            if name not in state or np.size(state[name]) != part.size:
                got = np.shape(state[name]) if name in state else "nothing"
                raise SpinfitError(f"the simulator must return {name!r} as {part.shape}, not {got}")
            part[...] = np.reshape(state[name], part.shape)

    def _offered(self, values: np.ndarray, states: np.ndarray, controls: np.ndarray) -> Arrays:
        offered = self._split(states)
        if hasattr(self._user, "observe"):
            with np.errstate(all="ignore"):
                extra = self._user.observe(self._by_name(values), offered, controls)
            offered |= {name: np.reshape(extra[name], (len(states), -1)) for name in extra}
        return offered

    def _observe(self, values: np.ndarray, states: np.ndarray, controls: np.ndarray) -> np.ndarray:
        offered = self._offered(values, states, controls)
        return np.concatenate([offered[base][:, columns] for base, columns in self._picks], axis=1)

    def _by_name(self, values: np.ndarray) -> Arrays:
        return dict(zip(self._names, values.T.copy(), strict=True))

    def _split(self, states: np.ndarray) -> Arrays:
        return {name: states[:, columns].copy() for name, columns in self.state.values.items()}

    def _channel(self, name: str, base: str, size: int) -> Channel:
        kind: Literal["linear", "angle", "quat"] = "linear"
        if base in getattr(self._user, "angles", ()):
            kind = "angle"
        if base in getattr(self._user, "quaternions", ()):
            kind = "quat"
            if size != 4:
                raise SpinfitError(f"the quaternion {name!r} must have 4 numbers, not {size}")
        unit = getattr(self._user, "units", {}).get(base, "" if kind == "linear" else "rad")
        return Channel(name, size, kind, unit, kinematic=base in self._user.start)
