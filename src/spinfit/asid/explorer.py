"""Exploration policies, and one episode of one on the real system."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from spinfit.asid.steering import Limits, Steering
from spinfit.asid.system import RealSystem, read_sensors
from spinfit.errors import SpinfitError
from spinfit.policy import Policy, read_policy, write_policy
from spinfit.runs import RunFolder
from spinfit.sysid import Log

_KNOTS = 5


class Explorer(Protocol):
    """Chooses the next action of an exploration episode."""

    @property
    def limits(self) -> Limits: ...

    def __call__(self, steering: Steering) -> np.ndarray:
        """Return ``(n, U)`` actions in [-1, 1]."""


@dataclass(frozen=True)
class LearnedExplorer:
    """A trained closed-loop policy. It runs on NumPy alone."""

    limits: Limits
    policy: Policy

    def __call__(self, steering: Steering) -> np.ndarray:
        return self.policy(steering.features())

    def write(self, run: RunFolder, name: str = "policy") -> None:
        """Save it in a run folder."""
        write_policy(run, name, self.policy)
        run.write_json(f"{name}.limits.json", self.limits.to_dict())

    @classmethod
    def read(cls, run: RunFolder, name: str = "policy") -> Self:
        """Load what :meth:`write` saved."""
        if not run.has(f"{name}.limits.json"):
            raise SpinfitError(f"{run.path} holds no exploration policy. `explore` trains one.")
        saved = run.read_json(f"{name}.limits.json")
        try:
            limits = Limits.from_dict(saved)
        except (KeyError, TypeError) as error:
            raise SpinfitError(f"{run.path / name}.limits.json is damaged: {error!r}") from error
        return cls(limits, read_policy(run, name))


class RandomExplorer:
    """Heads, as fast as it may, for five places in turn, drawn evenly from the controls' ranges."""

    def __init__(self, limits: Limits, rng: np.random.Generator) -> None:
        self.limits, self._rng = limits, rng

    def __call__(self, steering: Steering) -> np.ndarray:
        if steering.row == 0:
            self._places = self._rng.random((_KNOTS, *steering.controls.shape))
        return steering.toward(self._places[steering.row * _KNOTS // self.limits.ticks])


def collect(explorer: Explorer, robot: RealSystem) -> Log:
    """Reset the robot, run one episode on it, and return the log for ``identify``.

    A value that the sensors miss stays missing in the log; the policy gets the last one seen.
    """
    limits, layout = explorer.limits, explorer.limits.layout
    robot.reset()
    known = read_sensors(robot, layout)
    if unseen := [name for name, own in layout.values.items() if np.isnan(known[own]).any()]:
        raise SpinfitError(f"the robot cannot see {', '.join(unseen)}, so it was not moved.")
    steering, readings, sent = Steering(limits, known[None]), [known], []
    while steering.row < limits.ticks:
        for command in steering.commands(explorer(steering))[0]:
            known = np.where(np.isnan(readings[-1]), known, readings[-1])
            robot.step(command.copy())
            sent.append(command)
            readings.append(read_sensors(robot, layout))
        # As in training, a decision rests on the reading from one row before it.
        steering.see(known[None])
    table, commands = np.array(readings), np.array([*sent, sent[-1]])
    return Log(
        "exploration",
        np.arange(len(table)) / limits.rate,
        dict(zip(limits.controls, commands.T, strict=True))
        | {name: np.full(len(table), value) for name, value in limits.held.items()},
        {name: table[:, columns] for name, columns in layout.values.items()},
    )
