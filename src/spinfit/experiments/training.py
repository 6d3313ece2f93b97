"""``train`` and ``compare``: several seeds of one or more actions, into one run folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import gymnasium

from spinfit.actions import RotationAction
from spinfit.envs.registry import Env, built_in, load_task, reference
from spinfit.envs.task import Task
from spinfit.errors import SpinfitError
from spinfit.experiments.presets import preset_action, preset_settings
from spinfit.experiments.ranking import rank
from spinfit.experiments.seed import SeedJob, SeedResult, train_seed
from spinfit.experiments.workers import Failure, run_jobs
from spinfit.learn.settings import Settings, make_settings
from spinfit.policy import policy_name, write_policy
from spinfit.report import write_report
from spinfit.runs import RunFolder

DEFAULT_ACTIONS = ("delta-tangent", "delta-euler", "global-matrix", "global-quat")


class SeedsFailed(SpinfitError):
    """Some seeds failed. ``run`` holds the others, with their results and report."""

    def __init__(self, message: str, run: RunFolder) -> None:
        super().__init__(message)
        self.run = run


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keyword arguments of :func:`train` and :func:`compare`.

    Attributes:
        algo: ``"ppo"``, ``"sac"`` or ``"td3"``.
        reward: ``"dense"`` or ``"sparse"``, for a built-in env or a factory that takes ``reward``.
        preset: ``"default"``, ``"paper"`` or ``"paper-cpu"``.
        steps: The budget of env steps for each seed, in place of the preset's.
        seed: The first random seed.
        seeds: How many seeds.
        max_angle: The largest turn in one step, in radians, for actions given by name.
        frame: ``"body"`` or ``"world"``, likewise.
        centering: ``"none"``, ``"additive"`` or ``"scaled"``, likewise.
        scaled: Whether delta tangents are scaled by ``max_angle``, likewise.
        settings: Hyperparameters in place of the preset's: see :mod:`spinfit.learn.settings`.
        episodes: Fresh episodes that score each final policy.
        out: The run folder. The default is a new one under ``runs/``.
        overwrite: Replace a run that is already in ``out``.
        workers: How many processes. The default is one for each core.
        progress: Called with an action's name and the fraction of its training that is done.
    """

    algo: str = "sac"
    reward: str | None = None
    preset: str = "default"
    steps: int | None = None
    seed: int = 0
    seeds: int = 1
    max_angle: float | None = None
    frame: str | None = None
    centering: str | None = None
    scaled: bool | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    episodes: int | None = None
    out: str | os.PathLike[str] | None = None
    overwrite: bool = False
    workers: int | None = None
    progress: Callable[[str, float], None] | None = None

    def __post_init__(self) -> None:
        for name, least in {"seed": 0, "seeds": 1, "episodes": 1, "workers": 1}.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise SpinfitError(f"{name} must be at least {least}, not {value}.")


def train(env: Env, action: str | RotationAction = "delta-tangent", **options: Any) -> RunFolder:
    """Train one action on ``env``: a built-in's name, ``FILE.py:NAME``, or the factory itself.

    See :class:`Options` for the rest. Raises :class:`SeedsFailed` once every seed has had its turn.
    """
    return _run("train", env, [action], Options(**options))


def compare(
    env: Env, actions: Sequence[str | RotationAction] = DEFAULT_ACTIONS, **options: Any
) -> RunFolder:
    """Train each action as :func:`train` does, with 5 seeds by default, and rank them."""
    actions = [actions] if isinstance(actions, str) else actions
    options.setdefault("seeds", 5)
    return _run("compare", env, actions, Options(**options))


def default_episodes(task: Task) -> int:
    """Return how many episodes score a policy. Compiled ones cost next to nothing."""
    return 2000 if task.jax_env else 100


def _run(job: str, env: Env, given: Sequence[str | RotationAction], options: Options) -> RunFolder:
    RunFolder.check_free(options.out, overwrite=options.overwrite)
    entry = built_in(env)
    reward = options.reward or (entry.rewards[0] if entry else None)
    env = reference(env) if isinstance(env, str) else env
    actions = _resolve_actions(given, options)
    tasks = {action.name: load_task(env, action, reward) for action in actions}
    _check_that_actions_matter(env, actions, tasks)
    first = tasks[actions[0].name]
    settings = {
        action.name: _resolve_settings(env, action, reward, tasks[action.name], options)
        for action in actions
    }
    episodes = options.episodes or default_episodes(first)
    seeds = list(range(options.seed, options.seed + options.seeds))
    config = {
        "env": reference(env),
        "algo": options.algo,
        "reward": reward,
        "preset": options.preset,
        "seeds": seeds,
        "episodes": episodes,
        "actions": {name: asdict(task.action) for name, task in tasks.items()},
        "settings": {name: values.model_dump() for name, values in settings.items()},
        "spec": asdict(first.spec),
    }
    jobs = [
        SeedJob(env, options.algo, action, reward, settings[action.name], episodes, seed)
        for action in actions
        for seed in seeds
    ]
    run = RunFolder.create(options.out, job, config, overwrite=options.overwrite)
    failures = _train_all(run, jobs, first.optimum, options)
    write_report(run.path)
    if failures:
        raise SeedsFailed(_failure_message(failures, len(jobs), run), run)
    return run


def _resolve_actions(
    given: Sequence[str | RotationAction], options: Options
) -> list[RotationAction]:
    chosen = {
        name: getattr(options, name) for name in ("max_angle", "frame", "centering", "scaled")
    }
    chosen = {name: value for name, value in chosen.items() if value is not None}
    if chosen and not all(isinstance(action, str) for action in given):
        raise SpinfitError(f"set {' and '.join(chosen)} in the RotationAction itself.")
    fields = preset_action(options.preset) | chosen
    actions = [RotationAction(a, **fields) if isinstance(a, str) else a for a in given]
    names = [action.name for action in actions]
    if not names or len(set(names)) < len(names):
        raise SpinfitError(f"name each action once; the actions were {names}.")
    if len({action.max_angle for action in actions}) > 1:
        raise SpinfitError("the actions need the same max_angle, or they solve different tasks.")
    return actions


def _check_that_actions_matter(
    env: Env, actions: list[RotationAction], tasks: Mapping[str, Task]
) -> None:
    widths = {task.spec.action_size for task in tasks.values()}
    same_width = len(widths) == 1 and len({action.size for action in actions}) > 1
    if same_width or (len(actions) > 1 and env in gymnasium.registry):
        raise SpinfitError(
            "the env is the same for every action, so there is nothing to compare. Give a "
            "factory that makes it with the RotationAction that it is passed."
        )


def _resolve_settings(
    env: Env, action: RotationAction, reward: str | None, task: Task, options: Options
) -> Settings:
    values = preset_settings(options.preset, env, options.algo, action, reward)
    values |= options.settings
    if options.steps is not None:
        values["steps"] = options.steps
    if task.fixed_count:
        # A vector env sets the batch, so the rollout makes up the size of a round.
        rollout = max(1, make_settings(options.algo, values).round_steps // task.fixed_count)
        values |= {"envs": task.fixed_count, "rollout": options.settings.get("rollout", rollout)}
    return make_settings(options.algo, values)


def _train_all(
    run: RunFolder, jobs: list[SeedJob], optimum: float | None, options: Options
) -> list[dict[str, Any]]:
    """Save each seed as it finishes, so that an interrupted run keeps them. Return the failures."""
    fractions = {job.action.name: dict.fromkeys(run.config["seeds"], 0.0) for job in jobs}

    def progress(index: int, fraction: float) -> None:
        name = jobs[index].action.name
        fractions[name][jobs[index].seed] = fraction
        if options.progress:
            options.progress(name, sum(fractions[name].values()) / options.seeds)

    # Compiling takes seconds, and the bars should be up meanwhile.
    for index in range(len(jobs)):
        progress(index, 0.0)
    finished: dict[int, SeedResult] = {}
    failures: list[dict[str, Any]] = []
    run.write_json("result.json", _result(jobs, finished, failures, optimum))
    for index, outcome in run_jobs(train_seed, jobs, progress, options.workers):
        job = jobs[index]
        if isinstance(outcome, Failure):
            failures.append({"action": job.action.name, "seed": job.seed, **asdict(outcome)})
        else:
            write_policy(run, policy_name(job.action.name, job.seed), outcome.policy)
            finished[index] = outcome
        progress(index, 1.0)
        run.write_json("result.json", _result(jobs, finished, failures, optimum))
    return failures


def _result(
    jobs: list[SeedJob],
    finished: Mapping[int, SeedResult],
    failures: list[dict[str, Any]],
    optimum: float | None,
) -> dict[str, Any]:
    cells: list[dict[str, Any]] = []
    for name, job in {job.action.name: job for job in jobs}.items():
        done = {jobs[i].seed: finished[i] for i in sorted(finished) if jobs[i].action.name == name}
        results = list(done.values())
        cells.append(
            {
                "algo": job.algo,
                "action": name,
                "reward": job.reward,
                "steps": job.settings.steps,
                "steps_taken": job.settings.rounds * job.settings.round_steps,
                "seeds": list(done),
                "returns": [result.final.returns.mean(dtype=float) for result in results],
                "success": [result.final.success.mean(dtype=float) for result in results],
                "seconds": [result.seconds for result in results],
                "curve_steps": results[0].curve[:, 0].astype(int) if results else [],
                "curves": [result.curve[:, 1] for result in results],
            }
        )
    ranking = rank(cells)
    return {"cells": cells, "ranking": ranking, "optimum": optimum, "failures": failures}


def _failure_message(failures: list[dict[str, Any]], total: int, run: RunFolder) -> str:
    first = failures[0]
    message = f"{first['action']}, seed {first['seed']}: {first['message']}"
    kept = f"The other {total - len(failures)} are kept" if len(failures) < total else "Details are"
    return f"{message}\n{len(failures)} of {total} trainings failed. {kept} in {run.path}."
