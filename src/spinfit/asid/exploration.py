"""Train a closed-loop exploration policy with PPO, on the objective that ``design`` minimises."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spinfit.asid.explorer import Explorer, LearnedExplorer
from spinfit.asid.ppo import train_ppo
from spinfit.asid.rollouts import Rollouts
from spinfit.asid.steering import Limits
from spinfit.envs.scenes.task import Arrange
from spinfit.errors import SpinfitError
from spinfit.learn.protocols import FLAT, EnvSpec, Observation, Step
from spinfit.learn.settings import PPOSettings
from spinfit.sysid import Posterior, Spec
from spinfit.sysid.objective import Evidence, Objective, Probes
from spinfit.sysid.prior import Prior
from spinfit.sysid.system import System

# Episodes in one round of PPO.
_EPISODES = 128
# The default simulator steps of a training, and the fewest and most rounds that they may come to.
_BUDGET, _ROUNDS = 25_000_000, (25, 150)
# The share of the prior's variance below which more information is worth little.
_ENOUGH = 5e-3


class Arena:
    """A spec's model, its objective, and the scenarios that a policy is trained and judged on.

    The objective takes the sensors to be ``caution`` times as noisy as they are. A model's errors
    dwarf sensor noise, and a policy that allows for them seeks effects that are large enough to
    survive them. ``arrange`` moves the start further than the spec's spread does, by amounts that
    count as known, and ``budget`` is the simulator steps of a training at an effort of 1.
    """

    def __init__(
        self,
        spec: Spec,
        objective: str = "a-optimal",
        prior: Posterior | None = None,
        caution: float = 1.0,
        arrange: Arrange | None = None,
        budget: int | None = None,
        threads: int | None = None,
    ) -> None:
        if not 1 <= caution < np.inf:
            raise SpinfitError(f"caution must be at least 1, not {caution}.")
        self.system = System(spec, threads=threads)
        self.limits = Limits.of(self.system)
        belief, self._arrange = Prior(self.system.space, prior), arrange
        noise = Objective(self.system, belief, objective).noise
        self._noise = self.system.observed.spread(list(noise.values()))
        assumed = {channel: caution * deviation for channel, deviation in noise.items()}
        self.system.spec = spec.model_copy(update={"noise": assumed})
        self.objective = Objective(self.system, belief, objective)
        self.simulations = _EPISODES * self.objective.members
        """Episodes that one round of PPO simulates, those for derivatives included."""
        steps = (
            self.simulations * self.limits.ticks / self.limits.rate / self.system.simulator.timestep
        )
        self._rounds = budget / steps if budget else np.clip(_BUDGET / steps, *_ROUNDS)

    def rounds(self, effort: float) -> int:
        """Return the rounds of PPO that ``effort`` pays for."""
        if not 0 < effort < np.inf:
            raise SpinfitError(f"effort must be above zero, not {effort}.")
        return max(2, round(effort * self._rounds))

    def start(
        self, count: int, rng: np.random.Generator, alone: bool = False
    ) -> tuple[Probes, Rollouts]:
        """Begin episodes from the prior, ``alone`` or with the neighbours that derivatives need."""
        probes, simulator = self.objective.draw(count, rng), self.system.simulator
        if self._arrange:
            moves = np.zeros((count, simulator.state.freedoms))
            for move in moves:
                for name, offset in self._arrange(rng).items():
                    move[simulator.state.tangents[name]] = offset
            probes = replace(probes, starts=simulator.state.displace(probes.starts, moves[:, None]))
        members = slice(1 if alone else None)
        scenarios = probes.values[:, members], probes.starts[:, members]
        return probes, Rollouts(self.system, self.limits, self._noise, *scenarios, rng)

    def assess(self, explorer: Explorer, count: int, rng: np.random.Generator) -> "Assessment":
        """Run a policy on fresh scenarios, and predict what a fit would learn from each."""
        probes, rollouts = self.start(count, rng)
        rows = rollouts.run(explorer)
        evidence = self.objective.gather(probes, rows)
        deviation = np.sqrt(np.einsum("bii->bi", self.objective.covariance(evidence)))
        deviation *= self.system.space.slope(probes.values[:, 0])
        score = float(self.objective.mean_score(evidence))
        return Assessment(score, deviation, evidence.violation > 0, rollouts.commands, rows[:, 0])


class Assessment(NamedTuple):
    """A policy's mean ``score``, and for each of ``n`` scenarios what it did there.

    ``deviation`` is each parameter's predicted standard deviation ``(n, P)``, ``strayed`` says
    where it left the workspace, and ``commands`` and ``motion`` are ``(n, ticks, ...)``.
    """

    score: float
    deviation: np.ndarray
    strayed: np.ndarray
    commands: np.ndarray
    motion: np.ndarray


class ExplorationEnv:
    """A host env of ``count`` episodes in step. A subclass says what they earn."""

    alone = False

    def __init__(self, arena: Arena, count: int) -> None:
        self.arena, self.count = arena, count
        width, size = self.reset(0)[FLAT].shape[1], len(arena.limits.controls)
        self.spec = EnvSpec(((FLAT, width),), (-1.0,) * size, (1.0,) * size)

    def reset(self, seed: int) -> Observation:
        """See :meth:`spinfit.learn.protocols.HostEnv.reset`."""
        self._rng = np.random.default_rng(seed)
        return self._begin()

    def step(self, action: np.ndarray) -> tuple[Step, Observation]:
        """See :meth:`spinfit.learn.protocols.HostEnv.step`."""
        reward = self.reward(self.rollouts.advance(action)).astype(np.float32)
        observation = {FLAT: self.rollouts.steering.features()}
        # The policy sees the time, so the last step ends the task and does not cut it short.
        ended, ones = np.full(self.count, self.rollouts.done), np.ones(self.count, np.float32)
        step = Step(observation, reward, ended, np.zeros_like(ended), np.nan * ones, ones)
        return step, self._begin() if self.rollouts.done else observation

    def close(self) -> None:
        """There is nothing to release."""

    def reward(self, rows: np.ndarray) -> np.ndarray:
        """Return what the latest decision earned, given its rows ``(count, M, rows, D)``."""
        raise NotImplementedError

    def _begin(self) -> Observation:
        self.probes, self.rollouts = self.arena.start(self.count, self._rng, self.alone)
        self.evidence: Evidence | None = None
        return {FLAT: self.rollouts.steering.features()}


class InformationEnv(ExplorationEnv):
    """Each decision earns the fall in the objective, so a return depends only on where it ends."""

    def reward(self, rows: np.ndarray) -> np.ndarray:
        """See :meth:`ExplorationEnv.reward`."""
        objective, before = self.arena.objective, self.evidence
        fresh = objective.gather(self.probes, rows)
        self.evidence = before + fresh if before else fresh
        if objective.one_step:
            self.rollouts.regroup()
        earlier = objective.score(before) if before else np.ones(self.count)
        return self._worth(objective.score(self.evidence)) - self._worth(earlier)

    def _worth(self, score: np.ndarray) -> np.ndarray:
        # The score of `trace` is 1 / (1 + tr I). The others fall by orders of magnitude, and on
        # their own scale PPO could tell a hit from a miss but not a good push from a poor one.
        return 1 / score if self.arena.objective.name == "trace" else -np.log(score + _ENOUGH)


@dataclass(frozen=True)
class Training:
    """A trained policy, the ``(episodes, mean return)`` rows on the way, and the steps taken."""

    explorer: LearnedExplorer
    curve: np.ndarray
    steps: int


def train_explorer(
    arena: Arena,
    effort: float = 1.0,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Training:
    """Return a policy that makes the arena's objective small, over its prior and start poses.

    ``effort`` scales the budget of simulation steps.
    """
    return train_in(InformationEnv(arena, _EPISODES), arena.rounds(effort), seed, progress)


def train_in(
    env: ExplorationEnv, rounds: int, seed: int, progress: Callable[[float], None] | None
) -> Training:
    """Run PPO for ``rounds`` of one episode in each of the env's slots."""
    limits, system = env.arena.limits, env.arena.system
    samples, before = env.count * limits.decisions, system.steps
    settings = PPOSettings(
        steps=rounds * samples,
        envs=env.count,
        rollout=limits.decisions,
        batch=max(1, samples // 6),
        discount=1.0,
        epochs=6,
        initial_log_std=-0.3,
    )
    policy, returns = train_ppo(env, settings, seed, progress)
    curve = np.column_stack([env.count * np.arange(1, rounds + 1), returns])
    return Training(LearnedExplorer(limits, policy), curve, system.steps - before)
