"""Linear models of the residuals: tangents where motion is smooth, regressions where it is not."""

from dataclasses import dataclass

import numpy as np

from spinfit.sysid.problem import Point, Problem
from spinfit.sysid.truncated import BoxGaussian

_STEP = 1e-3  # of a parameter's range
_START_STEP = 1e-2  # of a start's scale


@dataclass(frozen=True)
class Linear:
    """One segment's residual near a point: ``residual + move @ slopes``, give or take ``scatter``.

    A move is the change in the parameters and then in the start's offsets. ``residual`` is
    ``(rows, freedoms)`` with NaN where missing. ``slopes`` and ``scatter`` are ``(d, M)`` and
    ``(n, M)`` over the flattened residual; ``scatter.T @ scatter`` is the covariance of what no
    linear model follows. ``leverage`` ``(d, d)`` carries that scatter into errors of the slopes.
    A tangent has no scatter; ``doubt`` ``(d,)`` is the share of each squared slope that is jitter.
    """

    residual: np.ndarray
    slopes: np.ndarray
    scatter: np.ndarray
    leverage: np.ndarray
    doubt: np.ndarray | float = 0.0


@dataclass(frozen=True)
class Cloud:
    """A Gaussian over a point: the parameters' ``covariance``, and for each segment the start's
    offsets given them, with mean ``follow @ change`` and covariance ``own``."""

    covariance: np.ndarray
    follow: list[np.ndarray]
    own: list[np.ndarray]


def differentiate(problem: Problem, point: Point) -> list[Linear]:
    """Return each segment's tangent at ``point``, by central differences."""
    size, widest = problem.size, max(map(len, point.offsets))
    steps = np.repeat([_STEP, _START_STEP], [size, widest])
    moves = np.vstack([0 * steps, np.diag(steps), -np.diag(steps), 0 * steps])
    centre = np.clip(point.unit, _STEP, 1 - _STEP)
    unit = centre + moves[:, :size]
    unit[0] = point.unit
    offsets = {k: own + moves[:, size : size + len(own)] for k, own in enumerate(point.offsets)}
    models = {}
    for index, residuals, failed in problem.residuals(unit, offsets):
        count = size + len(point.offsets[index])
        above, below = residuals[1:-1].reshape(2, len(steps), -1)[:, :count]
        slopes = np.nan_to_num((above - below) / (2 * steps[:count, None])) * ~failed[0]
        bends = np.nan_to_num(above + below - 2 * residuals[-1].ravel()) / steps[:count, None]
        scale = np.tile(problem.data.noise, residuals.shape[1]) ** -2
        # Jitter gives a second difference 12 times the variance of half a central difference.
        doubt = np.minimum(bends**2 @ scale / 12 / (slopes**2 @ scale + 1e-12), 1.0)
        leverage = np.zeros((count, count))
        models[index] = Linear(residuals[0].copy(), slopes, slopes[:0], leverage, doubt)
    return [models[index] for index in range(len(models))]


def regress(
    problem: Problem, point: Point, cloud: Cloud, spare: int, rng: np.random.Generator
) -> list[Linear]:
    """Return each segment's least-squares plane through simulations drawn from ``cloud``.

    There are ``spare`` more simulations than the plane needs, to measure the scatter about it.
    """
    size, widest = problem.size, max(map(len, point.offsets))
    count = 1 + size + widest + spare
    unit = BoxGaussian(point.unit, np.linalg.inv(cloud.covariance), np.zeros(size)).sample(
        count, rng
    )
    change = unit - point.unit
    # Start offsets orthogonal to the parameters and to each other make the best use of few runs.
    columns = [np.ones((count, 1)), change, rng.standard_normal((count, widest + spare))]
    basis = np.linalg.qr(np.concatenate(columns, axis=1))[0]
    moves = {
        index: change @ follow.T
        + np.sqrt(count) * basis[:, 1 + size : 1 + size + len(own)] @ _root(own).T
        for index, (follow, own) in enumerate(zip(cloud.follow, cloud.own, strict=True))
    }
    offsets = {index: point.offsets[index] + move for index, move in moves.items()}
    models = {}
    for index, residuals, failed in problem.residuals(unit, offsets):
        inputs = np.concatenate([columns[0], change, moves[index]], axis=1)[~failed]
        models[index] = _plane(inputs, residuals[~failed], problem.known(index))
    return [models[index] for index in range(len(models))]


def _plane(inputs: np.ndarray, residuals: np.ndarray, known: np.ndarray) -> Linear:
    count, width = inputs.shape
    if count < width + 2:
        nothing = np.zeros((width - 1, known.size))
        blank = np.full(known.shape, np.nan)
        return Linear(blank, nothing, nothing[:0], np.zeros((width - 1, width - 1)))
    basis, triangle = np.linalg.qr(inputs, mode="complete")
    rotated = basis.T @ np.nan_to_num(residuals.reshape(count, -1))
    inverse = np.linalg.inv(triangle[:width])
    plane = inverse @ rotated[:width]
    return Linear(
        np.where(known, plane[0].reshape(known.shape), np.nan),
        plane[1:],
        rotated[width:] / np.sqrt(count - width),
        (inverse @ inverse.T)[1:, 1:],
    )


def _root(covariance: np.ndarray) -> np.ndarray:
    values, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(values, 1e-16))
