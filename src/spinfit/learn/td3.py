"""Twin delayed deep deterministic policy gradient (Fujimoto et al., 2018)."""

import jax
import jax.numpy as jnp
import numpy as np

from spinfit.learn.actor import Actor, ActorWeights
from spinfit.learn.features import View
from spinfit.learn.network import Layers, forward, init_layers
from spinfit.learn.off_policy import Batch, OffPolicy, State, uniform
from spinfit.learn.optimizer import rate_factor
from spinfit.learn.protocols import Array
from spinfit.learn.settings import TD3Settings


class TD3(OffPolicy[TD3Settings]):
    """A deterministic actor, which explores with Gaussian noise and some uniform actions."""

    @property
    def actor(self) -> Actor:
        """Outputs are squashed and, off the manifold, projected."""
        features, turns = self.commands.features, bool(self.commands.slots)
        return Actor(features, self.settings.activation, squash=True, project=not turns)

    def init_policy(
        self, rng: np.random.Generator, widths: tuple[int, ...]
    ) -> tuple[Layers, Layers]:
        """Return the actor's layers and their target copy."""
        layers = init_layers(rng, (*widths, self.spec.action_size), 0.1)
        return layers, layers

    def actor_weights(self, state: State) -> ActorWeights:
        """Return what the actor needs to act without exploring."""
        return ActorWeights(state.policy.params, state.moments)

    def explore(self, state: State, view: View, noise: Array) -> Array:
        """Add noise to the actor's action, or replace it with a uniform one."""
        command = self._noisy(state.policy.params, view, self.settings.noise * noise[..., :-1])
        replaced = (uniform(noise[..., -1:]) + 1) / 2 < self.settings.uniform_share
        return jnp.where(replaced, uniform(noise[..., :-1]), command)

    def learn(self, state: State, batch: Batch) -> State:
        """Step the critics, and every few times the actor and the targets too."""
        settings = self.settings
        limit = settings.target_noise_clip
        smoothing = jnp.clip(settings.target_noise * batch.noise[0], -limit, limit)
        next_command = self._noisy(state.extra, batch.next_view, smoothing)
        next_value = self.lower_value(state.target_critics, batch.next_view, next_command)
        state = self.fit_critics(state, batch, next_value)
        due = state.critics.adam.count % settings.actor_delay == 0
        return jax.lax.cond(due, self._improve_actor, lambda state, _: state, state, batch)

    def _improve_actor(self, state: State, batch: Batch) -> State:
        settings = self.settings

        def loss(layers: Layers) -> Array:
            outputs = forward(layers, batch.view.inputs, settings.activation)
            command = self.commands.from_output(batch.view, self.actor.mean(outputs))
            value = self.lower_value(state.critics.params[:1], batch.view, command)
            saturation = settings.saturation_penalty * jnp.mean(outputs**2, axis=-1)
            return jnp.mean(batch.weight * (saturation - value))

        rate = settings.actor_rate * rate_factor(settings, state.steps)
        policy = state.policy.descend(jax.grad(loss)(state.policy.params), rate)
        return state._replace(
            policy=policy,
            extra=self.trail(state.extra, policy.params),
            target_critics=self.trail(state.target_critics, state.critics.params),
        )

    def _noisy(self, layers: Layers, view: View, noise: Array) -> Array:
        mean = self.actor.mean(forward(layers, view.inputs, self.settings.activation))
        return self.commands.limit(self.commands.from_output(view, mean) + noise)
