"""What residuals say about the noise: its size, its outliers, and the model's own error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import chdtri

from spinfit.sim.simulator import Layout

_CLIP = 3.5
_SIGNIFICANT = 3.0  # standard errors by which block means must exceed those of white noise
# A fit absorbs part of the model's error into its parameters, so the residual shows less of it.
_UNSEEN_ERROR = 2.0


@dataclass(frozen=True)
class NoiseModel:
    """Standard deviations for each observed freedom, and a weight for each residual.

    ``sensor`` is the white noise and ``total`` the whole residual. ``effective`` is the white
    noise that would hide as much as the residual does: errors that persist for many rows do not
    average out. ``weights`` holds a ``(rows, freedoms)`` array for each segment: one over the
    deviation to assume, less for an outlier, and zero for a missing value.
    """

    sensor: np.ndarray
    total: np.ndarray
    effective: np.ndarray
    weights: list[np.ndarray]
    outliers: int

    @property
    def inflation(self) -> float:
        """By how much the model's error widens intervals, at most."""
        return float((self.effective / self.sensor).max())

    @property
    def explained(self) -> bool:
        """Whether the residuals look like sensor noise alone."""
        return self.inflation < 1.5


def robust_deviation(values: np.ndarray) -> np.ndarray:
    """Return each column's root mean square, with outliers clipped and NaN left out."""
    result = np.zeros(values.shape[1])
    for index, column in enumerate(np.abs(values.T)):
        column = column[~np.isnan(column)]
        if column.size:
            # A coarse encoder mostly reads the same, so its median says nothing.
            deviation = np.median(column) / 0.6745 or np.quantile(column, 0.85) / 1.44
            for _ in range(3):
                deviation = np.sqrt(np.mean(column[column <= _CLIP * deviation] ** 2))
            result[index] = deviation
    return result


def pooled(layout: Layout, deviations: np.ndarray) -> np.ndarray:
    """Give a channel's axes one deviation, unless they clearly differ."""
    result = deviations.copy()
    for own in layout.tangents.values():
        if result[own].max() < 1.7 * result[own].min():
            result[own] = np.sqrt(np.mean(result[own] ** 2))
    return result


def fit_noise(
    layout: Layout,
    residuals: Sequence[np.ndarray],
    least: np.ndarray,
    shares: Sequence[np.ndarray] | None = None,
) -> NoiseModel:
    """Describe the segments' residuals, each ``(rows, freedoms)`` with NaN where missing.

    No sensor noise comes out below ``least``. ``shares`` is the part of each residual's variance
    that the simulation's own scatter does not already account for.
    """
    joined = np.concatenate(residuals)
    known = ~np.isnan(joined)
    lengths = np.array([len(own) for own in residuals])
    firsts = np.cumsum(lengths) - lengths
    sensor = pooled(layout, _white_noise(joined))
    sensor = np.where(sensor > 1.25 * least, sensor, least)
    joined = np.where(known, joined, 0.0) * (np.sqrt(np.concatenate(shares)) if shares else 1.0)
    trust = np.ones(joined.shape)
    total, effective, at_start = sensor.copy(), sensor.copy(), sensor.copy()
    early = np.concatenate([np.arange(length) <= length // 10 for length in lengths])
    outliers = 0
    for own in layout.tangents.values():
        rows = known[:, own].any(axis=1)
        if not rows.any():
            continue
        errors, white = joined[rows, own], float(np.mean(sensor[own] ** 2))
        weight = _outlier_weights(errors, sensor[own])
        trust[rows, own] = weight[:, None]
        outliers += int((weight < 0.3).sum())
        errors = errors * np.sqrt(weight)[:, None]
        clipped = errors * np.sqrt(weight)[:, None]
        excess = _persistent_variance(clipped, white, int(lengths.max() * rows.mean()))
        if not excess:
            # The residual is all noise, and measures it better than its differences do.
            refined = sensor[own] * max(0.85, np.sqrt(np.mean(clipped**2) / white))
            sensor[own] = at_start[own] = np.maximum(refined, least[own])
        total[own] = np.sqrt(
            sensor[own] ** 2 + bool(excess) * max(0.0, np.mean(clipped**2) - white)
        )
        effective[own] = np.sqrt(sensor[own] ** 2 + _UNSEEN_ERROR * excess)
        if excess and early[rows].any():
            first_error = max(0.0, np.mean(clipped[early[rows]] ** 2) - white)
            at_start[own] = np.sqrt(sensor[own] ** 2 + first_error)
    effective = np.sqrt(sensor**2 + _shared_by_unit(layout, effective**2 - sensor**2))
    weights = known * np.sqrt(trust) / effective
    # The model has had no time to go wrong in a first row, so that row anchors the start state.
    weights[firsts] *= effective / np.minimum(at_start, effective)
    return NoiseModel(sensor, total, effective, np.split(weights, firsts[1:]), outliers)


def _shared_by_unit(layout: Layout, variances: np.ndarray) -> np.ndarray:
    """Count the model's error equally wherever its unit is the same, or else the fit would
    perfect one joint at the others' expense."""
    units = layout.spread([channel.unit or channel.name for channel in layout.channels])
    return np.array([variances[units == unit].mean() for unit in units])


def _white_noise(residuals: np.ndarray) -> np.ndarray:
    """Second differences of successive known values cancel whatever error is smooth."""
    steps = [np.diff(column[~np.isnan(column)], 2)[:, None] for column in residuals.T]
    return np.concatenate([robust_deviation(own) for own in steps]) / np.sqrt(6)


def _outlier_weights(errors: np.ndarray, sensor: np.ndarray) -> np.ndarray:
    """Return 1 for ordinary rows, falling as the inverse square for those far beyond them.

    An error that lasts for over 15% of the rows sets what is ordinary, since it is the model's.
    """
    freedoms = errors.shape[1]
    squares = (errors**2).sum(axis=1)
    # For Gaussian noise, the 85th percentile of a median of five is the noise's own 71st.
    level = np.quantile(median_filter(squares, 5, mode="reflect"), 0.85) / chdtri(freedoms, 0.29)
    limit = max(level, np.mean(sensor**2)) * chdtri(freedoms, 0.005)
    return limit / np.maximum(squares, limit)


def _persistent_variance(errors: np.ndarray, white: float, longest: int) -> float:
    """Return the long-run variance beyond ``white``, from the means of ever longer blocks."""
    excess, block = 0.0, 1
    while block <= max(1, longest // 2):
        blocks = len(errors) // block
        if blocks < 2:
            break
        means = errors[: blocks * block].reshape(blocks, block, -1).mean(axis=1)
        variance = block * float(np.mean(means**2))
        if variance > white * (1.2 + _SIGNIFICANT * np.sqrt(2 / means.size)):
            excess = max(excess, variance - white)
        block *= 2
    return excess
