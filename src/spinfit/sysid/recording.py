"""A log made ready for fitting: one array of observations, cleaned, with its sensor noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import percentile_filter

from spinfit import so3
from spinfit.errors import SpinfitError, check_name
from spinfit.sim.simulator import Channel, Layout
from spinfit.sysid.log import Log
from spinfit.sysid.noise import pooled, robust_deviation
from spinfit.sysid.scales import typical
from spinfit.sysid.schedule import control_table
from spinfit.sysid.system import System

_SPIKE = 6.0
_FINEST_NOISE = 1e-4  # of a channel's typical scale, so that a noiseless log divides by no zero


@dataclass(frozen=True)
class Recording:
    """``controls`` is ``(T, U)`` and ``measured`` ``(T, D)``, with NaN for what is left out.

    ``earlier`` ``(U,)`` is the controls before the first row, if they were not that row's.
    """

    name: str
    time: np.ndarray
    controls: np.ndarray
    measured: np.ndarray
    earlier: np.ndarray | None = None


@dataclass(frozen=True)
class Data:
    """All the recordings; each observed freedom's noise, as far as the logs alone show it, and
    the least that it may be; and the counts of missing values and of spikes left out."""

    recordings: list[Recording]
    noise: np.ndarray
    least_noise: np.ndarray
    missing: int
    spikes: int


def prepare(system: System, logs: Sequence[Log]) -> Data:
    """Check the logs against the spec, and clean them."""
    if not logs:
        raise SpinfitError("identification needs at least one log")
    layout = system.observed
    recordings = [_record(system, log) for log in logs]
    for name, columns in layout.values.items():
        if all(np.isnan(own.measured[:, columns]).all() for own in recordings):
            raise SpinfitError(f"no log has any value of {name}")
    missing = sum(int(np.isnan(own.measured).sum()) for own in recordings)
    least = layout.spread(
        [system.spec.noise.get(c.name, _FINEST_NOISE * typical(c)) for c in layout.channels]
    )
    roughness = np.concatenate([_roughness(layout, own) for own in recordings])
    noise = np.maximum(pooled(layout, robust_deviation(roughness)), least)
    stated = layout.spread([channel.name in system.spec.noise for channel in layout.channels])
    # Twice, since spikes close together hide each other.
    spikes = sum(_drop_spikes(layout, own.measured, noise) for own in 2 * recordings)
    return Data(recordings, np.where(stated, least, noise), least, missing, spikes)


def _record(system: System, log: Log) -> Recording:
    parts = []
    for name in log.observed:
        check_name(f"channel in log {log.name}", name, system.observed.values)
    for channel in system.observed.channels:
        if channel.name not in log.observed:
            raise SpinfitError(f"log {log.name} has no {channel.name}")
        values = np.array(log.observed[channel.name], float).reshape(len(log.time), -1)
        if values.shape[1] != channel.size:
            raise SpinfitError(
                f"{channel.name} in log {log.name} has {values.shape[1]} numbers a row, "
                f"and the model's has {channel.size}"
            )
        values[np.isinf(values)] = np.nan
        if channel.kind == "quat":
            values[~(np.linalg.norm(values, axis=1) > 1e-6)] = np.nan
            values = so3.canonical(so3.normalize(values))
        if channel.kind == "angle":
            for column in values.T:
                _unwrap(column, channel)
        parts.append(values)
    controls = control_table(system.simulator, log, required=list(system.spec.log.controls))
    return Recording(log.name, log.time, controls, np.concatenate(parts, axis=1))


def _unwrap(angles: np.ndarray, channel: Channel) -> None:
    """Make an angle continuous, on the turn that the model means: a servo or a limit cares."""
    known = ~np.isnan(angles)
    if not known.any():
        return
    smooth = np.unwrap(angles[known])
    middle = np.median(smooth)
    if channel.limits and np.ptp(channel.limits) <= 2 * np.pi:
        smooth -= 2 * np.pi * np.rint((middle - np.mean(channel.limits)) / (2 * np.pi))
    elif np.mean(np.abs(smooth - angles[known]) > np.pi) > 0.01:
        smooth -= 2 * np.pi * np.rint(smooth[0] / (2 * np.pi))
    angles[known] = smooth


def _roughness(layout: Layout, recording: Recording) -> np.ndarray:
    """Return third differences over uneven times, scaled to the deviation of white noise."""
    result = np.full((max(0, len(recording.time) - 3), layout.freedoms), np.nan)
    for channel in layout.channels:
        values = recording.measured[:, layout.values[channel.name]]
        known = ~np.isnan(values).all(axis=1)
        time, values = recording.time[known], values[known]
        if len(time) < 4:
            continue
        rows = np.arange(len(time) - 3)[:, None] + np.arange(4)
        gaps = time[rows][:, :, None] - time[rows][:, None, :] + np.eye(4)
        weights = 1 / gaps.prod(axis=2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        offsets = Layout([channel]).difference(values[rows[:, :1]], values[rows])
        result[: len(rows), layout.tangents[channel.name]] = (weights[..., None] * offsets).sum(1)
    return result


def _drop_spikes(layout: Layout, measured: np.ndarray, noise: np.ndarray) -> int:
    """Blank values far from all but one of their six neighbours, and return how many.

    The fit would discount them anyway, but one in a first row would set a start state. Forces
    and accelerations really do spike, so they stay.
    """
    count = 0
    for channel in layout.channels:
        own = measured[:, layout.values[channel.name]]
        rows = np.flatnonzero(~np.isnan(own).any(axis=1))
        if not channel.kinematic or len(rows) < 12:
            continue
        distances = np.full((6, len(rows)), np.inf)
        for lag in (1, 2, 3):
            change = Layout([channel]).difference(own[rows[:-lag]], own[rows[lag:]])
            distances[lag - 1, lag:] = distances[lag + 2, :-lag] = np.linalg.norm(change, axis=1)
        pace = percentile_filter(distances[0, 1:], 35, 15, mode="mirror")
        usual = np.append(pace[0], pace) + np.linalg.norm(noise[layout.tangents[channel.name]])
        away = np.sort(distances, axis=0)[1]
        # A row halfway through an impact is far from both sides too, but they differ by more.
        across = Layout([channel]).difference(own[rows[:-4]], own[rows[4:]])
        spikes = rows[away > np.maximum(_SPIKE * usual, np.pad(np.linalg.norm(across, axis=1), 2))]
        own[spikes] = np.nan
        count += len(spikes)
    return count
