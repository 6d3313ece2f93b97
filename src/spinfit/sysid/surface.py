"""Local refinement on a response surface, for many chaotic runs that no parameters match well.

There the residuals have no useful linear model, but their mean distance over many runs is close
to a smooth bowl. A quadratic fitted to the loss follows that bowl with far fewer simulations
than a population search needs, even where one parameter is a thousand times stiffer than another.
"""

from collections.abc import Callable, Sequence

import numpy as np

from spinfit.sysid.fit import Fit
from spinfit.sysid.noise import fit_noise
from spinfit.sysid.problem import Point, Problem
from spinfit.sysid.truncated import BoxGaussian

_FIRST_SPREAD, _WIDEST_SPREAD = 0.06, 0.15
_MAIN_SHARE = 0.55  # of the budget
_POLISH_COUNT, _POLISH_SPREAD = 6, 0.45
_REHEARSAL_SHARE, _REHEARSAL_DATA = 0.13, 0.25  # of the budget, and of the segments


def surface_terms(size: int) -> int:
    """Return how many coefficients a quadratic in ``size`` parameters has."""
    return (size + 1) * (size + 2) // 2


class Bowl:
    """A quadratic through ``losses`` at ``points``, weighted toward the lowest of them.

    It spans at least ``least_depth`` of loss, since a narrower one would follow a few runs' kinks.
    """

    def __init__(self, points: np.ndarray, losses: np.ndarray, least_depth: float) -> None:
        size, order = points.shape[1], np.argsort(losses)
        self.centre = points[order[:5]].mean(axis=0)
        self._pairs = np.triu_indices(size)
        heights = losses - losses.min()
        near = order[: min(len(order) // 2, 2 * surface_terms(size))]
        depth = max(heights[near[-1]], least_depth)
        weights = 1 / (1 + heights / depth) ** 2
        offsets = points - self.centre
        products = offsets[:, self._pairs[0]] * offsets[:, self._pairs[1]]
        features = np.column_stack([np.ones(len(points)), offsets, products])
        self._solver = np.linalg.pinv(features * weights[:, None], 1e-9) * weights
        self.fitted = features @ (self._solver @ losses)
        self.jitter = 1.5 * float(np.median(np.abs(self.fitted - losses)[near]))
        # Draws at this temperature rise about as far as the good points do, and above the jitter.
        self.temperature = max(depth / size, self.jitter)
        values, axes = np.linalg.eigh(self._hessian(self._solver @ losses))
        self.curvature = (axes * np.maximum(values, 0.0)) @ axes.T

    def gradient(self, losses: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """Return the slope at ``unit`` of the quadratic through other ``losses``, ``(n,)``."""
        terms = self._solver @ losses
        return terms[1 : 1 + len(unit)] + self._hessian(terms) @ (unit - self.centre)

    def descend(self, unit: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Return the bottom of the bowl that has this ``gradient`` at ``unit``, or near it."""
        damping = 0.25 * self.temperature / _WIDEST_SPREAD**2 * np.eye(len(unit))
        return BoxGaussian(
            unit, (self.curvature + damping) / self.temperature, gradient / self.temperature
        ).mode()

    def around(self, unit: np.ndarray) -> BoxGaussian:
        """Return where to simulate next."""
        precision = self.curvature / self.temperature + np.eye(len(unit)) / _WIDEST_SPREAD**2
        return BoxGaussian(unit, precision, np.zeros(len(unit)))

    def _hessian(self, terms: np.ndarray) -> np.ndarray:
        upper = np.zeros((len(self.centre), len(self.centre)))
        upper[self._pairs] = terms[1 + len(self.centre) :]
        return upper + upper.T


def refine_surface(
    problem: Problem,
    unit: np.ndarray,
    budget: float,
    rng: np.random.Generator,
    tick: Callable[[], None],
) -> Fit:
    """Descend from ``unit``, first on a part of the segments and then on all of them.

    Starts stay as the first rows show them: the model's error is far larger than theirs.
    """
    size, rest, steps = problem.size, problem.at(unit).offsets, problem.steps
    where = BoxGaussian(unit, np.eye(size) / _FIRST_SPREAD**2, np.zeros(size))
    for share, data in ((_REHEARSAL_SHARE, _REHEARSAL_DATA), (_MAIN_SHARE, 1.0)):
        chosen = problem.batch(data * steps.sum(), rng)
        offsets = {index: rest[index] for index in chosen}
        runs, count = share * budget / steps[chosen].sum(), 3 * surface_terms(size) // 2
        points, distances = (
            np.empty((0, size)),
            np.empty((0, len(chosen), len(problem.system.observed.channels))),
        )
        one_segment = problem.counts(chosen).sum() / len(chosen)
        while runs > 0:
            tick()
            new = np.vstack([where.centre, where.sample(count - 1, rng)])
            points = np.concatenate([points, new])
            distances = np.concatenate([distances, problem.distances(new, offsets)])
            losses = problem.misfit(distances, chosen) + problem.prior.penalty(points)
            worst = np.nan_to_num(losses, posinf=-1e300).max()
            bowl = Bowl(points, losses := np.minimum(losses, worst), one_segment)
            where = bowl.around(bowl.descend(bowl.centre, bowl.gradient(losses, bowl.centre)))
            runs, count = runs - count, max(8, 2 * size + 2)
    best = int(np.argmin(losses + np.maximum(bowl.fitted, losses.min())))
    unit, lowest = points[best], losses[best]
    # The loss has detail that a quadratic lacks, so the rest of the budget searches it directly.
    for _ in range(
        int((1 - _REHEARSAL_SHARE - _MAIN_SHARE) * budget / steps.sum() / _POLISH_COUNT)
    ):
        tick()
        new = unit + _POLISH_SPREAD * (bowl.around(unit).sample(_POLISH_COUNT, rng) - unit)
        if (found := problem.loss(new, offsets)).min() < lowest:
            unit, lowest = new[np.argmin(found)], found.min()
    point = problem.at(unit)
    # Each segment's share of the loss, to first order.
    per_distance = problem.misfit_slopes(distances[best], chosen)
    shares = np.where(np.isfinite(distances), distances, distances[best]) @ per_distance
    pulls = np.array([bowl.gradient(own, point.unit) for own in shares.T])
    pulls += (
        bowl.gradient(losses - problem.prior.penalty(points), point.unit) - pulls.sum(axis=0)
    ) / len(pulls)

    def without(held: Sequence[np.ndarray]) -> Point:
        gone = np.array([mask.any() for mask in held])
        lost = (pulls - pulls.mean(axis=0))[gone].sum(axis=0) / (1 - gone.mean())
        return problem.at(bowl.descend(point.unit, -lost))

    left = {k: own[0] for k, own, _ in problem.residuals(point.unit[None], offsets)}
    noise = fit_noise(problem.system.observed, [left[k] for k in chosen], problem.data.least_noise)
    values, axes = np.linalg.eigh(bowl.curvature - problem.prior.precision)
    information = (axes * np.maximum(values, 0.0)) @ axes.T
    return Fit(problem, point, noise, information, pulls, bowl.jitter, without)
