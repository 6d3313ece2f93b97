"""Running moments that make learning independent of the env's units, for NumPy and JAX."""

from typing import NamedTuple

import numpy as np

from spinfit.learn.protocols import Array

# Below this share of its mean, a deviation is float32 rounding.
_ROUNDING = 1e-5


class Moments(NamedTuple):
    """The mean and variance of everything seen so far, entry by entry."""

    seen: Array
    mean: Array
    variance: Array

    @classmethod
    def unit(cls, shape: tuple[int, ...] = ()) -> "Moments":
        """Return the moments that leave values as they are."""
        zeros = np.zeros(shape, np.float32)
        return cls(np.zeros((), np.float32), zeros, np.ones(shape, np.float32))

    @property
    def std(self) -> Array:
        """The standard deviation, or 1 for an entry that has never varied."""
        constant = self.variance <= (_ROUNDING * self.mean) ** 2 + 1e-24
        return (self.variance + constant) ** 0.5

    def including(self, values: Array, weight: Array) -> "Moments":
        """Merge in ``values``, whose leading axes are those of ``weight`` (Chan's update)."""
        axes, count = tuple(range(weight.ndim)), weight.sum()
        weight = (weight / (count + 1e-9)).reshape(*weight.shape, *[1] * self.mean.ndim)
        mean = (weight * values).sum(axes)
        spread = (weight * (values - mean) ** 2).sum(axes)
        share, shift = count / (self.seen + count + 1e-9), mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * spread
        return Moments(self.seen + count, self.mean + share * shift, variance)
