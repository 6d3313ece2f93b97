"""Global searches over the unit cube, behind one ask-and-tell interface."""

from collections.abc import Callable
from typing import Protocol

import cmaes
import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax, xlogy

from spinfit.errors import check_name


class Search(Protocol):
    """Minimises a loss over the unit cube, a generation at a time."""

    def ask(self) -> np.ndarray:
        """Return the next generation, ``(population, size)``."""

    def tell(self, points: np.ndarray, losses: np.ndarray) -> None:
        """Learn from the generation's losses. Infinity marks a point that failed."""

    @property
    def mean(self) -> np.ndarray:
        """The centre of the search, ``(size,)``."""


class _Gaussian:
    """Refits a Gaussian to each generation, weighted as the subclass says."""

    def __init__(
        self, mean: np.ndarray, spread: float, population: int, rng: np.random.Generator
    ) -> None:
        self.mean = mean
        self._covariance = spread**2 * np.eye(len(mean))
        self._population, self._rng = population, rng

    def ask(self) -> np.ndarray:
        noise = self._rng.standard_normal((self._population, len(self.mean)))
        return _fold(self.mean + noise @ np.linalg.cholesky(self._covariance).T)

    def tell(self, points: np.ndarray, losses: np.ndarray) -> None:
        weights = self._weights(losses)
        # Measured from the old mean, so that the search stretches along a slope and cannot stall.
        steps = points - self.mean
        effective = 1 / (weights @ weights)
        rate = effective / (effective + len(self.mean))
        fitted = (steps.T * weights) @ steps + 1e-14 * np.eye(len(self.mean))
        self._covariance = (1 - rate) * self._covariance + rate * fitted
        self.mean = weights @ points

    def _weights(self, losses: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class CrossEntropy(_Gaussian):
    """The cross-entropy method: the best quarter counts equally, and the rest not at all."""

    def _weights(self, losses: np.ndarray) -> np.ndarray:
        elite = np.argsort(losses)[: max(2, len(losses) // 4)]
        return np.bincount(elite, minlength=len(losses)) / len(elite)


class Reps(_Gaussian):
    """Relative entropy policy search: weights exp(-loss / eta), with eta set by a KL bound."""

    _KL_BOUND = 1.2

    def _weights(self, losses: np.ndarray) -> np.ndarray:
        finite = np.isfinite(losses)
        if not finite.any():
            return np.full(len(losses), 1 / len(losses))
        advantage = (losses[finite].min() - losses) / (np.ptp(losses[finite]) or 1.0)

        def excess(log_eta: float) -> float:
            weights = softmax(advantage / np.exp(log_eta))
            return float(xlogy(weights, weights * finite.sum()).sum() - self._KL_BOUND)

        log_eta = brentq(excess, -30, 5) if excess(-30) > 0 else -30
        return softmax(advantage / np.exp(log_eta))


class CmaEs:
    """CMA-ES, from the ``cmaes`` package. It runs unbounded, on a space folded into the cube."""

    def __init__(
        self, mean: np.ndarray, spread: float, population: int, rng: np.random.Generator
    ) -> None:
        self._size = len(mean)
        # The package needs two dimensions, and beyond a few dozen cannot learn a full covariance.
        padded = np.append(mean, [0.5] * (self._size < 2))
        kind = cmaes.CMA if self._size <= 40 else cmaes.SepCMA
        seed = int(rng.integers(2**31))
        self._inner = kind(padded, spread, seed=seed, population_size=population)
        self._asked = padded[None]

    @property
    def mean(self) -> np.ndarray:
        return _fold(self._inner.mean[: self._size])

    def ask(self) -> np.ndarray:
        self._asked = np.array([self._inner.ask() for _ in range(self._inner.population_size)])
        return _fold(self._asked[:, : self._size])

    def tell(self, points: np.ndarray, losses: np.ndarray) -> None:
        self._inner.tell(list(zip(self._asked, losses, strict=True)))


SEARCHES: dict[str, Callable[[np.ndarray, float, int, np.random.Generator], Search]] = {
    "cma-es": CmaEs,
    "cem": CrossEntropy,
    "reps": Reps,
}


def make_search(
    name: str, mean: np.ndarray, spread: float, population: int, rng: np.random.Generator
) -> Search:
    """Return the search of that name, centred on ``mean`` with standard deviation ``spread``."""
    check_name("search", name, SEARCHES)
    return SEARCHES[name](mean, spread, population, rng)


def _fold(points: np.ndarray) -> np.ndarray:
    """Reflect points at the faces of the unit cube. Clipping would pile them up there."""
    return np.abs((points + 1) % 2 - 1)
