"""Run a learner on envs stepped from Python, around compiled calls to act and to learn."""

from functools import partial
from typing import Any, cast

import jax
import numpy as np

from spinfit.errors import diverged
from spinfit.learn.actor import ActorWeights
from spinfit.learn.host_evaluation import evaluate_host
from spinfit.learn.protocols import (
    Array,
    Episodes,
    HostEnv,
    HostGoalEnv,
    Learner,
    Observation,
    Transition,
)
from spinfit.learn.replay import Buffer, Replay
from spinfit.learn.settings import OffPolicySettings


@partial(jax.jit, static_argnums=0)
def _act(learner: Learner, state: Any, observation: Observation, noise: Array) -> Any:
    return learner.act(state, observation, noise)


@partial(jax.jit, static_argnums=0)
def _update(learner: Learner, state: Any, fresh: Transition, replayed: Any, key: Array) -> Any:
    return learner.update(state, fresh, replayed, key)


class HostDriver:
    """One seed's training on ``settings.envs`` host envs. It evaluates on a second batch."""

    def __init__(
        self, env: HostEnv, evaluation_env: HostEnv, learner: Learner, rng: np.random.Generator
    ) -> None:
        self.learner = learner
        self.state = jax.device_put(learner.init(rng))
        self._env, self._evaluation_env, self._rng = env, evaluation_env, rng
        self._observation = env.reset(int(rng.integers(2**31)))
        self._goal_env: HostGoalEnv | None = None
        self._replay: Replay | None = None
        self._buffer: Buffer | None = None
        if isinstance(settings := learner.settings, OffPolicySettings):
            if env.spec.relabels and settings.her:
                self._goal_env = cast(HostGoalEnv, env)
            self._replay = Replay(settings, self._goal_env.relabel if self._goal_env else None)

    def advance(self, rounds: int) -> None:
        """Collect and learn for some rounds. How a run is cut into calls does not change it."""
        for _ in range(rounds):
            fresh, infos = self._collect()
            replayed = None
            if replay := self._replay:
                buffer = self._buffer or replay.empty(np, fresh, infos)
                self._buffer = replay.add(buffer, fresh, infos)
                replayed = replay.sample(self._buffer, self._rng.random(replay.draws_shape))
            key = self._rng.integers(2**32, size=2, dtype=np.uint32)
            self.state = _update(self.learner, self.state, fresh, replayed, key)

    def evaluate(self, weights: ActorWeights, episodes: int, rng: np.random.Generator) -> Episodes:
        """Run the deterministic policy on fresh episodes."""
        act = partial(self.learner.actor, weights)
        return evaluate_host(self._evaluation_env, act, episodes, rng)

    def _collect(self) -> tuple[Transition, np.ndarray | None]:
        settings = self.learner.settings
        shape = settings.rollout, settings.envs, self._env.spec.action_size + 1
        steps = []
        for noise in self._rng.standard_normal(shape, np.float32):
            acted = _act(self.learner, self.state, self._observation, noise)
            action, record = map(np.asarray, acted)
            # The env may be a robot: it never gets a NaN.
            if not np.isfinite(action).all():
                raise diverged(int(self.state.steps))
            step, observation = self._env.step(action)
            infos = self._goal_env.infos if self._goal_env else None
            steps.append((Transition.of(self._observation, record, step), infos))
            self._observation = observation
        return cast(Any, jax.tree.map(lambda *leaves: np.stack(leaves), *steps))
