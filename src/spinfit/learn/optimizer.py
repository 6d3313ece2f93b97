"""Adam, with a learning rate that follows the run's progress."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from spinfit.learn.protocols import Array
from spinfit.learn.settings import Settings

_ADAM = optax.scale_by_adam()


class Trainable(NamedTuple):
    """Parameters beside their optimiser's state."""

    params: Any
    adam: Any

    @classmethod
    def of(cls, params: Any) -> "Trainable":
        """Start optimising ``params``. The zeros come from NumPy, so nothing is compiled."""
        shapes = jax.eval_shape(_ADAM.init, params)
        return cls(params, jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes))

    def descend(self, gradient: Any, rate: Array) -> "Trainable":
        """Take one step against ``gradient``."""
        direction, adam = _ADAM.update(gradient, self.adam)
        return Trainable(jax.tree.map(lambda p, d: p - rate * d, self.params, direction), adam)


def rate_factor(settings: Settings, steps: Array) -> Array:
    """Return what the learning rates are multiplied by after ``steps`` env steps."""
    return 1 - steps / settings.steps if settings.anneal else jnp.ones(())
