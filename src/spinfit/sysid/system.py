"""A spec made runnable: its simulator, parameter space and delays."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from spinfit.errors import SpinfitError, check_name
from spinfit.sim.fields import element_id, is_delay, load_model
from spinfit.sim.mujoco_simulator import MujocoSimulator
from spinfit.sim.parameters import Parameter, ParameterSpace
from spinfit.sim.python import PythonSimulator, load_simulator
from spinfit.sim.simulator import Layout, Rollout, Simulator
from spinfit.sysid.results import Effort
from spinfit.sysid.schedule import Schedule, in_steps, sample
from spinfit.sysid.spec import QuaternionColumns, Spec

_STEPS_A_CALL = 400_000  # bounds the memory of a rollout
_MOST_PADDING = 1.05


class System:
    """Everything that design, identification and exploration need from a spec.

    ``observed`` holds the logged channels. They come first in ``simulator.observed``, which goes
    on with any others that the workspace names. Delays act here, not in the simulator, so they
    work with any simulator and need not be whole steps.
    """

    def __init__(self, spec: Spec, *, threads: int | None = None) -> None:
        self._born = time.perf_counter()
        self.steps, self._busy = 0, 0.0
        self.spec = spec
        self.space = ParameterSpace(
            [
                Parameter(name, *own.bounds, own.scale == "log", own.choices is not None)
                for name, own in spec.parameters.items()
            ]
        )
        self.simulator, model_delays = _build(spec, self.space, threads)
        self.observed = Layout(self.simulator.observed.channels[: len(spec.log.observe)])
        self._check_names()
        # The parameter that delays each control and each channel; P stands for no delay.
        self._control_delay = np.full(len(self.simulator.controls), len(self.space))
        self._channel_delay = np.full(len(self.simulator.observed.channels), len(self.space))
        self.nominal = self.simulator.nominal.copy()
        for index, parameter in enumerate(spec.parameters.values()):
            for address in filter(is_delay, parameter.set):
                self._add_delay(address, index)
                self.nominal[index] = model_delays.get(address, 0.0)
        longest = np.append(self.space.high, 0.0)
        self._look_ahead = longest[self._channel_delay].max()
        self.longest_delay = self._look_ahead + longest[self._control_delay].max(initial=0.0)
        middle = self.space.from_unit(np.full(len(self.space), 0.5))
        self.nominal = np.where(np.isnan(self.nominal), middle, self.nominal)

    def effort(self) -> Effort:
        """Return the work done since this system was made."""
        return Effort(self.steps, time.perf_counter() - self._born, self._busy)

    def rollout(self, values: np.ndarray, states: np.ndarray, controls: np.ndarray) -> Rollout:
        """Call the simulator's ``rollout``, and count the work."""
        started = time.perf_counter()
        result = self.simulator.rollout(values, states, controls)
        self._busy += time.perf_counter() - started
        self.steps += controls.shape[0] * controls.shape[1]
        return result

    def step_count(self, schedule: Schedule) -> int:
        """Return the steps that one simulation of ``schedule`` takes."""
        end = in_steps(schedule.time[-1:] + self._look_ahead, self.simulator.timestep)
        return int(np.ceil(end[0])) + 1

    def simulate(
        self, values: np.ndarray, starts: Sequence[np.ndarray], schedules: Sequence[Schedule]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Run ``n`` parameter sets, ``(n, P)``, on each schedule from its starts, ``(n, S)``.

        Yields, in no set order, each schedule's index and its observations ``(n, rows, D)``.
        """
        count, step = len(values), self.simulator.timestep
        control_delays, channel_delays = self.delays(values)
        lengths = [self.step_count(schedule) for schedule in schedules]
        for group in _groups(lengths, count):
            steps = lengths[group[0]]
            blocks = []
            block = max(2, _STEPS_A_CALL // steps)
            for first in range(0, count, block):
                part = slice(first, first + block)
                controls = [schedules[k].per_step(step, steps, control_delays[part]) for k in group]
                observations = self.rollout(
                    np.tile(values[part], (len(group), 1)),
                    np.concatenate([starts[k][part] for k in group]),
                    np.concatenate(controls),
                ).observations
                layout, delays = self.simulator.observed, channel_delays[part]
                blocks.append(
                    [
                        sample(layout, own, schedules[k].time, step, delays)
                        for k, own in zip(group, np.split(observations, len(group)), strict=True)
                    ]
                )
            yield from zip(group, map(np.concatenate, zip(*blocks, strict=True)), strict=True)

    def observe(self, values: np.ndarray, starts: np.ndarray, schedule: Schedule) -> np.ndarray:
        """Return :meth:`simulate`'s observations for one schedule, ``(n, rows, D)``."""
        return next(self.simulate(values, [starts], [schedule]))[1]

    def propagate(
        self, values: np.ndarray, starts: np.ndarray, schedule: Schedule, seconds: float
    ) -> np.ndarray:
        """Return the states, ``(n, S)``, after ``seconds`` of a schedule's controls."""
        step = self.simulator.timestep
        controls = schedule.per_step(step, max(1, round(seconds / step)), self.delays(values)[0])
        return self.rollout(values, starts, controls).states

    def delays(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the delay of each control and channel, on the clock of the slowest sensor.

        On that clock the first row shows the start state, whatever the delay.
        """
        padded = np.column_stack([values, np.zeros(len(values))])
        channels = padded[:, self._channel_delay]
        kinematic = [k for k, channel in enumerate(self.observed.channels) if channel.kinematic]
        slowest = channels[:, kinematic].max(axis=1, keepdims=True, initial=0.0)
        return padded[:, self._control_delay] + slowest, channels - slowest

    def _add_delay(self, address: str, parameter: int) -> None:
        if self.space.low[parameter] < 0:
            raise SpinfitError(f"the range of the delay {address} must not go below zero")
        target = address.removesuffix(".delay")
        controls, channels = self.simulator.controls, list(self.observed.values)
        if target == "control":
            self._control_delay[:] = parameter
        elif target == "observation":
            self._channel_delay[: len(channels)] = parameter
        elif target.startswith("actuator."):
            check_name("actuator", name := target.removeprefix("actuator."), controls)
            self._control_delay[controls.index(name)] = parameter
        else:
            check_name("thing to delay", target, ["control", "observation", *channels])
            self._channel_delay[channels.index(target)] = parameter

    def _check_names(self) -> None:
        spec = self.spec
        for name in (*spec.log.controls, *(spec.experiment.controls if spec.experiment else ())):
            check_name("actuator", name, self.simulator.controls)
        for name in spec.start.spread:
            check_name("part of the start state", name, self.simulator.state.values)
        for channel in self.observed.channels:
            named = isinstance(spec.log.observe[channel.name], QuaternionColumns)
            if channel.kind == "quat" and not named:
                raise SpinfitError(
                    f"{channel.name} is a quaternion, so name its columns: "
                    '{ w = "qw", x = "qx", y = "qy", z = "qz" }'
                )
            if named and channel.kind != "quat":
                raise SpinfitError(f"{channel.name} is not a quaternion: give a list of columns")
            if (given := len(spec.log.columns(channel.name))) != channel.size:
                raise SpinfitError(
                    f"{channel.name} has {channel.size} numbers, but the spec gives {given} "
                    f"columns. To observe a part, write for example {channel.name}[0:2]."
                )


def _build(
    spec: Spec, space: ParameterSpace, threads: int | None
) -> tuple[Simulator, dict[str, float]]:
    """Return the simulator, and the delays that the model had where a parameter now sets them."""
    workspace = spec.experiment.workspace if spec.experiment else {}
    channels = list(dict.fromkeys([*spec.log.observe, *workspace]))
    fields = {
        name: [address for address in parameter.set if not is_delay(address)]
        for name, parameter in spec.parameters.items()
    }
    if spec.model is None:
        if misplaced := [name for name, addresses in fields.items() if addresses]:
            raise SpinfitError(
                f"parameter {misplaced[0]}: a Python simulator gets it by name, so leave out `set`"
            )
        user = spec.simulator
        user = load_simulator(user) if isinstance(user, str) else user
        return PythonSimulator(user, space, channels), {}
    source, model = load_model(spec.model)
    delays = {}
    for address in (a for own in spec.parameters.values() for a in own.set if is_delay(a)):
        kind, _, name = address.removesuffix(".delay").partition(".")
        elements = source.actuators if kind == "control" else []
        if kind in ("actuator", "sensor"):
            element_id(model, kind, name)
            elements = [getattr(source, kind)(name)]
        for element in elements:
            delays[address], element.delay = element.delay, 0.0
    keyframe = spec.start.keyframe
    return MujocoSimulator(source, fields, channels, keyframe=keyframe, threads=threads), delays


def _groups(lengths: Sequence[int], count: int) -> Iterator[list[int]]:
    """Group schedules of nearly equal length, longest first, to share one simulator call."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda k: -lengths[k]):
        if group:
            longest = lengths[group[0]]
            full = (len(group) + 1) * count * longest > _STEPS_A_CALL
            if full or longest > _MOST_PADDING * lengths[index]:
                yield group
                group = []
        group.append(index)
    if group:
        yield group
