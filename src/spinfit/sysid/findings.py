"""Which parameters a fit has identified, and plain sentences on what it has not."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from spinfit.sysid.fit import TANGLED, Fit
from spinfit.sysid.posterior import Spread
from spinfit.sysid.prior import UNIFORM_PRECISION
from spinfit.sysid.results import Finding

_OPEN = 0.15  # of the range: a deviation at which the range, and not the log, sets the interval
_NEGLIGIBLE = 0.02
_WIDEST_INTERVAL, _MOSTLY_OPEN = 0.55, 0.8
_ON_BOUND = 0.005
_CANNOT_EXPLAIN = 2.0  # times the sensor noise


def judge(fit: Fit, spread: Spread) -> tuple[np.ndarray, list[Finding]]:
    """Return whether each parameter is identified, ``(P,)``, and the findings."""
    system = fit.problem.system
    names, continuous = system.space.names, ~system.space.binary
    precision = spread.precision + np.eye(len(names))
    covariance = np.linalg.inv(precision)
    deviation = np.sqrt(np.diag(covariance))
    # A variance that follows the prior's comes from the ranges, however small it is.
    bounded = np.diag(np.linalg.inv(spread.precision + UNIFORM_PRECISION * np.eye(len(names))))
    borrowed = (deviation**2 > 3 * bounded) & (deviation > _NEGLIGIBLE)
    wide = (deviation > _OPEN) | (spread.high - spread.low > _WIDEST_INTERVAL)
    unknown = continuous & (wide | borrowed)
    correlation = np.abs(covariance) / np.outer(deviation, deviation)
    unknown |= (
        continuous
        & (correlation[unknown & ~spread.inert] > 0.85).any(axis=0)
        & (deviation > _NEGLIGIBLE)
    )
    # Known well if the others were given, and badly since they are not.
    tangled = unknown & (np.diag(precision) * deviation**2 > TANGLED) & ~spread.inert
    findings = []
    for group in _groups(correlation, tangled, unknown & ~spread.inert):
        tangled[group] = True
        own = tuple(names[index] for index in group)
        if len(group) > 1:
            message = (
                f"{_listed(own)} are not separately identified: the logs fix only combinations of "
                "them. The fitted set predicts this kind of motion, but its single values are not "
                "measurements. Measure some directly, or add a different motion."
            )
            findings.append(Finding("not-separable", message, own))
        else:
            tangled[group] = False
    for index in np.flatnonzero(unknown & ~tangled).tolist():
        findings.append(_alone(fit, spread, index))
    # Logs that leave most of a range open press on neither end: the estimate just never moved.
    pressed = spread.high - spread.low < _MOSTLY_OPEN
    for index in np.flatnonzero(continuous & ~spread.inert & pressed).tolist():
        if (place := fit.point.unit[index]) < _ON_BOUND or place > 1 - _ON_BOUND:
            side, bound = (
                ("upper", system.space.high) if place > 0.5 else ("lower", system.space.low)
            )
            message = (
                f"{names[index]} sits on its {side} bound, {bound[index]:g}. If it can lie beyond "
                "that, widen the range; if not, it may be making up for something that the model "
                "lacks."
            )
            findings.append(Finding("on-bound", message, (names[index],)))
    return ~unknown, [*_mismatch(fit), *findings, *_left_out(fit)]


def _groups(correlation: np.ndarray, seeds: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """Return the sets of ``members`` that are linked by correlation and hold one of ``seeds``."""
    linked = (correlation > 0.3) & np.outer(members, members)
    labels = connected_components(linked, directed=False)[1]
    return [np.flatnonzero(labels == label) for label in np.unique(labels[seeds])]


def _alone(fit: Fit, spread: Spread, index: int) -> Finding:
    system = fit.problem.system
    name = system.space.names[index]
    cause = system.simulator.explain_no_effect(index) or "The motion may not depend on it."
    if spread.inert[index]:
        message = (
            f"{name} has no effect on these logs, so it is not identified and its interval is "
            f"its whole range. {cause}"
        )
        return Finding("no-effect", message, (name,))
    if spread.partly_inert[index]:
        message = f"{name} is not identified: it has no effect over part of its range. {cause}"
        return Finding("no-effect", message, (name,))
    message = (
        f"{name} is not identified: its effect on these logs is too small beside the noise. "
        "A designed experiment or more logs would narrow it."
    )
    return Finding("weak", message, (name,))


def _mismatch(fit: Fit) -> list[Finding]:
    system, noise = fit.problem.system, fit.noise
    parts = []
    for channel in system.observed.channels:
        own = system.observed.tangents[channel.name]
        total, sensor = (np.sqrt(np.mean(array[own] ** 2)) for array in (noise.total, noise.sensor))
        stated = system.spec.noise.get(channel.name, sensor)
        if total > _CANNOT_EXPLAIN * stated:
            size = f"{total:.2g} {channel.unit}".strip()
            parts.append(f"{channel.name} is off by {size} ({total / stated:.0f} times its noise)")
    if not parts:
        return []
    message = (
        f"The model cannot explain the data down to the sensor noise: {_listed(tuple(parts))}. "
        "The estimates are the values that fit best, and the intervals are widened for this, but "
        "they may differ from the physical values. Look for an effect or a delay that the model "
        "lacks, a range that is too narrow, or a wrong unit or frame."
    )
    return [Finding("mismatch", message)]


def _left_out(fit: Fit) -> list[Finding]:
    data = fit.problem.data
    findings = []
    system = fit.problem.system
    if idle := tuple(n for n in system.simulator.controls if n not in system.spec.log.controls):
        message = f"The spec gives no column for {_listed(idle)}, so the model's default was held."
        findings.append(Finding("data", message))
    if data.missing:
        values = "value was" if data.missing == 1 else "values were"
        findings.append(Finding("data", f"{data.missing} missing {values} left out."))
    rows = sum(len(own.time) for own in data.recordings) * len(system.observed.channels)
    # Where the model is wrong, its worst rows are its own errors and not the sensor's.
    if outliers := data.spikes + fit.noise.outliers * fit.noise.explained:
        message = f"Outliers were given little or no weight: {outliers} of {rows} readings."
        findings.append(Finding("data", message))
    return findings


def _listed(names: tuple[str, ...]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
