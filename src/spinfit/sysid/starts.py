"""A first estimate of each segment's start state, and of which parts of it are uncertain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from spinfit import so3
from spinfit.sysid.recording import Data
from spinfit.sysid.scales import (
    FORGOTTEN,
    SETTLING_TIME,
    positions,
    state_scale,
    stated_spread,
    traces,
)
from spinfit.sysid.schedule import Schedule
from spinfit.sysid.segments import Segment
from spinfit.sysid.system import System

_GLIMPSE = 0.05  # seconds: long enough to show a velocity, too short for parameters to matter
_FREE = 30.0  # typical scales: a prior that only keeps the solve well posed
_NUDGE = 1e-3
_MOVED = 4.5  # deviations of one reading, between two of them
_FREE_BODY = ("pos", "quat", "linvel_world", "angvel_body")


@dataclass(frozen=True)
class Start:
    """A start ``state`` whose ``loose`` freedoms are unknowns of the fit.

    Offsets along those are measured in ``scale``, their prior's width. ``width`` is how
    uncertain each is after the first rows alone, in the same measure.
    """

    state: np.ndarray
    loose: np.ndarray
    scale: np.ndarray
    width: np.ndarray

    def tangent(self, offsets: np.ndarray, freedoms: int) -> np.ndarray:
        """Return ``offsets`` ``(..., loose)`` as moves of the whole state, in SI units."""
        moves = np.zeros((*offsets.shape[:-1], freedoms))
        moves[..., self.loose] = offsets * self.scale
        return moves


class StartFinder:
    """Reads start states off the first rows of segments, with the parameters at ``values``."""

    def __init__(self, system: System, data: Data, values: np.ndarray) -> None:
        self._system, self._data, self._values = system, data, values
        self._state = system.simulator.state
        self._scale = state_scale(system)
        channels = system.observed.channels
        self._weights = system.observed.spread([own.kinematic for own in channels]) / data.noise

    def find(self, segments: Sequence[Segment]) -> list[Start]:
        """Return each segment's start. What its rows do not show comes from the model's default
        or, later in a log, from simulating the segment before."""
        starts: list[Start] = []
        for index, segment in enumerate(segments):
            opening = not index or segments[index - 1].log != segment.log
            guess = self._system.simulator.start if opening else starts[-1].state
            if not opening and (self._carries_history or not self.shown(segment, guess).all()):
                guess = self._carry(segments[index - 1], guess, segment)
            starts.append(self._find(segment, guess, opening))
        return starts

    def shown(self, segment: Segment, guess: np.ndarray) -> np.ndarray:
        """Return which freedoms of the state a single row reveals."""
        return self._from_one_row(segment, guess)[1] < 0.3 * _FREE * self._scale

    @property
    def _carries_history(self) -> bool:
        model = getattr(self._system.simulator, "model", None)
        return bool(model and model.nhistory)

    def _carry(self, before: Segment, start: np.ndarray, segment: Segment) -> np.ndarray:
        time = self._data.recordings[segment.log].time
        seconds = min(time[segment.first] - time[before.first], before.schedule.time[-1] + 2.0)
        end = self._system.propagate(self._values[None], start[None], before.schedule, seconds)[0]
        return start if np.isnan(end).any() else end

    def _find(self, segment: Segment, guess: np.ndarray, opening: bool) -> Start:
        state, width = self._from_one_row(segment, guess)
        shown = width < 0.3 * _FREE * self._scale
        scale = np.where(shown, np.maximum(self._scale, 3 * width), self._scale)
        moved = ~shown & (not opening)
        if not shown.all() and self._weights.any():
            state, moved, glimpsed = self._from_first_rows(segment, state, shown, moved)
            revealed = moved & (glimpsed < 0.3 * _FREE * self._scale)
            scale[revealed] = np.maximum(scale, 3 * glimpsed)[revealed]
            width[revealed] = glimpsed[revealed]
        if opening:
            assumed, stated = ~shown & ~moved, stated_spread(self._system) / np.sqrt(3)
            scale = np.where(assumed & ~np.isnan(stated), stated, scale)
            state, pinned = self._pin(segment, state, np.minimum(width, scale), shown, assumed)
            scale[pinned] = 0.0
        loose = np.flatnonzero(scale)
        return Start(state, loose, scale[loose], np.minimum(1.0, width[loose] / scale[loose]))

    def _from_first_rows(
        self, segment: Segment, state: np.ndarray, shown: np.ndarray, moved: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the state that moves as the first rows do, the hidden freedoms that had to be
        moved for that (those in ``moved`` may be anyway), and the uncertainty of each freedom.

        A log is taken to open as the model does, except where its first rows say otherwise.
        """
        rows = max(3, int(np.searchsorted(segment.schedule.time, _GLIMPSE + 3e-6)))
        schedule, measured = segment.schedule.head(rows), segment.measured[:rows]
        still, width, still_misfit = self._match(schedule, measured, state, shown | moved)
        if (shown | moved).all():
            return still, moved, width
        freed, freed_width, misfit = self._match(schedule, measured, still, np.ones_like(shown))
        chance = chdtri((~shown).sum(), 1e-4)
        thrown, speeds = self._throw(schedule, measured, state, shown)
        if speeds.any():
            thrown, thrown_width, thrown_misfit = self._match(
                schedule, measured, thrown, shown | speeds
            )
            if thrown_misfit < min(still_misfit - chance, misfit + chance):
                return thrown, speeds, thrown_width
        if still_misfit - misfit < chance:
            return still, moved, width
        moved = ~shown & (np.abs(self._state.difference(still, freed)) > 2.5 * freed_width)
        sparing, width, sparing_misfit = self._match(schedule, measured, still, shown | moved)
        if sparing_misfit - misfit < chance:
            return sparing, moved, width
        return freed, ~shown, freed_width

    def _throw(
        self, schedule: Schedule, measured: np.ndarray, state: np.ndarray, shown: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return ``state`` with each free body as fast as the rows move it, and those speeds.

        Descent from rest cannot find them: friction swallows a small speed, so a step would
        sooner lift or tip the body.
        """
        layout, speeds = self._state, np.zeros(self._state.freedoms)
        tangents = layout.tangents
        bodies = [
            body
            for body in dict.fromkeys(name.rpartition(".")[0] for name in tangents)
            if all(f"{body}.{part}" in tangents for part in _FREE_BODY)
        ]
        known = (~np.isnan(measured)).sum(axis=1)
        last = len(known) - 1 - int(np.argmax(known[::-1]))
        if not (bodies and last and shown.any()):
            return state, speeds != 0
        later, width, _ = self._match(schedule.head(1), measured[last : last + 1], state, shown)
        change = layout.difference(state, later)
        rates = change * (np.abs(change) > _MOVED * width) * shown / schedule.time[last]
        for body in bodies:
            pos, quat, linear, angular = (tangents[f"{body}.{part}"] for part in _FREE_BODY)
            to_body = so3.inverse(state[layout.values[f"{body}.quat"]])
            speeds[linear], speeds[angular] = rates[pos], so3.apply(to_body, rates[quat])
        speeds[shown] = 0.0
        return layout.displace(state, speeds), speeds != 0

    def _from_one_row(self, segment: Segment, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the state that shows the first values of each channel, and its uncertainty."""
        observed = self._system.observed
        first = np.argmax(~np.isnan(segment.measured), axis=0)
        row = segment.measured[first, np.arange(observed.size)]
        state, width = guess.copy(), _FREE * self._scale
        indirect = False
        for channel in observed.channels:
            values = row[observed.values[channel.name]]
            if channel.name in self._state.values and not np.isnan(values).any():
                state[self._state.values[channel.name]] = values
                noise = self._data.noise[observed.tangents[channel.name]]
                width[self._state.tangents[channel.name]] = np.minimum(
                    noise, 0.29 * width[self._state.tangents[channel.name]]
                )
            else:
                indirect |= channel.kinematic
        unknown = width == _FREE * self._scale
        if indirect and unknown.any():
            state, found, _ = self._match(segment.schedule.head(1), row[None], state, unknown)
            width = np.minimum(width, found)
        return state, width

    def _match(
        self, schedule: Schedule, measured: np.ndarray, state: np.ndarray, free: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Move the ``free`` freedoms until a simulation shows ``measured``, by Gauss-Newton.

        Returns the state, each freedom's uncertainty, and the squared misfit in noise units.
        """
        axes = np.diag(self._scale)[free]
        probes = np.concatenate([np.zeros((1, len(free))), _NUDGE * axes])
        fractions = np.array([1.0, 0.4, 0.1])[:, None]
        offset = np.zeros(len(axes))

        def errors(moves: np.ndarray) -> np.ndarray:
            values = np.tile(self._values, (len(moves), 1))
            seen = self._system.observe(values, self._state.displace(state, moves), schedule)
            error = self._system.observed.difference(measured, seen) * self._weights
            error = np.nan_to_num(error).reshape(len(moves), -1)
            return np.where(np.isnan(seen).any(axis=(1, 2))[:, None], 1e6, error)

        for _ in range(25):
            found = errors(offset @ axes + probes)
            slopes, misfit = (found[1:] - found[0]) / _NUDGE, float(found[0] @ found[0])
            covariance = np.linalg.pinv(slopes @ slopes.T + np.eye(len(axes)) / _FREE**2, 1e-18)
            tries = offset - fractions * (covariance @ (slopes @ found[0] + offset / _FREE**2))
            misfits = (errors(tries @ axes) ** 2).sum(axis=1)
            gain = misfit - misfits.min()
            if gain > 0:
                offset, misfit = tries[misfits.argmin()], float(misfits.min())
            if gain < 0.5 + 0.02 * misfit:
                break
        width = _FREE * self._scale
        width[free] = np.sqrt(np.abs(np.diag(covariance))) * self._scale[free]
        return self._state.displace(state, offset @ axes), width, misfit

    def _pin(
        self,
        segment: Segment,
        state: np.ndarray,
        width: np.ndarray,
        shown: np.ndarray,
        assumed: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fix the freedoms that the physics sets, such as the height of a body on a table.

        A noisy reading of those would start the body in the air, or inside the table.
        """
        layout, values = self._state, self._values
        settled = self._system.propagate(
            values[None], state[None], segment.schedule.frozen(), SETTLING_TIME
        )[0]
        if np.isnan(settled).any():
            return state, np.zeros_like(shown)
        spatial = layout.spread([channel.freedoms == 3 for channel in layout.channels])
        offset = layout.difference(state, settled)
        supported = shown & spatial & (np.abs(offset) < 4.5 * width)
        if not (supported | assumed).any():
            return state, supported
        nudge = np.minimum(width, 0.2 * self._scale) * (supported | assumed)
        trace = traces(
            self._system, values, self._rest(state, settled, supported), segment.schedule, nudge
        )
        supported &= np.diag(trace) < FORGOTTEN
        # A body that slides on a surface chatters, which leaves a trace of any nudge elsewhere.
        own_trace = spatial & positions(layout) & supported.any()
        left = np.where(own_trace, np.diag(trace), np.linalg.norm(trace, axis=1))
        return self._rest(state, settled, supported), supported | (assumed & (left < FORGOTTEN))

    def _rest(self, state: np.ndarray, settled: np.ndarray, freedoms: np.ndarray) -> np.ndarray:
        """Return ``state`` with these freedoms as they are in ``settled``."""
        layout, result = self._state, state.copy()
        moved = layout.displace(settled, layout.difference(settled, state) * ~freedoms)
        for name, own in layout.tangents.items():
            if freedoms[own].any():
                result[layout.values[name]] = moved[layout.values[name]]
        return result
