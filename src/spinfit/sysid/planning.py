"""Plan the most informative experiment, or score one that the user brings."""

from collections.abc import Sequence

import numpy as np

from spinfit.errors import SpinfitError
from spinfit.sysid.log import Log
from spinfit.sysid.objective import FINE_STEP, STEP, Evidence, Objective, Probes
from spinfit.sysid.prior import Prior
from spinfit.sysid.results import Design, Finding, Posterior, Progress, Uncertainty
from spinfit.sysid.schedule import Schedule, control_table
from spinfit.sysid.search import make_search
from spinfit.sysid.spec import Spec
from spinfit.sysid.system import System
from spinfit.sysid.waveforms import Waveforms

_BUDGET = 5_000_000  # simulator steps
_FEWEST_TRIALS, _MOST_TRIALS = 200, 2000  # a trial is one candidate in one scenario
_POPULATION = 12
_SMOOTH = 0.2
_SHOWN = 8


def design(
    spec: Spec,
    *,
    prior: Posterior | None = None,
    objective: str = "a-optimal",
    effort: float = 1.0,
    seed: int = 0,
    progress: Progress | None = None,
) -> Design:
    """Return the controls, within the spec's ``experiment`` limits, that teach the most.

    ``prior`` is an earlier result's posterior, to plan a second experiment. ``objective`` is
    ``a-optimal``, ``d-optimal``, ``one-step`` or ``trace``. ``effort`` scales the budget of
    simulation steps.
    """
    if not effort > 0:
        raise SpinfitError(f"effort must be above zero, not {effort}")
    system, rng = System(spec), np.random.default_rng(seed)
    waveforms = Waveforms(system)
    goal = Objective(system, Prior(system.space, prior), objective)
    steps_a_trial = goal.members * waveforms.time[-1] / system.simulator.timestep
    trials = effort * np.clip(_BUDGET / steps_a_trial, _FEWEST_TRIALS, _MOST_TRIALS)
    spent = 0

    def schedules(points: np.ndarray) -> list[Schedule]:
        return [Schedule(waveforms.time, waveforms.time, own) for own in waveforms.controls(points)]

    step = _step(goal, schedules(waveforms.random(max(3, int(0.01 * trials)), rng)), 1, rng)

    def scores(points: np.ndarray, scenarios: int) -> np.ndarray:
        nonlocal spent
        if progress:
            progress("searching", min(0.95, spent / trials))
        spent += len(points) * scenarios
        evidence = _evaluate(goal, goal.draw(scenarios, rng, step), schedules(points))
        return np.array([goal.mean_score(own) for own in evidence])

    def race(points: np.ndarray, share: float, keep: int) -> np.ndarray:
        """Successive halving: ever fewer candidates on ever more scenarios."""
        rounds = max(1, int(np.ceil(np.log(len(points) / keep) / np.log(3))))
        total = np.zeros(len(points))
        for _ in range(rounds):
            scenarios = max(1, int(share * trials / rounds / len(points)))
            total = total + scenarios * scores(points, scenarios)
            best = np.argsort(total)[: max(keep, len(points) // 3)]
            points, total = points[best], total[best]
        return points[:keep]

    starters = race(waveforms.random(max(8, int(0.1 * trials)), rng), 0.3, keep=2)
    search = make_search("cma-es", starters[0], 0.08, _POPULATION, rng)
    scenarios = int(np.clip(trials / 350, 1, 6))
    history, means = [], []
    for _ in range(max(1, int(0.55 * trials / (_POPULATION * scenarios)))):
        points = search.ask()
        losses = scores(points, scenarios)
        search.tell(points, losses)
        history.append(float(losses.min()))
        means.append(search.mean)
    finalists = np.array([*starters, *means[:: -max(1, len(means) // 6)][:4]])
    share = 0.15
    if spec.experiment and spec.experiment.workspace:
        # The search ends up at the workspace's edge, where a few scenarios hide a rare excursion.
        gentler = [waveforms.scaled(finalists[2:4], factor) for factor in (0.85, 0.7, 0.5)]
        finalists, share = np.concatenate([finalists, *gentler]), 0.5
    (best,) = schedules(race(finalists, share, keep=1))
    if progress:
        progress("predicting", 0.95)
    return _assess(goal, "design", best, history, seed)


def score_controls(
    spec: Spec,
    controls: Log,
    *,
    prior: Posterior | None = None,
    objective: str = "a-optimal",
    seed: int = 0,
) -> Design:
    """Predict what running ``controls`` would teach. The spec needs no ``experiment``."""
    system = System(spec)
    goal = Objective(system, Prior(system.space, prior), objective)
    table = control_table(system.simulator, controls, required=())
    return _assess(goal, controls.name, Schedule(controls.time, controls.time, table), [], seed)


def _evaluate(goal: Objective, probes: Probes, schedules: Sequence[Schedule]) -> list[Evidence]:
    """Return each schedule's evidence in each of the probes' scenarios."""
    if goal.one_step:
        return [goal.gather(probes, _one_step(goal.system, probes, own)) for own in schedules]
    shape = probes.values.shape[:2]
    values, starts = (array.reshape(-1, array.shape[2]) for array in (probes.values, probes.starts))
    evidence = {
        index: goal.gather(probes, observations.reshape(*shape, *observations.shape[1:]))
        for index, observations in goal.system.simulate(
            values, [starts] * len(schedules), schedules
        )
    }
    return [evidence[index] for index in range(len(schedules))]


def _step(
    goal: Objective, schedules: Sequence[Schedule], scenarios: int, rng: np.random.Generator
) -> float:
    """Return the finite difference that suits these motions."""
    probes = goal.draw(scenarios, rng, FINE_STEP)
    bends = np.concatenate([goal.bend(probes, own) for own in _evaluate(goal, probes, schedules)])
    smooth = (bends < _SMOOTH).sum() > 2 * (bends >= _SMOOTH).sum()
    return FINE_STEP if goal.one_step or smooth else STEP


def _one_step(system: System, probes: Probes, schedule: Schedule) -> np.ndarray:
    """Return each member's prediction of the next row from member 0's state at this one."""
    count, members = probes.values.shape[:2]
    values = probes.values.reshape(count * members, -1)
    states, rows = probes.starts[:, 0], []
    ticks = np.diff(np.rint(schedule.time / system.simulator.timestep)).astype(int)
    for controls, steps in zip(schedule.controls, ticks, strict=False):
        held = np.tile(controls, (len(values), 1))
        ends, seen = system.simulator.advance(values, states.repeat(members, axis=0), held, steps)
        system.steps += int(steps) * len(values)
        states = ends[::members]
        rows.append(seen.reshape(count, members, -1))
    return np.stack(rows, axis=2)


def _assess(
    goal: Objective, name: str, schedule: Schedule, history: Sequence[float], seed: int
) -> Design:
    """Score the controls on fresh scenarios, the same ones for any controls."""
    system, space = goal.system, goal.system.space
    count = int(np.clip(0.08 * _BUDGET / (goal.members * system.step_count(schedule)), 4, 48))

    def evaluate(goal: Objective) -> tuple[Probes, Evidence]:
        rng = np.random.default_rng([seed, 1])
        probes = goal.draw(count, rng, _step(goal, [schedule], max(1, count // 6), rng))
        return probes, _evaluate(goal, probes, [schedule])[0]

    probes, evidence = evaluate(goal)
    asked, score = goal.name, float(goal.mean_score(evidence))
    if goal.one_step:
        goal = Objective(system, goal.prior)
        probes, evidence = evaluate(goal)
    deviation = np.sqrt(np.einsum("bii->bi", goal.covariance(evidence)))
    centres = probes.values[:, 0]
    slope = space.slope(centres)
    before = np.sqrt(np.diag(goal.prior.covariance))
    parameters = {
        parameter: Uncertainty(
            float(before[index] * np.median(slope[:, index])),
            *np.quantile(deviation[:, index] * slope[:, index], [0.5, 0.9]).tolist(),
        )
        for index, parameter in enumerate(space.names)
    }
    shown = system.observe(centres[:_SHOWN], probes.starts[:_SHOWN, 0], schedule)
    columns = dict(zip(system.simulator.controls, schedule.controls.T, strict=True))
    return Design(
        controls=Log(name, schedule.time, columns),
        parameters=parameters,
        objective=asked,
        score=score,
        findings=_findings(system, evidence, np.median(deviation, axis=0) / before),
        noise=goal.noise,
        predicted={key: shown[..., own] for key, own in system.observed.values.items()},
        history=tuple(history),
        effort=system.effort(),
    )


def _findings(system: System, evidence: Evidence, left: np.ndarray) -> tuple[Finding, ...]:
    """``left`` is the fraction of each parameter's prior deviation that is expected to remain."""
    findings = []
    alone = np.median(np.einsum("bii->bi", evidence.fisher), axis=0)
    for index, name in enumerate(system.space.names):
        if alone[index] < 1:
            cause = system.simulator.explain_no_effect(index) or ""
            message = f"{name} has no visible effect under these controls. {cause}"
            findings.append(Finding("no-effect", message.strip(), (name,)))
        elif left[index] > 0.5:
            message = f"These controls leave {left[index]:.0%} of the uncertainty in {name}."
            findings.append(Finding("weak", message, (name,)))
    if (failed := np.isinf(evidence.violation)).any():
        message = f"The simulation blows up in {failed.mean():.0%} of the draws from the prior."
        findings.append(Finding("workspace", message))
    if (strayed := (evidence.violation > 0) & ~failed).any():
        message = f"The motion leaves the workspace in {strayed.mean():.0%} of the draws."
        findings.append(Finding("workspace", message))
    return tuple(findings)
