"""The deterministic policy: the one forward pass behind training, evaluation and deployment."""

from dataclasses import dataclass
from typing import NamedTuple

from array_api_compat import array_namespace

from spinfit.learn.features import Features
from spinfit.learn.moments import Moments
from spinfit.learn.network import Layers, forward
from spinfit.learn.protocols import Array, Observation


class ActorWeights(NamedTuple):
    """All that an actor has learned. The last layer has one output for each entry of the action."""

    layers: Layers
    moments: Moments


@dataclass(frozen=True)
class Actor:
    """How a network's outputs become an action.

    Attributes:
        features: What the network sees.
        activation: Between the layers.
        squash: Pass the outputs through tanh.
        project: Move each rotation's outputs onto its representation's manifold.
    """

    features: Features
    activation: str
    squash: bool
    project: bool

    def __call__(self, weights: ActorWeights, observation: Observation) -> Array:
        """Return ``[..., action_size]`` actions in [-1, 1], for NumPy or JAX observations."""
        inputs = self.features.view(observation, weights.moments).inputs
        mean = self.mean(forward(weights.layers, inputs, self.activation))
        xp = array_namespace(mean)
        return xp.minimum(xp.maximum(mean, -1.0), 1.0)

    def mean(self, outputs: Array) -> Array:
        """Turn the last layer's outputs into the action around which a learner explores."""
        xp = array_namespace(outputs)
        mean = xp.tanh(outputs) if self.squash else outputs
        for slot in self.features.spec.slots if self.project else ():
            span = slot.indices
            projected = slot.action.project(mean[..., span])
            mean = xp.concat([mean[..., : span.start], projected, mean[..., span.stop :]], axis=-1)
        return mean
