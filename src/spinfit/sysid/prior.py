"""What is believed about the parameters before a log: their ranges, and any earlier result."""

import numpy as np

from spinfit.errors import SpinfitError
from spinfit.sim.parameters import ParameterSpace
from spinfit.sysid.results import Posterior

UNIFORM_PRECISION = 12.0
"""One over the variance of a uniform draw from the unit interval."""


class Prior:
    """In the unit cube: uniform, times a Gaussian (``mean``, ``precision``) that holds what an
    earlier posterior knows beyond the ranges. Parameters that it lacks stay uniform."""

    def __init__(self, space: ParameterSpace, earlier: Posterior | None = None) -> None:
        size = len(space)
        self.mean = np.full(size, 0.5)
        self.precision = np.zeros((size, size))
        self.covariance = np.diag(np.where(space.binary, 0.25, 1 / UNIFORM_PRECISION))
        self.noise = (earlier.noise if earlier else None) or {}
        self._known: list[int] = []
        self._samples = np.empty((1, 0))
        if earlier is None:
            return
        known = [index for index, name in enumerate(space.names) if name in earlier.names]
        if not known:
            raise SpinfitError(
                f"the earlier result is about {', '.join(earlier.names)}, "
                f"and this spec about {', '.join(space.names)}"
            )
        values = np.tile(space.low, (len(earlier.samples), 1))
        values[:, known] = earlier.samples[:, [earlier.names.index(space.names[k]) for k in known]]
        self._known, self._samples = known, space.to_unit(values)[:, known]
        block = np.ix_(known, known)
        self.mean[known] = self._samples.mean(axis=0)
        centred = self._samples - self.mean[known]
        self.covariance[block] = centred.T @ centred / len(centred) + 1e-14 * np.eye(len(known))
        variances, axes = np.linalg.eigh(self.covariance[block])
        # Along an axis as wide as the range, the range already says all that is known.
        beyond = np.where(variances * UNIFORM_PRECISION > 0.7, 0.0, 1 / variances)
        self.precision[block] = (axes * beyond) @ axes.T

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return ``(count, P)`` draws in the unit cube."""
        draws = latin_hypercube(count, len(self.mean), rng)
        draws[:, self._known] = self._samples[rng.integers(len(self._samples), size=count)]
        return draws

    def penalty(self, unit: np.ndarray) -> np.ndarray:
        """Return the negative log density of points ``(..., P)``, up to a constant."""
        offset = unit - self.mean
        return 0.5 * np.einsum("...i,ij,...j->...", offset, self.precision, offset)


def latin_hypercube(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return ``(count, size)`` uniform draws that cover each axis evenly."""
    strata = rng.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T
    return (strata + rng.random((count, size))) / count
