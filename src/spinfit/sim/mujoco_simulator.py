"""MuJoCo as a :class:`spinfit.sim.simulator.Simulator`, on ``mujoco.batch``."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from spinfit.errors import SpinfitError
from spinfit.sim import channels as channel_table
from spinfit.sim.causes import explain_no_effect
from spinfit.sim.fields import check_distinct, element_id, resolve
from spinfit.sim.simulator import Layout, Rollout


class MujocoSimulator:
    """Simulates copies of ``spec`` on ``threads`` threads (by default, one a usable core).

    ``parameters`` maps each parameter to the addresses of the fields that it sets, and
    ``observe`` names the channels. ``model`` is the compiled model, with the added sensors.
    """

    def __init__(
        self,
        spec: mujoco.MjSpec,
        parameters: Mapping[str, Sequence[str]],
        observe: Sequence[str],
        *,
        keyframe: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.model = model = _instrument(spec.copy(), parameters, observe)
        self.fields = [
            [field for address in addresses for field in resolve(model, address)]
            for addresses in parameters.values()
        ]
        check_distinct(list(parameters), self.fields)
        self.nominal = np.array([own[0].read(model)[0] if own else np.nan for own in self.fields])
        self.timestep = float(model.opt.timestep)
        self.controls = _control_names(model)
        limited = model.actuator_ctrllimited.astype(bool)[:, None]
        self.control_limits = np.where(limited, model.actuator_ctrlrange, [-np.inf, np.inf])

        found = [channel_table.observed_channel(model, name) for name in observe]
        self.observed = Layout([channel for channel, _ in found])
        self._sensors = np.concatenate([columns for _, columns in found])
        self._threads = threads or _usable_cores()
        self._batch = Batch(model, 1, 1)
        self._batch.reset(keyframe=element_id(model, "key", keyframe) if keyframe else -1)
        self.rest_controls = self._batch.ctrl[0].copy()

        channels, columns = channel_table.state_channels(model)
        if not channels:
            raise SpinfitError("nothing in the model can move: it has no joints")
        self.state = Layout(channels)
        # MuJoCo's row is time, qpos, qvel, act and then the rest; ours has the named parts first.
        rest = np.arange(1 + len(columns), self._batch.nstate)
        self._order = np.concatenate([1 + columns, [0], rest])
        self.start = self._batch.state[0, self._order]

    def rollout(self, values: np.ndarray, states: np.ndarray, controls: np.ndarray) -> Rollout:
        """See :meth:`spinfit.sim.simulator.Simulator.rollout`."""
        count, steps = controls.shape[:2]
        sensors = np.empty((count, steps, self.model.nsensordata))
        with self._loaded(values, states) as (batch, ids, failed):
            batch.rollout(
                steps, controls, record=("sensordata",), ids=ids, out={"sensordata": sensors}
            )
        return Rollout(*self._collect(sensors, failed))

    def advance(
        self, values: np.ndarray, states: np.ndarray, controls: np.ndarray, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """See :meth:`spinfit.sim.simulator.Simulator.advance`."""
        stage = mujoco.mjtStage.mjSTAGE_VEL
        if not all(channel.kinematic for channel in self.observed.channels):
            stage = mujoco.mjtStage.mjSTAGE_ACC
        with self._loaded(values, states) as (batch, ids, failed):
            sensors = batch.bind("sensordata")[: len(ids)]
            batch.ctrl[: len(ids)] = controls
            if steps:
                batch.step(ids, steps, stage)
            else:
                batch.forward(ids, stage)
        observations, states = self._collect(sensors, failed)
        return states, observations

    def explain_no_effect(self, parameter: int) -> str | None:
        """See :meth:`spinfit.sim.simulator.Simulator.explain_no_effect`."""
        causes = (explain_no_effect(self.model, field) for field in self.fields[parameter])
        return next(filter(None, causes), None)

    @contextlib.contextmanager
    def _loaded(
        self, values: np.ndarray, states: np.ndarray
    ) -> Iterator[tuple[Batch, np.ndarray, np.ndarray]]:
        """Load parameters and states; on leaving, ``failed`` marks those that blew up."""
        count = len(states)
        if count > self._batch.nsim or self._batch.nthread != self._threads:
            self._batch = Batch(self.model, max(count, self._threads), self._threads)
        batch, ids = self._batch, np.arange(count, dtype=np.int32)
        failed = ~np.isfinite(states).all(axis=1)
        batch.state[:count, self._order] = np.where(failed[:, None], self.start, states)
        batch.warning[:count] = 0
        for column, own in zip(values.T, self.fields, strict=True):
            for field in own:
                # Whether an equality is active is state; the model holds only its default.
                is_state = field.array == "eq_active0"
                array = batch.eq_active if is_state else batch.expand(field.array)
                entries = np.unravel_index(field.entries, array.shape[1:] or (1,))
                array = array if array.ndim > 1 else array[:, None]
                array[(slice(count), *entries)] = field.factor * column[:, None]
        with _quiet_warnings():
            try:
                batch.set_const(ids)
            except SimulationError as error:
                failed[error.ids] = True
            try:
                yield batch, ids, failed
            except SimulationError as error:
                failed[error.ids] = True
        failed |= batch.warning[:count].reshape(count, -1).any(axis=1)

    def _collect(self, sensors: np.ndarray, failed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        observations = sensors.take(self._sensors, axis=-1)
        states = self._batch.state[: len(failed), self._order]
        observations[failed] = states[failed] = np.nan
        return observations, states


def _instrument(
    spec: mujoco.MjSpec, parameters: Mapping[str, Sequence[str]], observe: Sequence[str]
) -> mujoco.MjModel:
    plain = spec.compile()
    channel_table.add_sensors(spec, plain, observe)
    for addresses in parameters.values():
        for field in (field for address in addresses for field in resolve(plain, address)):
            if field.attribute == "ipos":
                # A simple body has a constant diagonal mass matrix, and ignores a new centre.
                spec.body(field.name).simple = False
    # A sleeping body would keep state outside the rows that a batch saves.
    spec.option.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
    spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
    model = spec.compile()
    channel_table.centre_body_sites(model)
    return model


def _control_names(model: mujoco.MjModel) -> tuple[str, ...]:
    names: list[str] = []
    for actuator, inputs in enumerate(model.actuator_ctrlnum):
        name = model.actuator(actuator).name or f"actuator{actuator}"
        names += [name] if inputs == 1 else [f"{name}[{index}]" for index in range(inputs)]
    return tuple(names)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextlib.contextmanager
def _quiet_warnings() -> Iterator[None]:
    """Keep a blown-up candidate from printing, and from writing MUJOCO_LOG.TXT."""
    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(previous)
