"""Running mean and variance, for NumPy and JAX."""

from typing import NamedTuple

import numpy as np

from spinfit.learn.protocols import Array

# Keeps an entry that has barely varied so far from being blown up when it first moves.
_SMALLEST_VARIANCE = 1e-4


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
        """The standard deviation, kept away from zero."""
        return (self.variance + _SMALLEST_VARIANCE) ** 0.5

    def including(self, values: Array) -> "Moments":
        """Merge in ``values``, whose leading axes count samples (Chan's parallel update)."""
        axes = tuple(range(values.ndim - self.mean.ndim))
        count = int(np.prod(values.shape[: len(axes)]))
        share = count / (self.seen + count)
        shift = values.mean(axes) - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * values.var(axes)
        return Moments(self.seen + count, self.mean + share * shift, variance)
