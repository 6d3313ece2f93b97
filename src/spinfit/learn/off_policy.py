"""What SAC and TD3 share: twin critics, a warm-up, and the loop over a round's replayed batches."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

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
from spinfit.learn.settings import OffPolicySettings
from spinfit.learn.value_scale import ValueScale

SettingsT = TypeVar("SettingsT", bound=OffPolicySettings)


class State(NamedTuple):
    """``extra`` is SAC's log temperature, or TD3's target actor."""

    policy: Trainable
    critics: Trainable
    target_critics: list[Layers]
    extra: Any
    moments: Moments
    value_scale: ValueScale
    steps: Array


class Batch(NamedTuple):
    """Replayed steps, ready for one gradient step. ``noise`` is two standard normal commands."""

    view: View
    critic_inputs: Array
    reward: Array
    discount: Array
    next_view: View
    weight: Array
    noise: Array


@dataclass(frozen=True)
class OffPolicy(ABC, Generic[SettingsT]):
    """A learner that improves its actor by climbing the critics."""

    spec: EnvSpec
    settings: SettingsT

    @property
    def commands(self) -> Commands:
        """The space that is explored, replayed and judged."""
        return Commands(Features(self.spec, self.settings.geometric), self.settings.on_manifold)

    @property
    @abstractmethod
    def actor(self) -> Actor:
        """The deterministic policy."""

    @abstractmethod
    def actor_weights(self, state: State) -> ActorWeights:
        """Return what the actor needs to act without exploring."""

    @abstractmethod
    def init_policy(self, rng: np.random.Generator, widths: tuple[int, ...]) -> tuple[Layers, Any]:
        """Return the actor's layers, given all widths but the last, and the state's ``extra``."""

    @abstractmethod
    def explore(self, state: State, view: View, noise: Array) -> Array:
        """Return exploring commands. ``noise`` has one more entry than they do."""

    @abstractmethod
    def learn(self, state: State, batch: Batch) -> State:
        """Take one gradient step."""

    def init(self, rng: np.random.Generator) -> State:
        """Return the starting state."""
        features, hidden = self.actor.features, self.settings.hidden
        layers, extra = self.init_policy(rng, (features.input_size, *hidden))
        widths = (self.commands.critic_size, *hidden, 1)
        critics = [init_layers(rng, widths, 0.1) for _ in range(2)]
        return State(
            policy=Trainable.of(layers),
            critics=Trainable.of(critics),
            target_critics=critics,
            extra=extra,
            moments=Moments.unit((features.plain_size,)),
            value_scale=ValueScale(),
            steps=np.zeros((), np.int32),
        )

    def act(self, state: State, observation: Observation, noise: Array) -> tuple[Array, Array]:
        """Return exploring actions, which are uniform during the warm-up, and their commands."""
        commands = self.commands
        view = commands.features.view(observation, state.moments)
        noise = noise[..., : commands.size + 1]
        warming_up = state.steps < self.settings.warmup_steps
        command = jnp.where(warming_up, uniform(noise[..., :-1]), self.explore(state, view, noise))
        return commands.to_output(view, command), commands.limit(command)

    def value(self, state: State, observation: Observation) -> Array:
        """Return the critics' estimate for the deterministic action, in the env's units."""
        view = self.actor.features.view(observation, state.moments)
        action = self.actor(self.actor_weights(state), observation)
        command = self.commands.from_output(view, action)
        value = state.value_scale.moments(self.settings.discount)
        return value.mean + value.std * self.lower_value(state.critics.params, view, command)

    def update(self, state: State, fresh: Transition, replayed: Transition, key: Array) -> State:
        """Take a gradient step on each of the ``[updates, batch]`` replayed batches."""
        settings, features = self.settings, self.actor.features
        if settings.normalize:
            # Relabelled goals and rewards may spread much wider than the env's own.
            seen = jax.tree.map(lambda leaf: leaf[0], replayed)
            state = state._replace(
                moments=state.moments.including(features.plain(seen.observation), seen.weight),
                value_scale=state.value_scale.including(seen),
            )
        # The critics learn (Q - value.mean) / value.std.
        value = state.value_scale.moments(settings.discount)
        discount = jnp.where(replayed.terminated, 0, settings.discount)
        view = features.view(replayed.observation, state.moments)
        batches = Batch(
            view=view,
            critic_inputs=self.commands.critic_inputs(view, replayed.action),
            reward=(replayed.reward - (1 - discount) * value.mean) / value.std,
            discount=discount,
            next_view=features.view(replayed.next_observation, state.moments),
            weight=replayed.weight,
            noise=jax.random.normal(key, (settings.updates, 2, *replayed.action.shape[1:])),
        )

        def learn(index: Array, state: State) -> State:
            return self.learn(state, jax.tree.map(lambda leaf: leaf[index], batches))

        steps = state.steps + settings.round_steps
        updates = jnp.where(steps > settings.warmup_steps, settings.updates, 0)
        return jax.lax.fori_loop(0, updates, learn, state)._replace(steps=steps)

    def lower_value(self, critics: list[Layers], view: View, command: Array) -> Array:
        """Return the lower of the critics' values, which offsets their bias upward."""
        inputs = self.commands.critic_inputs(view, command)
        values = [forward(layers, inputs, self.settings.activation)[..., 0] for layers in critics]
        return values[0] if len(values) == 1 else jnp.where(values[0] < values[1], *values)

    def fit_critics(self, state: State, batch: Batch, next_value: Array) -> State:
        """Move both critics toward ``reward + discount * next_value``."""
        target = batch.reward + batch.discount * next_value

        def loss(critics: list[Layers]) -> Array:
            activation = self.settings.activation
            errors = (forward(q, batch.critic_inputs, activation)[..., 0] - target for q in critics)
            return sum(jnp.mean(batch.weight * error**2) for error in errors)

        rate = self.settings.critic_rate * rate_factor(self.settings, state.steps)
        critics = state.critics.descend(jax.grad(loss)(state.critics.params), rate)
        return state._replace(critics=critics)

    def trail(self, target: Any, params: Any) -> Any:
        """Move a target network a little toward the trained one."""
        return optax.incremental_update(params, target, self.settings.target_rate)


def uniform(noise: Array) -> Array:
    """Turn standard normal noise into uniform noise on [-1, 1]."""
    return jax.lax.erf(noise / np.sqrt(2, dtype=np.float32))
