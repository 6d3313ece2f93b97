"""Gauss-Newton over the parameters and every segment's start, in time linear in the segments.

Each start touches only its own segment, so it is eliminated there (a Schur complement), and what
is left is a system in the parameters alone.
"""

from collections.abc import Sequence

import numpy as np

from spinfit.sysid.linearize import Cloud, Linear
from spinfit.sysid.prior import UNIFORM_PRECISION
from spinfit.sysid.problem import Point, Problem
from spinfit.sysid.truncated import BoxGaussian

PULL = 3.0
"""A slight preference for the uncalibrated value, which decides only what the data leave open."""
_CORRECTION_DAMPING = 1e3
_MOST_SPURIOUS = 0.5  # information from errors in the slopes, where the ensemble's own is 1
_PLAUSIBLE_SURPRISE = 1.5
_TAIL = 3.0  # degrees of freedom of the Student prior on a start's offsets


class SegmentTerm:
    """A segment's weighted least squares, with its scatter counted as correlated noise.

    ``noise_floor`` is the squared size, in that metric, of one more draw of the scatter.
    ``kept`` is the share of its squared weight that each residual keeps beside the scatter.
    """

    def __init__(self, model: Linear, weights: np.ndarray, offsets: np.ndarray) -> None:
        self._model = model
        self._weigh(weights.ravel())
        self._start_precision = (_TAIL + 1) / (_TAIL + offsets**2)
        rows = model.slopes * self._weights
        overlap = self._scatter @ rows.T
        curvature = rows @ rows.T - overlap.T @ self._inverse @ overlap
        size = len(model.slopes) - len(offsets)
        self.own = np.linalg.inv(curvature[size:, size:] + np.diag(self._start_precision))
        self.follow = -self.own @ curvature[size:, :size]
        self.precision = curvature[:size, :size] + curvature[:size, size:] @ self.follow
        _, (self.gradient,), (self.start_step,) = self.judge(model.residual[None], offsets[None])
        errors = self.noise_floor * model.leverage + np.diag(model.doubt * np.diag(curvature))
        along = np.concatenate([np.eye(size), self.follow])
        self.spurious = along.T @ errors @ along

    def judge(
        self, residuals: np.ndarray, offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return, for ``residuals`` ``(n, rows, freedoms)`` simulated from ``offsets``, the cost
        ``(n,)`` and, by this term's slopes, the parameters' gradient and the start's own step."""
        rows = np.nan_to_num(residuals).reshape(len(residuals), -1) * self._weights
        pulls = rows - (rows @ self._scatter.T) @ self._inverse @ self._scatter
        cost = 0.5 * ((rows * pulls).sum(axis=1) + offsets**2 @ self._start_precision)
        on_unit, on_start = np.split(
            (pulls * self._weights) @ self._model.slopes.T, [self.follow.shape[1]], axis=1
        )
        on_start += self._start_precision * offsets
        return cost, on_unit + on_start @ self.follow, -on_start @ self.own

    def unexplained(self, change: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the residual left after the best move for ``change``, less the scatter's share,
        and the squared size of that share in the scatter's own deviations."""
        model = self._model
        move = np.concatenate([change, self.start_step + self.follow @ change])
        left = model.residual.ravel() + move @ model.slopes
        shares = self._inverse @ (self._scatter @ (np.nan_to_num(left) * self._weights))
        return (left - shares @ model.scatter).reshape(model.residual.shape), float(shares @ shares)

    def _weigh(self, weights: np.ndarray) -> None:
        """A few runs cannot span chaotic scatter. Where they fail to predict each other, rows
        that scatter get extra white noise, until errors in the slopes carry little weight."""
        scatter = self._model.scatter
        count = len(scatter)
        variance = (scatter**2).sum(axis=0) * weights**2
        for extra in (0.05, 0.5, 5.0, 50.0, 500.0):
            self.kept = (1 / (1 + extra * variance)).reshape(self._model.residual.shape)
            self._weights = weights * np.sqrt(self.kept.ravel())
            self._scatter = scatter * self._weights
            self._inverse = np.linalg.inv(np.eye(count) + self._scatter @ self._scatter.T)
            self.noise_floor = float((1 / np.diag(self._inverse) - 1).sum())
            if self.noise_floor <= _MOST_SPURIOUS * (count + len(self._model.slopes)):
                break


class NormalEquations:
    """The quadratic model of the negative log posterior around ``point``."""

    def __init__(
        self,
        problem: Problem,
        point: Point,
        models: Sequence[Linear],
        weights: Sequence[np.ndarray],
    ) -> None:
        self._problem, self.point = problem, point
        self.terms = [SegmentTerm(*own) for own in zip(models, weights, point.offsets, strict=True)]
        self._home = problem.system.space.to_unit(problem.system.nominal)
        precision = sum(term.precision for term in self.terms)
        self.precision = 0.5 * (precision + np.transpose(precision))
        """``(P, P)``: what the logs say about the parameters, with the starts marginalised."""
        self.gradient = np.sum([term.gradient for term in self.terms], axis=0)
        self.noise_floor = sum(term.noise_floor for term in self.terms)

    def solve(self, damping: float = 0.0, start_share: float = 1.0) -> Point:
        """Return the model's minimum in the cube, or a shorter step toward it."""
        steps = [start_share * term.start_step for term in self.terms]
        return self._step(self.point, self.gradient, steps, damping)

    def try_points(self, points: Sequence[Point]) -> tuple[np.ndarray, list[Point]]:
        """Simulate ``points``. Return the cost of each, and each corrected by the same slopes.

        A straight step along a curved valley climbs its wall. The correction comes back down,
        so that long steps pay off where only combinations of parameters are known.
        """
        unit = np.array([point.unit for point in points])
        offsets = {k: np.array([p.offsets[k] for p in points]) for k in range(len(self.terms))}
        costs = self._problem.prior.penalty(unit) + 0.5 * PULL * ((unit - self._home) ** 2).sum(1)
        gradients, steps = np.zeros_like(unit), {}
        for index, residuals, failed in self._problem.residuals(unit, offsets):
            cost, gradient, steps[index] = self.terms[index].judge(residuals, offsets[index])
            costs += np.where(failed, np.inf, cost)
            gradients += gradient
        corrected = [
            self._step(point, gradients[n], [steps[k][n] for k in offsets], _CORRECTION_DAMPING)
            for n, point in enumerate(points)
        ]
        return costs, corrected

    def _step(
        self, point: Point, gradient: np.ndarray, start_steps: list[np.ndarray], damping: float
    ) -> Point:
        prior, unit = self._problem.prior, point.unit
        precision = self.precision + prior.precision + (PULL + damping) * np.eye(len(unit))
        gradient = gradient + prior.precision @ (unit - prior.mean) + PULL * (unit - self._home)
        best = BoxGaussian(unit, precision, gradient).mode()
        offsets = [
            own + step + term.follow @ (best - unit)
            for own, step, term in zip(point.offsets, start_steps, self.terms, strict=True)
        ]
        return Point(best, offsets)

    def information(self) -> np.ndarray:
        """Return ``precision`` less what errors in the slopes have added to it."""
        spurious = np.sum([term.spurious for term in self.terms], axis=0)
        floor = 1e-6 + 1e-9 * np.trace(spurious)
        values, axes = np.linalg.eigh(spurious + floor * np.eye(len(spurious)))
        root = axes * np.sqrt(values)
        whitened = np.linalg.solve(root, np.linalg.solve(root, self.precision - spurious).T)
        values, axes = np.linalg.eigh(whitened)
        values = np.maximum(values, 0.0) / max(1.0, self.surprise() / _PLAUSIBLE_SURPRISE)
        return (root @ axes * values) @ (root @ axes).T

    def surprise(self) -> float:
        """Return how many times further, in variance, the log lies from the best plane than the
        ensemble's own members do. Much above 1, the ensemble is in the wrong place."""
        change = self.solve().unit - self.point.unit
        used = sum(term.unexplained(change)[1] for term in self.terms)
        return used / (self.noise_floor + 3 * len(self.terms))

    def cloud(self) -> Cloud:
        """Return the Gaussian that approximates the posterior."""
        precision = self.information() + self._problem.prior.precision
        covariance = np.linalg.inv(precision + UNIFORM_PRECISION * np.eye(len(precision)))
        return Cloud(covariance, [t.follow for t in self.terms], [t.own for t in self.terms])
