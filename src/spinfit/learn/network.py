"""Multi-layer perceptrons as plain arrays, so that one forward pass serves JAX and NumPy."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from array_api_compat import array_namespace

from spinfit.learn.protocols import Array

Layers = list[tuple[Array, Array]]


def init_layers(rng: np.random.Generator, sizes: Sequence[int], output_gain: float) -> Layers:
    """Return orthogonal weights and zero biases, the last layer scaled by ``output_gain``."""
    gains = [np.sqrt(2)] * (len(sizes) - 2) + [output_gain]
    layers = []
    for (rows, columns), gain in zip(pairwise(sizes), gains, strict=True):
        left, _, right = np.linalg.svd(rng.standard_normal((rows, columns)), full_matrices=False)
        layers.append(((gain * left @ right).astype(np.float32), np.zeros(columns, np.float32)))
    return layers


def forward(layers: Layers, inputs: Array, activation: str) -> Array:
    """Apply the layers to ``[..., width]`` inputs, with no activation after the last."""
    xp = array_namespace(inputs)
    for weight, bias in layers[:-1]:
        inputs = inputs @ weight + bias
        inputs = xp.tanh(inputs) if activation == "tanh" else inputs * (inputs > 0)
    weight, bias = layers[-1]
    return inputs @ weight + bias
