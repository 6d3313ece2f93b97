"""Proximal policy optimisation (Schulman et al., 2017), with generalised advantage estimation."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from spinfit.learn.actor import Actor, ActorWeights
from spinfit.learn.commands import Commands
from spinfit.learn.features import Features, View
from spinfit.learn.moments import Moments
from spinfit.learn.network import Layers, forward, init_layers
from spinfit.learn.optimizer import Trainable, rate_factor
from spinfit.learn.protocols import Array, EnvSpec, Observation, Transition
from spinfit.learn.settings import PPOSettings
from spinfit.learn.value_scale import ValueScale


class State(NamedTuple):
    """``policy`` holds the actor's layers and its log standard deviations."""

    policy: Trainable
    critic: Trainable
    moments: Moments
    return_moments: Moments
    steps: Array


class Samples(NamedTuple):
    """A rollout, flattened for the gradient steps."""

    view: View
    action: Array
    log_probability: Array
    advantage: Array
    value_target: Array
    weight: Array


@dataclass(frozen=True)
class PPO:
    """The learner, as pure functions of a :class:`State`."""

    spec: EnvSpec
    settings: PPOSettings

    @property
    def commands(self) -> Commands:
        """The space of the Gaussian."""
        return Commands(Features(self.spec, self.settings.geometric), self.settings.on_manifold)

    @property
    def actor(self) -> Actor:
        """Off the manifold the mean is projected. Samples never are: the ratio would be wrong."""
        turns = bool(self.commands.slots)
        return Actor(self.commands.features, self.settings.activation, turns, project=not turns)

    def init(self, rng: np.random.Generator) -> State:
        """Return the starting state."""
        features, size = self.actor.features, self.spec.action_size
        widths = (features.input_size, *self.settings.hidden)
        log_std = np.full(self.commands.size, self.settings.initial_log_std, np.float32)
        return State(
            policy=Trainable.of((init_layers(rng, (*widths, size), 0.01), log_std)),
            critic=Trainable.of(init_layers(rng, (*widths, 1), 1.0)),
            moments=Moments.unit((features.plain_size,)),
            return_moments=Moments.unit(),
            steps=np.zeros((), np.int32),
        )

    def actor_weights(self, state: State) -> ActorWeights:
        """Return what the actor needs to act without exploring."""
        return ActorWeights(state.policy.params[0], state.moments)

    def act(self, state: State, observation: Observation, noise: Array) -> tuple[Array, Array]:
        """Sample from the Gaussian, and record the sample as it was before clipping."""
        layers, log_std = state.policy.params
        view = self.actor.features.view(observation, state.moments)
        sample = self._mean(layers, view) + jnp.exp(log_std) * noise[..., : len(log_std)]
        return self.commands.to_output(view, sample), sample

    def value(self, state: State, observation: Observation) -> Array:
        """Return the critic's estimate of the discounted return, in the env's units."""
        inputs = self.actor.features.view(observation, state.moments).inputs
        scaled = self._scaled_value(state.critic.params, inputs)
        return state.return_moments.mean + state.return_moments.std * scaled

    def update(self, state: State, fresh: Transition, replayed: None, key: Array) -> State:
        """Take several epochs of gradient steps on one rollout."""
        settings, features = self.settings, self.actor.features
        if settings.normalize:
            # From a value of 0, the climb to the true level would swamp the moments for good.
            guess = ValueScale().including(fresh).moments(settings.discount)._replace(seen=0.0)
            first = partial(jnp.where, state.steps == 0)
            state = state._replace(return_moments=jax.tree.map(first, guess, state.return_moments))
        values = self.value(state, fresh.observation)
        advantage = self._advantages(fresh, values, self.value(state, fresh.next_observation))
        returns = values + advantage
        if settings.normalize:
            return_moments = state.return_moments.including(returns, fresh.weight)
            state = state._replace(return_moments=return_moments)
        view = features.view(fresh.observation, state.moments)
        samples = Samples(
            view,
            fresh.action,
            self._log_probability(state.policy.params, view, fresh.action),
            (advantage - advantage.mean()) / (advantage.std() + 1e-6 * state.return_moments.std),
            (returns - state.return_moments.mean) / state.return_moments.std,
            fresh.weight,
        )
        samples = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), samples)
        factor = rate_factor(settings, state.steps)

        def learn(networks: tuple[Trainable, Trainable], rows: Array) -> tuple[Any, None]:
            policy, critic = networks
            batch = jax.tree.map(lambda leaf: leaf[rows], samples)
            policy_gradient = self._clip(jax.grad(self._policy_loss)(policy.params, batch))
            critic_gradient = self._clip(jax.grad(self._critic_loss)(critic.params, batch))
            policy = policy.descend(policy_gradient, factor * settings.actor_rate)
            return (policy, critic.descend(critic_gradient, factor * settings.critic_rate)), None

        networks = state.policy, state.critic
        (policy, critic), _ = jax.lax.scan(learn, networks, self._minibatches(key))
        moments = state.moments
        if settings.normalize:
            moments = moments.including(features.plain(fresh.observation), fresh.weight)
        steps = state.steps + settings.round_steps
        return State(policy, critic, moments, state.return_moments, steps)

    def _advantages(self, fresh: Transition, values: Array, next_values: Array) -> Array:
        discount = self.settings.discount
        # A time limit stops the sum of errors, but only termination stops the bootstrap.
        errors = fresh.reward + discount * jnp.where(fresh.terminated, 0, next_values) - values
        decay = jnp.where(fresh.terminated | fresh.truncated, 0, discount * self.settings.gae)

        def earlier(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
            advantage = step[0] + step[1] * later
            return advantage, advantage

        steps = (errors * fresh.weight, decay)
        return jax.lax.scan(earlier, jnp.zeros_like(values[0]), steps, reverse=True)[1]

    def _minibatches(self, key: Array) -> Array:
        """Return the rows of each gradient step, ``[steps, batch]``."""
        size = self.settings.round_steps
        batch = min(self.settings.batch, size)
        # Sorting is slow on a CPU, so each epoch applies the same shuffle once more.
        shuffle = jax.random.permutation(key, size)
        _, orders = jax.lax.scan(
            lambda order, _: (order[shuffle], order), shuffle, length=self.settings.epochs
        )
        return orders[:, : size - size % batch].reshape(-1, batch)

    def _policy_loss(self, params: tuple[Layers, Array], batch: Samples) -> Array:
        log_probability = self._log_probability(params, batch.view, batch.action)
        # The cap keeps one far-off sample from overflowing into a NaN gradient.
        ratio = jnp.exp(jnp.minimum(log_probability - batch.log_probability, 10.0))
        clipped = jnp.clip(ratio, 1 - self.settings.clip, 1 + self.settings.clip)
        gain = jnp.minimum(ratio * batch.advantage, clipped * batch.advantage)
        return -jnp.mean(batch.weight * gain) - self.settings.entropy * params[1].sum()

    def _critic_loss(self, layers: Layers, batch: Samples) -> Array:
        error = self._scaled_value(layers, batch.view.inputs) - batch.value_target
        return jnp.mean(batch.weight * error**2) / 2

    def _log_probability(self, params: tuple[Layers, Array], view: View, action: Array) -> Array:
        """Up to a constant, which cancels in the ratio."""
        layers, log_std = params
        deviations = (action - self._mean(layers, view)) * jnp.exp(-log_std)
        return -jnp.sum(deviations**2 / 2 + log_std, axis=-1)

    def _mean(self, layers: Layers, view: View) -> Array:
        outputs = forward(layers, view.inputs, self.settings.activation)
        return self.commands.from_output(view, self.actor.mean(outputs))

    def _scaled_value(self, layers: Layers, inputs: Array) -> Array:
        return forward(layers, inputs, self.settings.activation)[..., 0]

    def _clip(self, gradient: Any) -> Any:
        clipper = optax.clip_by_global_norm(self.settings.max_gradient_norm)
        return clipper.update(gradient, clipper.init(gradient))[0]
