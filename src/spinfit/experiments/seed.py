"""What a worker does for one action and one seed."""

import random
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from spinfit.actions import RotationAction
from spinfit.envs.registry import Env, load_task
from spinfit.experiments.workers import Report
from spinfit.learn.protocols import Episodes
from spinfit.learn.settings import Settings
from spinfit.policy import Policy

# Evaluation gets envs of its own. A few are enough to batch the policy's calls.
HOST_EVALUATION_ENVS = 8


@dataclass(frozen=True)
class SeedJob:
    """Everything that decides one training's result."""

    env: Env
    algo: str
    action: RotationAction
    reward: str | None
    settings: Settings
    episodes: int
    seed: int


@dataclass(frozen=True)
class SeedResult:
    """The final policy, its fresh episodes, and the learning curve as (steps, return) rows."""

    policy: Policy
    final: Episodes
    curve: np.ndarray
    seconds: float


def train_seed(job: SeedJob, report: Report) -> SeedResult:
    """Train and evaluate. The result does not depend on what the worker ran before."""
    # Imported here, so that the parent process never pays for JAX.
    from spinfit.learn.host_driver import HostDriver
    from spinfit.learn.jax_driver import JaxDriver
    from spinfit.learn.training import Driver, Evaluation, make_learner, run_training

    started = time.perf_counter()
    task = load_task(job.env, job.action, job.reward)
    training_rng, evaluation_rng = np.random.default_rng(job.seed).spawn(2)
    # Many envs draw from the global generators.
    random.seed(job.seed)
    np.random.seed(job.seed % 2**32)  # noqa: NPY002
    learner = make_learner(job.algo, task.spec, job.settings)
    with ExitStack() as stack:
        driver: Driver
        if task.jax_env:
            driver = JaxDriver(task.jax_env, learner, training_rng)
            evaluation = Evaluation(25, 250, job.episodes)
        else:
            assert task.host_env
            env = stack.enter_context(closing(task.host_env(job.settings.envs)))
            evaluation_env = stack.enter_context(closing(task.host_env(HOST_EVALUATION_ENVS)))
            driver = HostDriver(env, evaluation_env, learner, training_rng)
            evaluation = Evaluation(10, min(HOST_EVALUATION_ENVS, job.episodes), job.episodes)
        trained = run_training(driver, evaluation, evaluation_rng, report)
    policy = Policy(trained.actor, trained.weights, task.action)
    return SeedResult(policy, trained.final, trained.curve, time.perf_counter() - started)
