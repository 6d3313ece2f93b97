"""Soft actor-critic (Haarnoja et al., 2018), with a learned temperature."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from spinfit.learn.actor import Actor, ActorWeights
from spinfit.learn.features import View
from spinfit.learn.network import Layers, forward, init_layers
from spinfit.learn.off_policy import Batch, OffPolicy, State
from spinfit.learn.optimizer import Trainable, rate_factor
from spinfit.learn.protocols import Array
from spinfit.learn.settings import SACSettings

_LOG_STD_RANGE = (-5.0, 2.0)


class SAC(OffPolicy[SACSettings]):
    """The policy's last layer gives means, then log standard deviations."""

    @property
    def actor(self) -> Actor:
        """Samples are squashed and not projected, which would leave them without a density."""
        return Actor(self.commands.features, self.settings.activation, squash=True, project=False)

    def init_policy(
        self, rng: np.random.Generator, widths: tuple[int, ...]
    ) -> tuple[Layers, Trainable]:
        """Return the actor's layers and the log temperature."""
        log_temperature = np.log(self.settings.initial_temperature, dtype=np.float32)
        layers = init_layers(rng, (*widths, self.spec.action_size + self.commands.size), 0.01)
        return layers, Trainable.of(log_temperature)

    def actor_weights(self, state: State) -> ActorWeights:
        """Return the layers without the outputs for the standard deviation."""
        *hidden, (weight, bias) = state.policy.params
        size = self.spec.action_size
        return ActorWeights([*hidden, (weight[:, :size], bias[:size])], state.moments)

    def explore(self, state: State, view: View, noise: Array) -> Array:
        """Sample from the policy."""
        return self.sample(state.policy.params, view, noise[..., :-1])[0]

    def sample(self, layers: Layers, view: View, noise: Array) -> tuple[Array, Array]:
        """Return a command and its log density.

        A plain entry is ``tanh(mean + std * noise)``. A turn is the decoded mean plus
        ``std * noise``, and its density is that of the orientation it asks for, on SO(3).
        """
        commands, size = self.commands, self.spec.action_size
        outputs = forward(layers, view.inputs, self.settings.activation)
        mean, spread = outputs[..., :size], outputs[..., size:]
        low, high = _LOG_STD_RANGE
        log_std = low + (high - low) * jax.nn.sigmoid(spread + 0.5)
        offset, plain = jnp.exp(log_std) * noise, commands.plain_size
        raw = commands.plain(mean) + offset[..., :plain]
        turns = (commands.from_output(view, jnp.tanh(mean)) + offset)[..., plain:]
        command = commands.limit(jnp.concatenate([jnp.tanh(raw), turns], axis=-1))
        gaussian = jnp.sum(-(noise**2) / 2 - math.log(2 * math.pi) / 2 - log_std, axis=-1)
        # log(1 - tanh^2), in a form that stays finite where tanh rounds to 1.
        log_slope = jnp.sum(2 * (math.log(2) - raw - jax.nn.softplus(-2 * raw)), axis=-1)
        return command, gaussian - log_slope - commands.log_volume(command)

    def learn(self, state: State, batch: Batch) -> State:
        """Step the critics, the actor and the temperature in turn."""
        settings = self.settings
        temperature = jnp.exp(state.extra.params)
        next_command, log_density = self.sample(
            state.policy.params, batch.next_view, batch.noise[0]
        )
        next_value = self.lower_value(state.target_critics, batch.next_view, next_command)
        state = self.fit_critics(state, batch, next_value - temperature * log_density)

        def loss(layers: Layers) -> tuple[Array, Array]:
            command, log_density = self.sample(layers, batch.view, batch.noise[1])
            value = self.lower_value(state.critics.params, batch.view, command)
            return jnp.mean(batch.weight * (temperature * log_density - value)), -log_density.mean()

        gradient, entropy = jax.grad(loss, has_aux=True)(state.policy.params)
        excess_entropy = entropy - settings.target_entropy * self.commands.size
        rate = settings.actor_rate * rate_factor(settings, state.steps)
        return state._replace(
            policy=state.policy.descend(gradient, rate),
            extra=state.extra.descend(excess_entropy, settings.critic_rate),
            target_critics=self.trail(state.target_critics, state.critics.params),
        )
