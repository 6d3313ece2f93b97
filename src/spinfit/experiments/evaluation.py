"""``eval``: score a run's policies again, on new episodes."""

import os
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from spinfit.envs.registry import Env, load_task, reference
from spinfit.errors import SpinfitError, check_name
from spinfit.experiments.ranking import rank
from spinfit.experiments.seed import HOST_EVALUATION_ENVS
from spinfit.experiments.training import default_episodes
from spinfit.experiments.workers import Report, run_all
from spinfit.learn.host_evaluation import evaluate_host
from spinfit.learn.protocols import Episodes
from spinfit.policy import Policy, policy_name, read_policy
from spinfit.report import write_report
from spinfit.runs import RunFolder


@dataclass(frozen=True)
class _Job:
    policy: Policy
    env: Env
    reward: str | None
    episodes: int | None
    entropy: tuple[int, int]


def evaluate(
    path: str | os.PathLike[str],
    *,
    env: Env | None = None,
    action: str | None = None,
    episodes: int | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Return ``cells``, ``ranking`` and ``optimum`` as in ``result.json``. The run is unchanged.

    Args:
        path: A run of ``train`` or ``compare``.
        env: Another env with the same spaces, or the same one after its file has moved.
        action: Only this one of the run's actions.
        episodes: For each policy.
        seed: Draws the episodes, which are never those of training or of the run's own score.
        out: Also write the scores to this run folder.
        overwrite: Replace a run that is already in ``out``.
    """
    run = RunFolder.open(path)
    if out is not None and Path(out).resolve() == run.path.resolve():
        raise SpinfitError("give the scores a folder of their own: that one holds the policies.")
    RunFolder.check_free(out, overwrite=overwrite)
    if run.job not in ("train", "compare"):
        raise SpinfitError(f"{run.path} is a run of `{run.job}`, not of `train` or `compare`.")
    if seed < 0 or (episodes is not None and episodes < 1):
        raise SpinfitError("seed must be at least 0, and episodes at least 1.")
    if action is not None:
        check_name("action in this run", action, run.config["actions"])
    env = reference(env) if isinstance(env, str) else env
    own = env in (None, run.config["env"])
    result = run.read_json("result.json")
    cells = [
        {key: cell[key] for key in ("algo", "action", "reward", "steps", "seeds")}
        for cell in result["cells"]
        if action in (None, cell["action"])
    ]
    jobs = [
        _Job(
            read_policy(run, policy_name(cell["action"], trained)),
            env or run.config["env"],
            run.config["reward"],
            episodes,
            (seed, trained),
        )
        for cell in cells
        for trained in cell["seeds"]
    ]
    if not jobs:
        raise SpinfitError(f"{run.path} has no finished seed to evaluate.")
    scores = run_all(_score, jobs)
    in_order = iter(scores)
    for cell in cells:
        scored = [next(in_order) for _ in cell["seeds"]]
        cell["returns"] = [float(score.returns.mean()) for score in scored]
        cell["success"] = [
            None if np.isnan(share := score.success.mean()) else float(share) for score in scored
        ]
    ranking = rank(cells)
    result = {"cells": cells, "ranking": ranking, "optimum": result["optimum"] if own else None}
    if out is not None:
        config: dict[str, Any] = {
            "run": run.path.resolve(),
            "env": reference(jobs[0].env),
            "seed": seed,
        }
        config["episodes"] = len(scores[0].returns)
        RunFolder.create(out, "eval", config, overwrite=overwrite).write_json("result.json", result)
        write_report(out)
    return result


def _score(job: _Job, report: Report) -> Episodes:
    policy = job.policy
    assert policy.action
    task = load_task(job.env, policy.action, job.reward)
    trained_on = policy.actor.features.spec
    if not set(trained_on.fields) <= set(task.spec.fields) or (
        (trained_on.action_low, trained_on.action_high)
        != (task.spec.action_low, task.spec.action_high)
    ):
        raise SpinfitError("the env's spaces are not those that the policy was trained on.")
    rng = np.random.default_rng(job.entropy)
    episodes = job.episodes or default_episodes(task)
    if task.jax_env:
        from spinfit.learn.jax_driver import evaluate_jax

        return evaluate_jax(task.jax_env, policy.actor, policy.weights, episodes, rng)
    assert task.host_env
    with closing(task.host_env(HOST_EVALUATION_ENVS)) as env:
        return evaluate_host(env, partial(policy.actor, policy.weights), episodes, rng)
