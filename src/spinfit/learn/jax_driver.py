"""Run a learner on a JAX env, with collection and learning in one compiled loop."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

from spinfit.errors import SpinfitError
from spinfit.learn.actor import Actor, ActorWeights
from spinfit.learn.protocols import Array, Episodes, JaxEnv, JaxGoalEnv, Learner, Step, Transition
from spinfit.learn.replay import Buffer, Replay
from spinfit.learn.settings import OffPolicySettings

# One size for every evaluation, so that it is compiled once.
_EVALUATION_BATCH = 250


class _Envs(NamedTuple):
    state: Any
    age: Array


class _Carry(NamedTuple):
    learner: Any
    envs: _Envs
    buffer: Buffer | None
    env_failed: Array


@dataclass(frozen=True)
class _Loop:
    """Hashable, so that the seeds of one configuration share a compiled loop."""

    env: JaxEnv
    learner: Learner

    @property
    def replay(self) -> Replay | None:
        settings = self.learner.settings
        if not isinstance(settings, OffPolicySettings):
            return None
        relabel = cast(JaxGoalEnv, self.env).relabel if self.env.spec.relabels else None
        return Replay(settings, relabel if settings.her else None)

    @partial(jax.jit, static_argnums=0)
    def start(self, learner_state: Any, key: Array) -> _Carry:
        count = self.learner.settings.envs
        envs = _Envs(_reset(self.env, key, (count,)), jnp.zeros(count, jnp.int32))
        buffer = None
        if self.replay:
            _, fresh = jax.eval_shape(self.collect, learner_state, envs, key, key)
            buffer = self.replay.empty(jnp, fresh)
        return _Carry(learner_state, envs, buffer, jnp.array(False))

    def collect(
        self, learner_state: Any, envs: _Envs, noise_key: Array, reset_key: Array
    ) -> tuple[_Envs, Transition]:
        env, settings = self.env, self.learner.settings

        def take_step(envs: _Envs, drawn: tuple[Array, Any]) -> tuple[_Envs, Transition]:
            noise, new_state = drawn
            observation = jax.vmap(env.observe)(envs.state)
            action, record = self.learner.act(learner_state, observation, noise)
            state, step = _step(env, envs, action)
            ended = step.terminated | step.truncated
            envs = _choose(ended, _Envs(new_state, 0 * envs.age), _Envs(state, envs.age + 1))
            return envs, Transition.of(observation, record, step)

        # Random numbers are much cheaper in bulk than step by step.
        shape = settings.rollout, settings.envs
        noise = jax.random.normal(noise_key, (*shape, env.spec.action_size + 1))
        return jax.lax.scan(take_step, envs, (noise, _reset(env, reset_key, shape)))

    @partial(jax.jit, static_argnums=0, donate_argnums=1)
    def advance(self, carry: _Carry, key: Array, first: int, stop: int) -> _Carry:
        def take_round(index: Array, carry: _Carry) -> _Carry:
            keys = jax.random.split(jax.random.fold_in(key, index), 4)
            envs, fresh = self.collect(carry.learner, carry.envs, keys[0], keys[1])
            buffer, replayed = carry.buffer, None
            if self.replay and buffer:
                buffer = self.replay.add(buffer, fresh)
                draws = jax.random.uniform(keys[2], self.replay.draws_shape)
                replayed = self.replay.sample(buffer, draws)
            learner_state = self.learner.update(carry.learner, fresh, replayed, keys[3])
            return _Carry(learner_state, envs, buffer, carry.env_failed | _env_at_fault(fresh))

        return cast(_Carry, jax.lax.fori_loop(first, stop, take_round, carry))


class JaxDriver:
    """One seed's training on a JAX env."""

    def __init__(self, env: JaxEnv, learner: Learner, rng: np.random.Generator) -> None:
        self.learner = learner
        self._env = env
        self._loop = _Loop(env, learner)
        self._carry = self._loop.start(learner.init(rng), _key(rng))
        self._key = _key(rng)
        self._rounds = 0

    @property
    def state(self) -> Any:
        """The learner's state."""
        return self._carry.learner

    def advance(self, rounds: int) -> None:
        """Collect and learn for some rounds. How a run is cut into calls does not change it."""
        first, self._rounds = self._rounds, self._rounds + rounds
        self._carry = self._loop.advance(self._carry, self._key, first, self._rounds)
        if self._carry.env_failed:
            steps = self._rounds * self.learner.settings.round_steps
            raise SpinfitError(f"the env returned NaN or infinity within {steps:,} steps.")

    def evaluate(self, weights: ActorWeights, episodes: int, rng: np.random.Generator) -> Episodes:
        """Run the deterministic policy on fresh episodes."""
        return evaluate_jax(self._env, self.learner.actor, weights, episodes, rng)


def evaluate_jax(
    env: JaxEnv, actor: Actor, weights: ActorWeights, episodes: int, rng: np.random.Generator
) -> Episodes:
    """Run the deterministic policy on fresh episodes."""
    batches = [
        _run_episodes(env, actor, weights, _key(rng)) for _ in range(0, episodes, _EVALUATION_BATCH)
    ]
    return Episodes(*(np.concatenate(parts)[:episodes] for parts in zip(*batches, strict=True)))


@partial(jax.jit, static_argnums=(0, 1))
def _run_episodes(env: JaxEnv, actor: Actor, weights: ActorWeights, key: Array) -> Episodes:
    def take_step(carry: tuple[Any, Episodes, Array], age: Array) -> tuple[Any, None]:
        state, so_far, running = carry
        action = actor(weights, jax.vmap(env.observe)(state))
        state, step = _step(env, _Envs(state, age), action)
        so_far = _choose(running, Episodes(so_far.returns + step.reward, step.success), so_far)
        return (state, so_far, running & ~step.terminated), None

    zeros: Array = jnp.zeros(_EVALUATION_BATCH)
    start = _reset(env, key, zeros.shape), Episodes(zeros, zeros), zeros == 0
    return jax.lax.scan(take_step, start, jnp.arange(env.horizon))[0][1]


def _key(rng: np.random.Generator) -> np.ndarray:
    """Return a raw threefry key, made without compiling anything."""
    return rng.integers(2**32, size=2, dtype=np.uint32)


def _reset(env: JaxEnv, key: Array, shape: tuple[int, ...]) -> Any:
    states = jax.vmap(env.reset)(jax.random.split(key, int(np.prod(shape))))
    return jax.tree.map(lambda leaf: leaf.reshape(*shape, *leaf.shape[1:]), states)


def _step(env: JaxEnv, envs: _Envs, action: Array) -> tuple[Any, Step]:
    state, reward, terminated, success = jax.vmap(env.step)(envs.state, action)
    truncated = envs.age + 1 >= env.horizon
    observation = jax.vmap(env.observe)(state)
    weight = jnp.ones_like(reward)
    return state, Step(observation, reward, terminated, truncated, 1.0 * success, weight)


def _choose(mask: Array, chosen: Any, otherwise: Any) -> Any:
    """Pick between two batched trees, env by env."""
    return jax.tree.map(
        jax.vmap(jnp.where), jax.tree.map(lambda _: mask, chosen), chosen, otherwise
    )


def _env_at_fault(fresh: Transition) -> Array:
    """Say whether a finite action had an outcome that is not, as against a diverged learner's."""
    outcome = fresh.reward + sum(field.sum(axis=-1) for field in fresh.next_observation.values())
    first = sum(field[0].sum() for field in fresh.observation.values())
    sound_action = jnp.isfinite(fresh.action).all(axis=-1)
    return jnp.any(sound_action & ~jnp.isfinite(outcome + first))
