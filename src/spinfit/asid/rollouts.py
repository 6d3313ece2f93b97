"""Closed-loop episodes in the model, many at once."""

import numpy as np

from spinfit.asid.explorer import Explorer
from spinfit.asid.steering import Limits, Steering
from spinfit.sysid.schedule import sample
from spinfit.sysid.system import System


class Rollouts:
    """``B`` scenarios of ``M`` simulations each, from ``values`` and ``starts``, ``(B, M, ...)``.

    The policy sees a scenario's first simulation through the sensors' ``noise``, and all ``M`` get
    its commands, just as a fit will replay them.

    Attributes:
        readings: ``(B, ticks, D)``, what the sensors have read so far.
        commands: ``(B, ticks, U)``, what has been commanded so far.
    """

    def __init__(
        self,
        system: System,
        limits: Limits,
        noise: np.ndarray,
        values: np.ndarray,
        starts: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        simulator = system.simulator
        self._system, self._noise, self._rng = system, noise, rng
        self._count, self._members = values.shape[:2]
        self._values, self._states = (own.reshape(-1, own.shape[2]) for own in (values, starts))
        self._driven = [simulator.controls.index(name) for name in limits.controls]
        self._time = np.arange(limits.ticks + 1) / limits.rate
        self._edges = np.ceil(self._time / simulator.timestep - 1e-6).astype(int)
        control_delays, channel_delays = system.delays(self._values)
        # A fit may read a channel ahead of time. A closed loop cannot, so it keeps a later clock.
        ahead = -channel_delays.min(axis=1, keepdims=True)
        self._control_delays = (control_delays - ahead)[:, self._driven]
        self._channel_delays = channel_delays + ahead
        self._truth = np.empty((len(self._values), self._edges[-1], simulator.observed.size))
        self.readings = np.empty((self._count, limits.ticks, limits.layout.size))
        self.commands = np.empty((self._count, limits.ticks, len(self._driven)))

        rest = np.tile(simulator.rest_controls, (self._count, 1))
        first = simulator.advance(values[:, 0], starts[:, 0], rest, 0)[1]
        self.steering = Steering(limits, self._sense(first))

    @property
    def done(self) -> bool:
        """Whether the episodes are over."""
        return self.steering.row == self.steering.limits.ticks

    def advance(self, action: np.ndarray) -> np.ndarray:
        """Carry out one decision, and return the noise-free rows of it, ``(B, M, rows, D)``."""
        simulator, begin = self._system.simulator, self.steering.row
        commands = self.steering.commands(action)
        end = self.steering.row
        self.commands[:, begin:end] = commands
        first, last = self._edges[[begin, end]]
        if last > first:
            controls = np.tile(simulator.rest_controls, (len(self._values), last - first, 1))
            controls[..., self._driven] = self._delayed(end, first, last)
            rollout = self._system.rollout(self._values, self._states, controls)
            self._truth[:, first:last], self._states = rollout
        rows = sample(
            simulator.observed,
            self._truth[:, :last],
            self._time[begin:end],
            simulator.timestep,
            self._channel_delays,
        ).reshape(self._count, self._members, end - begin, -1)
        self.readings[:, begin:end] = self._sense(rows[:, 0])
        self.steering.see(self.readings[:, end - 1])
        return rows

    def run(self, explorer: Explorer) -> np.ndarray:
        """Run to the end, and return all the noise-free rows, ``(B, M, ticks, D)``."""
        decisions = range(self.steering.limits.decisions)
        return np.concatenate([self.advance(explorer(self.steering)) for _ in decisions], axis=2)

    def regroup(self) -> None:
        """Put each scenario's simulations in the state of its first."""
        self._states = self._states[:: self._members].repeat(self._members, axis=0)

    def _delayed(self, rows: int, first: int, last: int) -> np.ndarray:
        """Return the controls' means over steps ``first`` to ``last``, ``(B M, steps, U)``."""
        rate, step = self.steering.limits.rate, self._system.simulator.timestep
        place = (np.arange(first, last + 1)[:, None] * step - self._control_delays[:, None]) * rate
        row = np.clip(place.astype(int), 0, rows - 1)
        sent = self.commands[:, row.min() : rows]
        scenario = np.arange(len(place))[:, None, None] // self._members
        at = scenario, row - row.min(), np.arange(len(self._driven))
        area = np.cumsum(sent, axis=1)[at] + (place - row - 1) * sent[at]
        return np.diff(area, axis=1) / (rate * step)

    def _sense(self, truth: np.ndarray) -> np.ndarray:
        layout = self._system.observed
        errors = self._noise * self._rng.standard_normal((*truth.shape[:-1], layout.freedoms))
        # A simulation that blew up is scored as such, and the policy must still get numbers.
        return np.nan_to_num(layout.displace(truth[..., : layout.size], errors))
