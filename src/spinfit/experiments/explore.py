"""The ``explore`` job: train a closed-loop exploration policy, into a run folder."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spinfit.asid.exploration import Arena, Assessment, Training, train_explorer
from spinfit.asid.explorer import RandomExplorer
from spinfit.asid.tasks import SPEC_FILE, task_arena, task_files, task_spec
from spinfit.envs.scenes import TASKS, get_task
from spinfit.errors import SpinfitError
from spinfit.experiments.calibration import EarlierResult, PathLike, open_inputs
from spinfit.experiments.workers import Report, run_all
from spinfit.report import write_report
from spinfit.runs import RunFolder
from spinfit.sysid import Posterior, Spec
from spinfit.sysid.results import Progress

_SCENARIOS, _SHOWN = 200, 6


@dataclass(frozen=True)
class ExploreJob:
    """Everything that decides an exploration policy. ``source`` is a spec or a task's name."""

    source: Spec | str
    objective: str = "a-optimal"
    effort: float = 1.0
    seed: int = 0
    prior: Posterior | None = None
    caution: float | None = None

    def arena(self) -> Arena:
        """Return where the policy trains, which also checks the job."""
        if isinstance(self.source, str):
            arena = task_arena(self.source, self.objective, self.prior, self.caution)
        else:
            caution = 1.0 if self.caution is None else self.caution
            arena = Arena(self.source, self.objective, self.prior, caution)
        arena.rounds(self.effort)
        return arena


def train(job: ExploreJob, report: Report) -> tuple[Training, float]:
    """Return the trained policy and the wall seconds that it took. This runs in a worker."""
    started = time.perf_counter()
    training = train_explorer(job.arena(), job.effort, job.seed, report)
    return training, time.perf_counter() - started


def explore(
    spec: Spec | PathLike,
    *,
    prior: EarlierResult | None = None,
    objective: str = "a-optimal",
    caution: float | None = None,
    effort: float = 1.0,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> RunFolder:
    """Train a policy that finds the objects and moves them so that their parameters show.

    The run holds the policy for :func:`spinfit.collect`, ``result.json`` and ``report.html``, and
    for a built-in task also its ``spec.toml`` and model.

    Args:
        spec: A TOML spec with an ``[experiment]``, the same as an object, or a task's name.
        prior: An ``identify`` run, or its posterior, to plan the experiment that follows it.
        objective: ``"a-optimal"``, ``"d-optimal"``, ``"one-step"`` or ``"trace"``.
        caution: Plan as if the sensors were this many times as noisy, to allow for the model's
            error. The default is 1 for a spec, and a task's own.
        effort: Scales the budget of simulation steps.
        seed: The random seed.
        out: The run folder. The default is a new one under ``runs/``.
        overwrite: Replace a run that is already in ``out``.
        progress: Called with the name of the stage and the fraction of the job that is done.
    """
    RunFolder.check_free(out, overwrite=overwrite)
    task = spec if isinstance(spec, str) and spec in TASKS else None
    source: Spec | str
    if task:
        with task_spec(task) as own:
            _, prior, config = open_inputs(own, prior, seed)
        source, caution = task, get_task(task).caution if caution is None else caution
        config["spec"]["model"] = config["spec"]["model"].name
    else:
        if isinstance(spec, str) and spec.isidentifier():
            get_task(spec)
        source, prior, config = open_inputs(spec, prior, seed)
    job = ExploreJob(source, objective, effort, seed, prior, caution)
    job.arena()
    ((training, seconds),) = run_all(train, [job], _stage(progress))

    config |= {"task": task, "objective": objective, "caution": caution or 1.0, "effort": effort}
    run = RunFolder.create(out, "explore", config, overwrite=overwrite)
    for name, text in task_files(task).items() if task else ():
        run.write_text(name, text)
    training.explorer.write(run)
    # One yardstick for every objective, so that policies compare and chaos is always discounted.
    _write_result(run, replace(job, objective="a-optimal").arena(), training, seconds)
    write_report(run.path)
    return run


def open_explore_run(run: RunFolder | PathLike) -> RunFolder:
    """Open a run of ``explore``."""
    folder = run if isinstance(run, RunFolder) else RunFolder.open(run)
    if folder.job != "explore":
        raise SpinfitError(f"{folder.path} is a run of `{folder.job}`. Give one of `explore`.")
    return folder


def _stage(progress: Progress | None) -> Callable[[int, float], None] | None:
    return progress and (lambda _, done: progress("training", done))


def _write_result(run: RunFolder, arena: Arena, training: Training, seconds: float) -> None:
    seed, limits, space = run.config["seed"], arena.limits, arena.system.space
    explorers: dict[str, Any] = {
        "learned": training.explorer,
        "random": RandomExplorer(limits, np.random.default_rng([seed, 2])),
    }
    found: dict[str, Assessment] = {
        name: arena.assess(explorer, _SCENARIOS, np.random.default_rng([seed, 1]))
        for name, explorer in explorers.items()
    }
    learned = found["learned"]
    middle = space.from_unit(arena.objective.prior.mean)
    before = np.sqrt(np.diag(arena.objective.prior.covariance)) * space.slope(middle)
    typical, worst = np.quantile(learned.deviation, [0.5, 0.9], axis=0)
    parameters = {
        name: {"prior": before[index], "predicted": typical[index], "worst": worst[index]}
        for index, name in enumerate(space.names)
    }
    controls = dict(zip(limits.controls, np.moveaxis(learned.commands[:_SHOWN], 2, 0), strict=True))
    motion = {name: learned.motion[:_SHOWN, :, own] for name, own in limits.layout.values.items()}
    run.write_arrays(
        "curves.safetensors",
        {
            "time": np.arange(limits.ticks) / limits.rate,
            "learning": training.curve,
            **{f"control/{name}": values for name, values in controls.items()},
            **{f"observed/{name}": values for name, values in motion.items()},
        },
    )
    result = {
        "parameters": parameters,
        "objective": run.config["objective"],
        "score": learned.score,
        "random_score": found["random"].score,
        "strayed": learned.strayed.mean(),
        "scenarios": _SCENARIOS,
        "controls": limits.controls,
        "units": {channel.name: channel.unit for channel in limits.channels},
        "spec_file": run.path / SPEC_FILE if run.config["task"] else run.config["spec_file"],
        "effort": {"steps": training.steps, "seconds": seconds},
    }
    run.write_json("result.json", result)
