"""From a fit to posterior samples and intervals that allow for the model's own error."""

from dataclasses import dataclass, replace

import numpy as np

from spinfit.sysid.fit import Fit
from spinfit.sysid.truncated import BoxGaussian

SAMPLES = 1000
_MARGIN = 1.15  # a linear model, an estimated noise and a finite ensemble each understate a little
_FEWEST_CLUSTERS, _MOST_CLUSTERS = 8, 40
_WIDE = 0.03  # of the range: beyond this a posterior's ridge may curve
_BEND_STEPS, _BEND_BUDGET = 1_500, 3_000_000
_BEND_ROUNDS, _BEND_REACH = 7, 0.1
_VISIBLE = 1.0  # the squared change, in noise units, below which a parameter has no effect


@dataclass(frozen=True)
class Spread:
    """The uncertainty of a fit, in the unit cube.

    ``precision`` is what the logs and any earlier result say, with only those bounds that the
    logs press against. ``inert``
    marks parameters that change nothing over their whole range, and ``partly_inert`` those that
    change nothing toward one end of it.
    """

    samples: np.ndarray
    low: np.ndarray
    high: np.ndarray
    precision: np.ndarray
    inert: np.ndarray
    partly_inert: np.ndarray


def spread_of(fit: Fit, rng: np.random.Generator) -> Spread:
    """Return the posterior of a fit."""
    prior, unit = fit.problem.prior, fit.point.unit
    widened = _sandwich(fit) / _MARGIN**2
    sides = _silent_sides(fit, widened + prior.precision, rng)
    inert = sides.all(axis=0) & (np.diag(prior.precision) == 0)
    active = np.outer(~inert, ~inert)
    precision = widened * active + prior.precision

    gradient = (
        fit.pulls.sum(axis=0) * np.diag(widened) / np.maximum(np.diag(fit.information), 1e-12)
    )
    gradient += prior.precision @ (unit - prior.mean)
    # Away from the bounds the estimate is the mode. On one, the data may press against it.
    pressing = ((unit < 1e-9) & (gradient > 0)) | ((unit > 1 - 1e-9) & (gradient < 0))
    gradient *= pressing & ~inert
    straight = BoxGaussian(unit, precision, gradient).sample(SAMPLES, rng)
    samples = straight
    if fit.tangents and straight[:, ~inert].std(axis=0).max(initial=0.0) > _WIDE:
        samples = _bend(fit, straight, rng)
    for index, place in fit.problem.fixed.items():
        samples[:, index] = straight[:, index] = place
    tails = [np.quantile(own, [0.025, 0.975], axis=0) for own in (straight, samples)]
    ends = np.vstack([*tails, np.where(fit.problem.system.space.binary, samples[0], unit)])
    precision += np.diag(gradient**2)
    return Spread(
        samples, ends.min(axis=0), ends.max(axis=0), precision, inert, sides[0] | sides[1]
    )


def along_products(
    fit: Fit, spread: Spread, tangled: np.ndarray, rng: np.random.Generator
) -> Spread:
    """Widen the intervals of the ``tangled`` parameters, ``(P,)``, to the ends of a hyperbola.

    A tangent to it leaves the ranges early. Products are straight in the logarithms.
    """
    if not tangled.any():
        return spread
    space = fit.problem.system.space
    values, curved = space.from_unit(fit.point.unit), tangled & (space.low * space.high > 0)
    low, high = np.where(curved, space.low, 1.0), np.where(curved, space.high, 2.0)
    span = np.log(high / low)
    centre = np.where(curved, np.log(np.where(curved, values, 1.0) / low) / span, fit.point.unit)
    slope = np.where(curved, values * span / space.slope(values), 1.0)
    precision = spread.precision * np.outer(slope, slope)
    places = BoxGaussian(centre, precision, np.zeros(len(space))).sample(SAMPLES, rng)
    ends = space.to_unit(low * np.exp(span * np.quantile(places, [0.025, 0.975], axis=0)))
    return replace(
        spread,
        low=np.where(curved, np.minimum(spread.low, ends[0]), spread.low),
        high=np.where(curved, np.maximum(spread.high, ends[1]), spread.high),
    )


def _sandwich(fit: Fit) -> np.ndarray:
    """Widen the posterior wherever parts of the logs disagree by more than it allows."""
    information, pulls = fit.information, fit.pulls
    if len(pulls) < _FEWEST_CLUSTERS or fit.noise.explained:
        return information
    # Neighbouring windows share their errors, so they count as one witness.
    clusters = np.array_split(pulls - pulls.mean(axis=0), min(len(pulls), _MOST_CLUSTERS))
    pulls = np.array([cluster.sum(axis=0) for cluster in clusters])
    values, axes = np.linalg.eigh(information)
    root = axes * np.sqrt(np.maximum(values, 0.0))
    whitened = pulls @ axes / np.sqrt(np.maximum(values, 12.0))
    ratios, turn = np.linalg.eigh(whitened.T @ whitened / (1 - 3 / len(pulls)))
    return (root @ turn / np.maximum(ratios, 1.0)) @ (root @ turn).T


def _silent_sides(fit: Fit, precision: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return ``(2, P)``: whether moving a parameter alone to each end of its range goes unseen.

    An end that the estimate is close to shows nothing either way, so it follows the other end.
    """
    problem, unit = fit.problem, fit.point.unit
    silent = np.zeros((2, problem.size), bool)
    suspects = np.flatnonzero(np.diag(precision) < 1 / _WIDE**2)
    if not suspects.size:
        return silent
    points = np.tile(unit, (1 + 2 * len(suspects), 1))
    for end in (0, 1):
        points[1 + end * len(suspects) + np.arange(len(suspects)), suspects] = end
    squares = np.zeros(2 * len(suspects))
    for index, residuals, failed in problem.residuals(points, dict(enumerate(fit.point.offsets))):
        change = np.nan_to_num(residuals[1:] - residuals[0]) * fit.noise.weights[index]
        squares += np.where(failed[1:], np.inf, (change**2).sum(axis=(1, 2)))
    silent[:, suspects] = squares.reshape(2, -1) < _VISIBLE
    near = np.abs(unit - [[0.0], [1.0]]) < 0.1
    return np.where(near, silent[::-1], silent)


def _bend(fit: Fit, straight: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move samples from the tangent of a curved ridge onto the ridge itself.

    Where only a product of parameters is known, a straight line leaves the hyperbola, and its
    samples would not explain the log. Each is corrected until it simulates as the linear model
    said it would. The ridge is the model's own, so a few segments are enough to find it.
    """
    problem, unit = fit.problem, fit.point.unit
    chosen = problem.batch(_BEND_STEPS, rng)
    offsets = {index: fit.point.offsets[index] for index in chosen}
    count = int(np.clip(_BEND_BUDGET / (_BEND_ROUNDS * problem.steps[chosen].sum()), 64, 256))

    def simulate(points: np.ndarray) -> np.ndarray:
        found = {
            index: np.where(
                failed[:, None, None], 1e6, np.nan_to_num(own) * fit.noise.weights[index]
            )
            for index, own, failed in problem.residuals(points, offsets)
        }
        return np.concatenate([found[index].reshape(len(points), -1) for index in chosen], axis=1)

    slopes = np.concatenate(
        [fit.tangents[k].slopes[: problem.size] * fit.noise.weights[k].ravel() for k in chosen],
        axis=1,
    )
    points = straight[:count].copy()
    first = simulate(np.vstack([unit, points]))
    wanted = first[0] + (points - unit) @ slopes
    errors = first[1:] - wanted
    if np.quantile((errors**2).sum(axis=1), 0.9) < _VISIBLE:
        return straight
    curvature = slopes @ slopes.T + np.eye(problem.size) / _BEND_REACH**2
    reach = np.ones((count, 1))
    for _ in range(_BEND_ROUNDS):
        if not (off := np.flatnonzero((errors**2).sum(axis=1) > _VISIBLE)).size:
            break
        pulls = zip(points[off], reach[off] * errors[off] @ slopes.T, strict=True)
        moved = np.array([BoxGaussian(point, curvature, pull).mode() for point, pull in pulls])
        found = simulate(moved) - wanted[off]
        better = (found**2).sum(axis=1) < (errors[off] ** 2).sum(axis=1)
        points[off[better]], errors[off[better]] = moved[better], found[better]
        reach[off[~better]] *= 0.4
    misses = (errors**2).sum(axis=1)
    return points[misses <= max(np.quantile(misses, 0.75), problem.size * _VISIBLE)]
