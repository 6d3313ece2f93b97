"""Run the methods on the stand-in, and score them by what truly happened."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spinfit.asid.act import Planner
from spinfit.asid.explorer import RandomExplorer, collect
from spinfit.asid.methods import (
    METHODS,
    Belief,
    Learned,
    from_estimator,
    from_fit,
    from_prior,
    from_truth,
)
from spinfit.asid.stand_in import StandIn
from spinfit.asid.steering import Limits
from spinfit.asid.world import Episode
from spinfit.envs.scenes import get_task
from spinfit.envs.scenes.build import TOOL_PLACE
from spinfit.envs.scenes.task import Findings
from spinfit.sysid import Log, Spec
from spinfit.sysid.system import System

_KEPT_SAMPLES = 200


@dataclass(frozen=True)
class Outcome:
    """One method's trial: its ``record`` for result.json, and arrays for the report and replay.

    The arrays are the unknowns' ``samples`` and, if it explored, the ``controls`` and the true
    ``tool`` and ``object`` paths in x and y.
    """

    record: dict[str, Any]
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


class Referee:
    """Runs trials of one task. In a trial every method meets the same world and the same goal."""

    def __init__(
        self,
        name: str,
        spec: Spec,
        stand_in: StandIn,
        learned: Learned,
        planner: str = "cem",
        threads: int | None = None,
    ) -> None:
        self._task, self._spec, self._stand_in = get_task(name), spec, stand_in
        self._learned, self._how, self._threads = learned, planner, threads
        system = System(spec, threads=1)
        self._limits, self._prior = Limits.of(system), from_prior(system.space)
        self._planner = Planner(name, threads) if self._task.skill else None
        self._prior_plans: dict[str, np.ndarray] = {}

    def trial(self, methods: Sequence[str], seed: int, index: int) -> dict[str, Outcome]:
        """Return each method's outcome in trial ``index`` of the run with this ``seed``."""
        self._stand_in.begin(seed, index)
        own_seed = int(np.random.default_rng([seed, index, 100]).integers(2**31))
        explored: dict[str | None, tuple[Log, Episode]] = {
            kind: self._explore(kind, own_seed)
            for kind in dict.fromkeys(METHODS[name].explores for name in methods)
            if kind
        }
        return {
            name: self._score(name, explored.get(METHODS[name].explores), index, own_seed)
            for name in methods
        }

    def _explore(self, kind: str, seed: int) -> tuple[Log, Episode]:
        random = RandomExplorer(self._limits, np.random.default_rng(seed))
        explorer = random if kind == "random" else self._learned.explorers[kind]
        return collect(explorer, self._stand_in.robot()), self._stand_in.episode()

    def _believe(self, name: str, log: Log | None, seed: int) -> Belief:
        explores, infers, _ = METHODS[name]
        if log is None:
            return self._prior if infers == "prior" else from_truth(self._stand_in.truth(True))
        if infers == "fit":
            return from_fit(self._spec, log, seed, self._threads)
        return from_estimator(self._learned.estimators[str(explores)], log, seed)

    def _plan(self, planner: Planner, belief: Belief, goal: str, seed: int) -> np.ndarray:
        if belief is not self._prior:
            return planner.plan(belief.posterior, goal, self._how, seed)
        if goal not in self._prior_plans:
            self._prior_plans[goal] = planner.plan(belief.posterior, goal, self._how)
        return self._prior_plans[goal]

    def _score(
        self, name: str, explored: tuple[Log, Episode] | None, index: int, seed: int
    ) -> Outcome:
        task, started = self._task, time.perf_counter()
        belief = self._believe(name, explored[0] if explored else None, seed)
        estimate = {key: belief.estimate[key] for key in task.unknowns}
        # An estimate is held against the values that its evidence came from.
        truth = self._stand_in.truth(acting=explored is None)
        record: dict[str, Any] = {"trial": index, "truth": truth, "estimate": estimate}
        if planner := self._planner:
            goal = list(planner.skill.goals)[index % len(planner.skill.goals)]
            action = self._plan(planner, belief, goal, seed)
            record |= {"goal": goal, "action": dict(zip(planner.skill.bounds, action, strict=True))}
            record["seconds"] = time.perf_counter() - started
            planner.perform(self._stand_in.robot(acting=True), action)
            episode = self._stand_in.episode()
            verdict = planner.skill.judge(episode.motion, planner.skill.goals[goal])
        else:
            assert explored and callable(task.goal)
            record["seconds"], episode = time.perf_counter() - started, explored[1]
            verdict = task.goal(Findings(episode.motion, truth, estimate, belief.identified))
        record |= {"final_pose": episode.final_pose, **verdict._asdict()}

        columns = [belief.posterior.names.index(key) for key in task.unknowns]
        samples = belief.posterior.samples[:, columns]
        arrays = {"samples": samples[np.arange(_KEPT_SAMPLES) % len(samples)].astype(np.float32)}
        if explored:
            log, motion = explored[0], explored[1].motion
            arrays["controls"] = np.column_stack(
                [log.controls[key] for key in self._limits.controls]
            )
            arrays["tool"] = motion[TOOL_PLACE].astype(np.float32)
            arrays["object"] = motion[f"body.{task.body}.pos"][:, :2].astype(np.float32)
        return Outcome(record, arrays)
