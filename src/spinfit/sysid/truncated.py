"""A Gaussian cut off by the unit cube: the posterior of a linear model with a uniform prior."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import log_ndtr, ndtri_exp

from spinfit.sysid.prior import UNIFORM_PRECISION

_SWEEPS = 25
_FLATTEST = 1e-6


@dataclass(frozen=True)
class BoxGaussian:
    """The density exp(-d^T precision d / 2 - gradient^T d) in the cube, d = u - ``centre``.

    ``precision`` may be singular: the cube then bounds the flat directions.
    """

    centre: np.ndarray
    precision: np.ndarray
    gradient: np.ndarray

    def mode(self) -> np.ndarray:
        """Return the likeliest point."""
        values, axes = np.linalg.eigh(self.precision)
        root = np.sqrt(np.maximum(values, _FLATTEST))
        step = lsq_linear(
            root[:, None] * axes.T,
            -(axes.T @ self.gradient) / root,
            (-self.centre, 1 - self.centre),
            method="bvls",
            tol=1e-14,
        ).x
        return np.clip(self.centre + step, 0.0, 1.0)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return ``(count, P)`` draws, by as many Gibbs chains started at ``centre``."""
        # Moving along the axes of the density's shape, walls included, lets chains mix at once.
        walled = (self.centre < 1e-9) | (self.centre > 1 - 1e-9)
        shape = self.precision + np.diag(UNIFORM_PRECISION + walled * self.gradient**2)
        values, axes = np.linalg.eigh(shape)
        axes = axes / np.sqrt(np.maximum(values, UNIFORM_PRECISION))
        points = np.tile(np.clip(self.centre, 1e-12, 1 - 1e-12), (count, 1))
        for _ in range(_SWEEPS):
            # A new rotation each sweep keeps a chain from sticking in a corner.
            for direction in (axes @ np.linalg.qr(rng.standard_normal(axes.shape))[0]).T:
                bend = self.precision @ direction
                root = np.sqrt(max(direction @ bend, _FLATTEST))
                mean = -((points - self.centre) @ bend + self.gradient @ direction) / root**2
                safe = np.where(direction == 0, 1e-300, direction)
                walls = np.stack([-points / safe, (1 - points) / safe])
                low, high = walls.min(axis=0).max(axis=1), walls.max(axis=0).min(axis=1)
                draw = _truncated_normal((low - mean) * root, (high - mean) * root, rng)
                points += np.clip(mean + draw / root, low, high)[:, None] * direction
        return np.clip(points, 0.0, 1.0)


def _truncated_normal(low: np.ndarray, high: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Invert the distribution function in its lower tail, where logarithms keep it exact."""
    sign = np.where(low + high > 0, -1.0, 1.0)
    far, near = log_ndtr(np.sort([sign * low, sign * high], axis=0))
    share = 1 - rng.random(len(low))
    return sign * ndtri_exp(near + np.log(share + (1 - share) * np.exp(far - near)))
