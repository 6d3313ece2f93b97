"""What an ASID task consists of."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from spinfit.sim.simulator import Simulator

# Commands and sensor readings a second.
RATE = 100

# A channel's name to its values: ``(size,)`` for one reading, ``(T, size)`` for a motion.
Channels = Mapping[str, np.ndarray]
# Draws how far parts of the start state lie from where the model has them.
Arrange = Callable[[np.random.Generator], Channels]


class Verdict(NamedTuple):
    """Whether a trial succeeded, and the measurements that decided it."""

    success: bool
    measures: dict[str, float]


class Skill(Protocol):
    """An action primitive: a few numbers that become a whole motion of the arm."""

    @property
    def tool(self) -> str: ...

    @property
    def home(self) -> tuple[float, float, float]:
        """Where the tool starts, pointing down."""

    @property
    def props(self) -> str:
        """MJCF for what is on the table only during the task."""

    @property
    def spread(self) -> Mapping[str, tuple[float, ...]]:
        """How far the objects may start from where the model has them, either way."""

    @property
    def bounds(self) -> Mapping[str, tuple[float, float]]:
        """The name and range of each number of an action."""

    @property
    def goals(self) -> Mapping[str, float]:
        """The goals by name. Trials take them in turn."""

    def rehearse(
        self, simulator: Simulator, values: np.ndarray, actions: np.ndarray, goals: np.ndarray
    ) -> np.ndarray:
        """Return by how much each of ``n`` tries misses in the model; under 1 is a success.

        ``values`` is ``(n, P)``, ``actions`` is ``(n, A)`` and ``goals`` is ``(n,)``.
        """

    def commands(self, action: np.ndarray, seen: Channels) -> np.ndarray:
        """Return ``(T, 5)``: the tool's x, y, z and yaw and the gripper's width, at ``RATE``."""

    def judge(self, motion: Channels, goal: float) -> Verdict:
        """Score what truly happened while the commands ran."""


class Findings(NamedTuple):
    """What a task without a skill is scored on: the exploration and what was made of it.

    ``truth`` and ``estimate`` hold the unknowns, and ``identified`` those that the fit claims.
    """

    motion: Channels
    truth: Mapping[str, float]
    estimate: Mapping[str, float]
    identified: frozenset[str]


@dataclass(frozen=True)
class Task:
    """Objects with unknown parameters, how they may be explored, and what counts as success.

    Attributes:
        summary: One line for people.
        body: The object of interest.
        tool: What the arm explores with.
        home: Where that tool starts. The controls ``ux`` and ``uy`` are metres from there.
        objects: MJCF sections for everything but the arm.
        spec: The task's own tables of the identification spec, as TOML.
        goal: A skill to carry out, or a judge of the exploration itself.
        nuisances: TOML for parameters that are fitted beside the unknowns, and not scored.
        pyramidal: The pipeline's model has the elliptic friction cone and the stand-in the
            pyramidal one. Given MJCF to replace ``objects`` in the model, they change places.
        impratio: MuJoCo's, which must be high for rolling friction not to creep.
        budget: Simulator steps for training an exploration policy.
        caution: By how much the model's error exceeds the sensors' noise, as exploration sees it.
        drift: The standard deviation of each unknown's relative change after a shot.
        arrange: Draws offsets of the start state, where independent spreads cannot describe it.
    """

    summary: str
    body: str
    tool: str
    home: tuple[float, float, float]
    objects: str
    spec: str
    goal: Skill | Callable[[Findings], Verdict]
    nuisances: str = ""
    pyramidal: str | None = None
    impratio: float = 10.0
    budget: int = 8_000_000
    caution: float = 10.0
    drift: float = 0.0
    arrange: Arrange | None = None

    def draw_start(self, rng: np.random.Generator, acting: bool = False) -> Channels:
        """Return how far the objects lie from where the model has them, in one episode."""
        if self.arrange:
            return self.arrange(rng)
        skill = self.skill if acting else None
        spread = skill.spread if skill else self._tables["start"]["spread"]
        return {name: rng.uniform(np.negative(own), own) for name, own in spread.items()}

    @property
    def unknowns(self) -> dict[str, dict[str, Any]]:
        """Each unknown's table in the spec. The one that the skill depends on most is first."""
        return dict(self._tables["parameters"])

    @property
    def channels(self) -> list[str]:
        """What is logged, and then whatever else the workspace bounds."""
        return list(dict.fromkeys([*self.logged, *self._tables["experiment"]["workspace"]]))

    @property
    def logged(self) -> list[str]:
        """The channels that the sensors give."""
        return list(self._tables["log"]["observe"])

    @cached_property
    def _tables(self) -> dict[str, Any]:
        return tomllib.loads(self.spec)

    @property
    def skill(self) -> Skill | None:
        """The skill, if the task has an act stage."""
        return None if callable(self.goal) else self.goal
