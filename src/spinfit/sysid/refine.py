"""Local refinement: Levenberg-Marquardt where motion is smooth, its ensemble form where not."""

import copy
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from spinfit.sysid.fit import TANGLED, Fit
from spinfit.sysid.linearize import Cloud, Linear, differentiate, regress
from spinfit.sysid.noise import NoiseModel, fit_noise
from spinfit.sysid.normal_equations import NormalEquations
from spinfit.sysid.prior import UNIFORM_PRECISION
from spinfit.sysid.problem import Point, Problem

_MOST_SMOOTH_ROUNDS = 30
_NEGLIGIBLE_GAIN = 0.15  # of log probability
_OVERSPREAD = 1.5  # an ensemble is this much wider than the posterior, to test its flanks too
_MEMORY = 0.1  # the share of its variance that an ensemble keeps, so that it cannot collapse
_FIRST_SPREAD, _WIDEST_SPREAD = 0.1, 0.3
_FEWEST_SPARE, _MOST_SPARE = 10, 64
_ROUNDS = 8
_RIDGE_LENGTH, _RIDGE_HOLD = 0.12, 0.015  # of the ranges


def refine_smooth(problem: Problem, point: Point, tick: Callable[[], None]) -> Fit:
    """Descend from ``point`` until a step gains next to nothing."""
    for _ in range(_MOST_SMOOTH_ROUNDS):
        tick()
        models = differentiate(problem, point)
        noise, equations = _weigh(problem, point, models)
        candidates = [*_ladder(equations), point]
        costs, corrected = equations.try_points(candidates)
        current = costs[-1]
        for _ in range(2 if np.argmin(costs) else 0):
            candidates += corrected[:2]
            further, corrected = equations.try_points(corrected[:2])
            costs = np.append(costs, further)
        point = candidates[int(np.argmin(costs))]
        # A wrong model on a long log gains a little for ever, by sliding along its ridges.
        patience = 1 if noise.explained else max(1, min(len(models) / 20, 6))
        if not current > costs.min() + patience * _NEGLIGIBLE_GAIN:
            break
    return dataclasses.replace(_finish(problem, point, models, noise, equations), tangents=models)


def refine_jagged(
    problem: Problem,
    point: Point,
    budget: float,
    rng: np.random.Generator,
    tick: Callable[[], None],
) -> Fit:
    """Follow the trend of a jagged loss with an ensemble that shrinks to the posterior.

    Each round fits a plane through simulations spread as widely as the present uncertainty.
    Their scatter about it counts as noise, so chaos widens the intervals and does not steer.
    """
    cloud = Cloud(
        _FIRST_SPREAD**2 * np.eye(problem.size),
        [np.zeros((len(start.loose), problem.size)) for start in problem.starts],
        [np.diag(start.width**2) for start in problem.starts],
    )
    needed = 1 + problem.size + max(map(len, point.offsets))
    runs = budget / problem.steps.sum()
    spare = int(np.clip(runs / _ROUNDS - needed, _FEWEST_SPARE, _MOST_SPARE))
    calm = 0
    for _ in range(int(np.clip(runs / (needed + spare), 4, 2 * _ROUNDS))):
        tick()
        models = regress(problem, point, cloud, spare, rng)
        noise, equations = _weigh(problem, point, models)
        before, point = point, equations.solve()
        if _reach(point.unit - before.unit, cloud.covariance) > 2:
            # The step leaves the ensemble, so the plane may not hold there.
            candidates = _ladder(equations)
            costs = equations.try_points(candidates)[0]
            point = candidates[int(np.argmax(costs <= costs.min() + equations.noise_floor))]
        target = equations.cloud()
        step = point.unit - before.unit
        # Each segment adds error to the slopes, so many need a wider ensemble to rise above it.
        widening = _OVERSPREAD**2 + 2 * equations.noise_floor / (needed + spare)
        excess = np.linalg.eigvals(np.linalg.solve(target.covariance, cloud.covariance)).real
        settled = _reach(step, target.covariance) < 1 and excess.max() < 2.5 * widening
        calm = calm + 1 if settled else 0
        if calm == 2:
            break
        cloud = Cloud(
            _capped(widening * target.covariance + _MEMORY * cloud.covariance),
            target.follow,
            [
                _OVERSPREAD**2 * new + _MEMORY * old
                for new, old in zip(target.own, cloud.own, strict=True)
            ],
        )
    return _finish(problem, point, models, noise, equations)


def onto_ridge(fit: Fit, budget: float, rng: np.random.Generator, tick: Callable[[], None]) -> Fit:
    """An ensemble as long as a curved ridge centres beside it. So where there is a ridge, hold
    the estimate's place along it, and fit across it again."""
    problem, prior = fit.problem, fit.problem.prior
    precision = fit.information + prior.precision + UNIFORM_PRECISION * np.eye(problem.size)
    values, axes = np.linalg.eigh(precision)
    along = axes[:, values < 1 / _RIDGE_LENGTH**2]
    if not along.size or (np.diag(precision) * np.diag(np.linalg.inv(precision))).max() < TANGLED:
        return fit
    held = copy.copy(prior)
    held.mean, held.precision = fit.point.unit, prior.precision + along @ along.T / _RIDGE_HOLD**2
    across = refine_jagged(dataclasses.replace(problem, prior=held), fit.point, budget, rng, tick)
    return dataclasses.replace(fit, point=across.point)


def _finish(
    problem: Problem,
    point: Point,
    models: Sequence[Linear],
    noise: NoiseModel,
    equations: NormalEquations,
) -> Fit:
    def without(held: Sequence[np.ndarray]) -> Point:
        """Solve the last step again, which takes out the rows' influence to first order."""
        weights = [own * ~mask[:, None] for own, mask in zip(noise.weights, held, strict=True)]
        fewer = NormalEquations(problem, equations.point, models, weights)
        less, whole = fewer.solve(), equations.solve()
        parts = zip(point.offsets, less.offsets, whole.offsets, strict=True)
        unit = np.clip(point.unit + less.unit - whole.unit, 0.0, 1.0)
        tries = [Point(unit, [own + new - old for own, new, old in parts])]
        if any(len(model.scatter) for model in models) or not noise.explained:
            return tries[0]
        # A straight step along a curved ridge leaves it, so come back by the same slopes.
        for _ in range(2):
            tries += fewer.try_points(tries[-1:])[1]
        return tries[int(np.argmin(fewer.try_points(tries)[0]))]

    change = point.unit - equations.point.unit
    pulls = np.array([term.gradient + term.precision @ change for term in equations.terms])
    return Fit(
        problem, point, noise, equations.information(), pulls, equations.noise_floor / 4, without
    )


def _weigh(
    problem: Problem, point: Point, models: Sequence[Linear]
) -> tuple[NoiseModel, NormalEquations]:
    """Alternate between the noise and the step: the noise is what the step leaves over."""
    layout, least = problem.system.observed, problem.data.least_noise
    noise = fit_noise(layout, [model.residual for model in models], least)
    equations = NormalEquations(problem, point, models, noise.weights)
    for _ in range(4 if any(len(model.scatter) for model in models) else 0):
        change = equations.solve().unit - point.unit
        before = noise
        left = [term.unexplained(change)[0] for term in equations.terms]
        noise = fit_noise(layout, left, least, [term.kept for term in equations.terms])
        equations = NormalEquations(problem, point, models, noise.weights)
        if np.allclose(noise.effective, before.effective, rtol=0.15, atol=0):
            break
    return noise, equations


def _ladder(equations: NormalEquations) -> list[Point]:
    """Return the full step, and three ever more damped ones."""
    full = equations.solve()
    length = np.linalg.norm(full.unit - equations.point.unit)
    values, axes = np.linalg.eigh(equations.precision)
    along = axes.T @ (full.unit - equations.point.unit)
    dampings = np.logspace(0, 14, 57)
    values = np.maximum(values, 1.0)
    lengths = np.linalg.norm(along * values / (values + dampings[:, None]), axis=1)
    return [full] + [
        equations.solve(dampings[np.argmin(np.abs(lengths - share * length))], start_share)
        for share, start_share in ((0.4, 1.0), (0.12, 0.5), (0.03, 0.15))
    ]


def _capped(covariance: np.ndarray) -> np.ndarray:
    values, axes = np.linalg.eigh(covariance)
    return (axes * np.minimum(values, _WIDEST_SPREAD**2)) @ axes.T


def _reach(step: np.ndarray, covariance: np.ndarray) -> float:
    """Return a step's root mean square length, in standard deviations."""
    return float(np.sqrt(step @ np.linalg.solve(covariance, step) / len(step)))
