"""The ``asid`` job: explore, identify and act on the stand-in, beside the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import loky
import numpy as np
from scipy.stats import binomtest

from spinfit.asid.act import PLANNERS
from spinfit.asid.estimator import Estimator, train_estimator
from spinfit.asid.explorer import Explorer, LearnedExplorer
from spinfit.asid.methods import METHODS, Learned
from spinfit.asid.stand_in import StandIn
from spinfit.asid.tasks import task_arena, task_spec
from spinfit.asid.trials import Outcome, Referee
from spinfit.envs.scenes import Task, get_task
from spinfit.errors import SpinfitError, check_name
from spinfit.experiments.calibration import PathLike
from spinfit.experiments.explore import ExploreJob, open_explore_run, train
from spinfit.experiments.workers import Report, run_all
from spinfit.report import write_report
from spinfit.runs import RunFolder
from spinfit.sysid.results import Progress

_MOST_TRIALS_A_JOB = 25


@dataclass(frozen=True)
class _EstimatorJob:
    like: ExploreJob
    explorer: Explorer | None


@dataclass(frozen=True)
class _TrialJob:
    task: str
    methods: tuple[str, ...]
    learned: Learned
    planner: str
    seed: int
    trials: range


def run_asid(
    task: str,
    *,
    trials: int = 20,
    methods: Sequence[str] = (),
    policy: RunFolder | PathLike | None = None,
    objective: str = "a-optimal",
    planner: str = "cem",
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> RunFolder:
    """Run the whole pipeline and its baselines on a simulated robot with hidden parameters.

    The run holds ``result.json``, the exploration policy, ``report.html``, and what ``replay``
    needs. In each trial every method meets the same parameters, start poses and goal.

    Args:
        task: A built-in task's name.
        trials: How many trials, each with one exploration episode and one try at the task.
        methods: Which to run. The default is all six or, for a task that ends with
            identification, ``asid`` and ``random-exploration``.
        policy: An ``explore`` run of this task, to use in place of training. Its objective and
            effort then stand, for the learned baselines too.
        objective: What exploration minimises, as for :func:`spinfit.explore`.
        planner: How the action is chosen: ``"cem"`` or ``"ppo"``.
        effort: Scales every training's budget of simulation steps.
        seed: The random seed.
        workers: How many processes. The default is one for each core.
        out: The run folder. The default is a new one under ``runs/``.
        overwrite: Replace a run that is already in ``out``.
        progress: Called with the name of the stage and the fraction of it that is done.
    """
    RunFolder.check_free(out, overwrite=overwrite)
    chosen = _choose(task, methods)
    check_name("planner", planner, PLANNERS)
    for name, value, least in (("trials", trials, 1), ("seed", seed, 0), ("workers", workers, 1)):
        if value is not None and value < least:
            raise SpinfitError(f"{name} must be at least {least}, not {value}.")
    explorer, source = None, open_explore_run(policy) if policy is not None else None
    if source:
        if source.config["task"] != task:
            raise SpinfitError(f"{source.path} was not trained by `explore {task}`.")
        explorer = LearnedExplorer.read(source)
        objective, effort = source.config["objective"], source.config["effort"]
    job = ExploreJob(task, objective, effort, seed)
    job.arena()

    def run_stage(stage: str, function: Any, jobs: Sequence[Any]) -> list[Any]:
        done = np.zeros(len(jobs))

        def report(index: int, fraction: float) -> None:
            done[index] = fraction
            if progress:
                progress(stage, float(done.mean()))

        return run_all(function, jobs, report, workers) if jobs else []

    if not explorer and any(METHODS[name].explores == "fisher" for name in chosen):
        explorer = run_stage("training the policy", train, [job])[0][0].explorer
    explorers: dict[str, Explorer] = {"fisher": explorer} if explorer else {}
    kinds = [str(METHODS[name].explores) for name in chosen if METHODS[name].infers == "estimator"]
    jobs = [_EstimatorJob(job, explorers.get(kind)) for kind in kinds]
    trained = dict(zip(kinds, run_stage("training baselines", _train_estimator, jobs), strict=True))
    learned = Learned(
        explorers | {kind: own[0] for kind, own in trained.items()},
        {kind: own[1] for kind, own in trained.items()},
    )
    size = min(_MOST_TRIALS_A_JOB, -(-trials // (workers or loky.cpu_count())))
    shares = [range(first, min(first + size, trials)) for first in range(0, trials, size)]
    work = [_TrialJob(task, chosen, learned, planner, seed, share) for share in shares]
    outcomes = [trial for share in run_stage("trials", _run_trials, work) for trial in share]

    config = {"task": task, "trials": trials, "methods": chosen, "objective": objective}
    config |= {"planner": planner, "effort": effort, "seed": seed, "policy": source and source.path}
    run = RunFolder.create(out, "asid", config, overwrite=overwrite)
    if explorer:
        explorer.write(run)
    _write_result(run, get_task(task), outcomes)
    write_report(run.path)
    return run


def _choose(task: str, methods: Sequence[str]) -> tuple[str, ...]:
    acts = get_task(task).skill is not None
    names = [methods] if isinstance(methods, str) else methods
    for name in names:
        check_name("method", name, METHODS)
        if not acts and not METHODS[name].explores:
            raise SpinfitError(f"{task} scores exploration, and {name} does not explore.")
    return tuple(dict.fromkeys(names or (METHODS if acts else ("asid", "random-exploration"))))


def _train_estimator(job: _EstimatorJob, report: Report) -> tuple[Explorer, Estimator]:
    like = job.like
    arena = task_arena(str(like.source), threads=1, nuisances=True)
    return train_estimator(arena, job.explorer, like.arena(), like.effort, like.seed, report)


def _run_trials(job: _TrialJob, report: Report) -> list[dict[str, Outcome]]:
    outcomes = []
    with task_spec(job.task) as spec, StandIn(job.task) as stand_in:
        referee = Referee(job.task, spec, stand_in, job.learned, job.planner, threads=1)
        for index in job.trials:
            outcomes.append(referee.trial(job.methods, job.seed, index))
            report(len(outcomes) / len(job.trials))
    return outcomes


def _write_result(run: RunFolder, task: Task, outcomes: Sequence[dict[str, Outcome]]) -> None:
    methods = {}
    arrays: dict[str, np.ndarray] = {}
    for name in run.config["methods"]:
        own = [trial[name] for trial in outcomes]
        records = [outcome.record for outcome in own]
        wins = sum(record["success"] for record in records)
        errors = [
            [one["estimate"][key] - one["truth"][key] for key in task.unknowns] for one in records
        ]
        methods[name] = {
            "summary": METHODS[name].summary,
            "success": wins / len(records),
            "interval": list(binomtest(wins, len(records)).proportion_ci(method="wilson")),
            "trials": len(records),
            "rmse": dict(zip(task.unknowns, np.sqrt(np.square(errors).mean(axis=0)), strict=True)),
            "records": records,
        }
        arrays |= {
            f"{name}/{key}": np.stack([one.arrays[key] for one in own]) for key in own[0].arrays
        }
    run.write_arrays("trials.safetensors", arrays)
    prior = {name: own.get("range") or own["choices"] for name, own in task.unknowns.items()}
    result = {"task": run.config["task"], "summary": task.summary, "prior": prior}
    run.write_json("result.json", result | {"methods": methods})
