"""One simulation to show for a fit under contact, whose estimate stands for a whole ensemble."""

from collections.abc import Sequence

import numpy as np

from spinfit.sysid.fit import Fit
from spinfit.sysid.problem import Point
from spinfit.sysid.results import Finding

_CLOSE, _ASTRAY = 1.25, 2.0  # times the noise
_MOST_TRIES, _STEPS_A_ROUND = 24, 100_000
_REACHES = (0.5, 0.25, 0.12, 0.06)  # of a start's uncertainty after its first rows


def closest_starts(
    fit: Fit, point: Point, held: Sequence[np.ndarray], rng: np.random.Generator
) -> Point:
    """Return ``point`` with the nearby starts that best follow the rows that are not ``held``.

    An ensemble's centre is never simulated, and one bounce can take it far from a log that its
    neighbours follow. The parameters stay as they are.
    """
    if not _scattered(fit):
        return point
    problem, offsets = fit.problem, list(point.offsets)
    most = int(np.clip(_STEPS_A_ROUND / problem.steps.sum(), 2, _MOST_TRIES))
    unit = np.tile(point.unit, (most, 1))
    astray = [index for index, own in enumerate(offsets) if len(own)]
    for reach in (0.0, *_REACHES):
        count = most if reach else 1
        tries = {}
        for index in astray:
            moves = rng.standard_normal((count, len(offsets[index])))
            moves[0] = 0.0
            tries[index] = offsets[index] + reach * problem.starts[index].width * moves
        astray = []
        for index, residuals, failed in problem.residuals(unit[:count], tries):
            weights = _weights(fit, index) * ~held[index][:, None]
            squares = ((np.nan_to_num(residuals) * weights) ** 2).sum(axis=(1, 2))
            best = int(np.argmin(np.where(failed, np.inf, squares)))
            offsets[index] = tries[index][best]
            if squares[best] > _CLOSE**2 * np.count_nonzero(weights):
                astray.append(index)
    return Point(point.unit, offsets)


def strays(fit: Fit, point: Point) -> list[Finding]:
    """Say so if the ensemble explains the logs, and the one simulation of ``point`` does not."""
    if not _scattered(fit):
        return []
    problem = fit.problem
    squares, counts = np.zeros((2, problem.system.observed.freedoms))
    for index, residuals, _ in problem.residuals(point.unit[None], dict(enumerate(point.offsets))):
        weights = _weights(fit, index)
        squares += ((np.nan_to_num(residuals[0]) * weights) ** 2).sum(axis=0)
        counts += np.count_nonzero(weights, axis=0)
    ratios = {
        name: np.sqrt(np.sum(squares[own]) / max(1, np.sum(counts[own])))
        for name, own in problem.system.observed.tangents.items()
    }
    worst = max(ratios, key=ratios.__getitem__)
    if ratios[worst] <= _ASTRAY:
        return []
    message = (
        "This motion is sensitive to tiny changes, as contact often is: run open loop, the "
        f"calibrated model strays from {worst} by {ratios[worst]:.0f} times its noise. Runs from "
        "nearby values scatter as much, and the intervals allow for it."
    )
    return [Finding("data", message)]


def _scattered(fit: Fit) -> bool:
    """Whether the fit is an ensemble's, and that ensemble as a whole follows the logs."""
    return not fit.tangents and bool((fit.noise.total <= _ASTRAY * fit.noise.sensor).all())


def _weights(fit: Fit, index: int) -> np.ndarray:
    """Return one over the sensor noise for each of a segment's residuals, less for an outlier."""
    noise = fit.noise
    return np.minimum(noise.weights[index] * noise.effective, 1.0) / noise.sensor
