"""Measured against simulated curves, and the error on data that the estimate did not use."""

import numpy as np

from spinfit.sim.simulator import Channel
from spinfit.sysid.fit import Fit
from spinfit.sysid.problem import Point, Problem
from spinfit.sysid.replay import closest_starts
from spinfit.sysid.results import ChannelError, Curves

_EVERY = 5


def held_out_rows(problem: Problem) -> list[np.ndarray]:
    """Mark every fifth segment but for the first rows, which give its start state. With fewer
    than five segments, mark the last fifth of each."""
    masks = []
    for index, segment in enumerate(problem.segments):
        rows = np.arange(count := len(segment.measured))
        if len(problem.segments) < _EVERY:
            masks.append(rows >= min(count - 1, count - count // _EVERY))
        else:
            masks.append((rows > count // 10) & (index % _EVERY == _EVERY // 2))
    return masks


def held_out_errors(
    fit: Fit, held: list[np.ndarray], rng: np.random.Generator
) -> dict[str, ChannelError]:
    """Return each channel's error on the ``held`` rows, before and after a fit without them."""
    problem, system = fit.problem, fit.problem.system
    point = closest_starts(fit, fit.without(held), held, rng)
    values = np.array([system.nominal, problem.values(point.unit)])
    offsets = {index: point.offsets[index] for index, mask in enumerate(held) if mask.any()}
    errors, known = [], []
    for index, observations in problem.simulate(values, _paired(offsets)):
        measured = problem.segments[index].measured
        errors.append(system.observed.difference(measured, observations)[:, held[index]])
        known.append(problem.known(index)[held[index]])
    squares, usable = np.concatenate(errors, axis=1) ** 2, np.concatenate(known)
    result = {}
    for channel in system.observed.channels:
        own = system.observed.tangents[channel.name]
        if (rows := usable[:, own].all(axis=1)).any():
            distance = np.sqrt(squares[:, rows, own].sum(axis=-1).mean(axis=-1))
            result[channel.name] = ChannelError(channel.unit, *distance.tolist())
    return result


def curves(problem: Problem, point: Point, held: list[np.ndarray]) -> tuple[Curves, ...]:
    """Return every channel of every log, beside the nominal and the fitted simulation."""
    system, recordings = problem.system, problem.data.recordings
    values = np.array([system.nominal, problem.values(point.unit)])
    simulated = [np.full((2, *own.measured.shape), np.nan) for own in recordings]
    held_rows = [np.zeros(len(own.time), bool) for own in recordings]
    restarts: list[list[int]] = [[] for _ in recordings]
    for index, observations in problem.simulate(values, _paired(dict(enumerate(point.offsets)))):
        segment = problem.segments[index]
        simulated[segment.log][:, segment.first : segment.last] = observations
        held_rows[segment.log][segment.first : segment.last] = held[index]
        restarts[segment.log].append(segment.first)
    result = []
    for recording, both, mask, rows in zip(recordings, simulated, held_rows, restarts, strict=True):
        for channel in system.observed.channels:
            own = system.observed.values[channel.name]
            measured, before, after = _aligned(channel, recording.measured[:, own], both[..., own])
            names = recording.name, channel.name, channel.unit
            times = recording.time[sorted(rows)]
            result.append(Curves(*names, recording.time, measured, before, after, mask, times))
    return tuple(result)


def _paired(offsets: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """The nominal model starts from the first rows alone, not from starts fitted to its rival."""
    return {index: np.array([np.zeros_like(own), own]) for index, own in offsets.items()}


def _aligned(channel: Channel, measured: np.ndarray, simulated: np.ndarray) -> list[np.ndarray]:
    """Choose the signs of quaternions and the turns of angles so that curves overlay."""
    if channel.kind == "quat":
        measured = measured.copy()
        known = ~np.isnan(measured[:, 0])
        flips = (measured[known][1:] * measured[known][:-1]).sum(axis=1) < 0
        measured[known] *= np.cumprod(np.append(1, 1 - 2 * flips))[: known.sum(), None]
        opposed = (simulated * measured).sum(axis=-1, keepdims=True) < 0
        simulated = np.where(opposed, -simulated, simulated)
    if channel.kind == "angle":
        simulated = simulated + 2 * np.pi * np.nan_to_num(
            np.rint((measured - simulated) / (2 * np.pi))
        )
    return [measured, *simulated]
