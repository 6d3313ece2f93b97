"""One seed from start to finish: train in slices, watch for divergence, and evaluate."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from spinfit.errors import diverged
from spinfit.learn.actor import Actor, ActorWeights
from spinfit.learn.ppo import PPO
from spinfit.learn.protocols import EnvSpec, Episodes, Learner
from spinfit.learn.sac import SAC
from spinfit.learn.settings import Settings
from spinfit.learn.td3 import TD3

LEARNERS: dict[str, Callable[[EnvSpec, Any], Learner]] = {"ppo": PPO, "sac": SAC, "td3": TD3}

_SLICES = 100


class Driver(Protocol):
    """What the JAX driver and the host driver have in common."""

    learner: Learner

    @property
    def state(self) -> Any: ...

    def advance(self, rounds: int) -> None: ...

    def evaluate(
        self, weights: ActorWeights, episodes: int, rng: np.random.Generator
    ) -> Episodes: ...


class Evaluation(NamedTuple):
    """How much to evaluate: ``points`` times during training, and once more at the end."""

    points: int
    episodes_a_point: int
    final_episodes: int


class Trained(NamedTuple):
    """The final policy, its fresh episodes, and the learning curve as (steps, return) rows."""

    actor: Actor
    weights: ActorWeights
    final: Episodes
    curve: np.ndarray


def make_learner(algo: str, spec: EnvSpec, settings: Settings) -> Learner:
    """Return the learner of this name."""
    return LEARNERS[algo](spec, settings)


def run_training(
    driver: Driver,
    evaluation: Evaluation,
    rng: np.random.Generator,
    progress: Callable[[float], None] = lambda _: None,
) -> Trained:
    """Train for the settings' budget. ``rng`` draws the evaluation episodes and nothing else."""
    settings = driver.learner.settings
    final_rng, curve_rng = rng.spawn(2)
    points = set(np.linspace(0, settings.rounds, evaluation.points + 1)[:-1].astype(int))
    stops = points | set(np.linspace(0, settings.rounds, _SLICES + 1).round().astype(int))
    curve, done = [], 0
    for stop in sorted(map(int, stops)):
        driver.advance(stop - done)
        done = stop
        state = jax.tree.map(np.array, driver.state)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state)):
            raise diverged(done * settings.round_steps)
        weights = driver.learner.actor_weights(state)
        if stop in points:
            episodes = driver.evaluate(weights, evaluation.episodes_a_point, curve_rng)
            curve.append((done * settings.round_steps, episodes.returns.mean()))
        progress(done / settings.rounds)
    final = driver.evaluate(weights, evaluation.final_episodes, final_rng)
    if not np.isfinite(final.returns).all():
        raise diverged(done * settings.round_steps)
    curve.append((done * settings.round_steps, final.returns.mean()))
    return Trained(driver.learner.actor, weights, final, np.array(curve))
