"""The fit as a function: parameters and start offsets in, residuals and a loss out."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from spinfit.sysid.prior import Prior
from spinfit.sysid.recording import Data
from spinfit.sysid.segments import Segment
from spinfit.sysid.starts import Start
from spinfit.sysid.system import System


@dataclass(frozen=True)
class Point:
    """Parameters in the unit cube, ``(P,)``, and each segment's offsets from its start."""

    unit: np.ndarray
    offsets: list[np.ndarray]


@dataclass(frozen=True)
class Problem:
    """Segments to explain. ``fixed`` holds parameters, by index, at a place in their range."""

    system: System
    prior: Prior
    data: Data
    segments: Sequence[Segment]
    starts: Sequence[Start]
    fixed: Mapping[int, float] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The number of parameters."""
        return len(self.system.space)

    @functools.cached_property
    def steps(self) -> np.ndarray:
        """The simulator steps that each segment takes."""
        return np.array([self.system.step_count(own.schedule) for own in self.segments])

    def at(self, unit: np.ndarray) -> Point:
        """Return the point with these parameters and the first estimate of every start."""
        return Point(unit, [np.zeros(len(start.loose)) for start in self.starts])

    def values(self, unit: np.ndarray) -> np.ndarray:
        """Return the parameters ``(..., P)`` in the model's units."""
        unit = np.array(unit)
        unit[..., list(self.fixed)] = list(self.fixed.values())
        return self.system.space.from_unit(unit)

    def state(self, index: int, offsets: np.ndarray) -> np.ndarray:
        """Return a segment's start states for ``offsets`` ``(..., loose)``."""
        start, layout = self.starts[index], self.system.simulator.state
        return layout.displace(start.state, start.tangent(offsets, layout.freedoms))

    def simulate(
        self, values: np.ndarray, offsets: Mapping[int, np.ndarray]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the index and observations ``(n, rows, D)`` of each segment in ``offsets``.

        ``values`` is ``(n, P)``, and a segment's offsets are ``(n, loose)`` or ``(loose,)``.
        """
        chosen, shape = list(offsets), (len(values), len(self.system.simulator.start))
        states = [np.broadcast_to(self.state(k, offsets[k]), shape) for k in chosen]
        schedules = [self.segments[k].schedule for k in chosen]
        for place, observations in self.system.simulate(values, states, schedules):
            yield chosen[place], observations

    def residuals(
        self, unit: np.ndarray, offsets: Mapping[int, np.ndarray]
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each segment's index, simulated less measured ``(n, rows, freedoms)`` with NaN
        for missing values, and which simulations blew up ``(n,)``."""
        for index, observations in self.simulate(self.values(unit), offsets):
            residuals = self.system.observed.difference(self.segments[index].measured, observations)
            yield index, residuals, np.isnan(observations[:, -1, 0])

    def loss(self, unit: np.ndarray, offsets: Mapping[int, np.ndarray]) -> np.ndarray:
        """Return the negative log posterior of points ``(n, P)``, infinite where one blew up."""
        return self.misfit(self.distances(unit, offsets), list(offsets)) + self.prior.penalty(unit)

    def distances(self, unit: np.ndarray, offsets: Mapping[int, np.ndarray]) -> np.ndarray:
        """Return ``(n, segments, channels)``: the summed distance of the rows from the log.

        Distances are softened within the sensor noise, and are infinite after a blow-up.
        """
        softness = self._by_channel(self.data.noise**2)
        sums = {}
        for index, residuals, failed in self.residuals(unit, offsets):
            known = self._known[index]
            squares = self._by_channel(np.where(known, residuals, 0.0) ** 2)
            own = (np.sqrt(squares + softness) * (self._by_channel(known) > 0)).sum(axis=1)
            sums[index] = np.where(failed[:, None], np.inf, own)
        return np.stack([sums[index] for index in offsets], axis=1)

    def misfit(self, distances: np.ndarray, chosen: Sequence[int]) -> np.ndarray:
        """Return the negative log likelihood of the ``chosen`` segments' :meth:`distances`.

        Each channel's error is taken as Laplace with a scale of its own, which is profiled out.
        That leaves the logarithm of the mean distance: it needs no noise level, weighs channels
        in any units fairly, and lets no single row count for much.
        """
        counts = self.counts(chosen)
        used = counts > 0
        return np.log(distances.sum(axis=-2)[..., used] / counts[used]) @ counts[used]

    def misfit_slopes(self, distances: np.ndarray, chosen: Sequence[int]) -> np.ndarray:
        """Return the change in :meth:`misfit` for a unit of distance in each channel."""
        return self.counts(chosen) / np.maximum(distances.sum(axis=-2), 1e-300)

    def known(self, index: int) -> np.ndarray:
        """Return which residuals of a segment exist, ``(rows, freedoms)``."""
        return self._known[index]

    def batch(self, steps: float, rng: np.random.Generator) -> list[int]:
        """Return randomly chosen segments that take about ``steps`` steps, or all of them."""
        order = rng.permutation(len(self.segments))
        count = int(np.searchsorted(np.cumsum(self.steps[order]), steps)) + 1
        return sorted(order[:count].tolist())

    def only(self, chosen: Sequence[int]) -> "Problem":
        """Return the problem of the ``chosen`` segments alone."""
        segments, starts = [self.segments[k] for k in chosen], [self.starts[k] for k in chosen]
        return dataclasses.replace(self, segments=segments, starts=starts)

    @functools.cached_property
    def _known(self) -> list[np.ndarray]:
        layout = self.system.observed
        columns = [
            layout.values[channel.name].start + axis
            for channel in layout.channels
            for axis in range(channel.freedoms)
        ]
        return [~np.isnan(segment.measured[:, columns]) for segment in self.segments]

    def _by_channel(self, array: np.ndarray) -> np.ndarray:
        layout = self.system.observed
        return array @ layout.spread(np.eye(len(layout.channels))).T

    def counts(self, chosen: Sequence[int]) -> np.ndarray:
        """Return each channel's weight: its count of numbers, scaled up to all the segments."""
        counts = self._by_channel(np.sum([self._known[k].sum(axis=0) for k in chosen], axis=0))
        # Near the optimum a softened distance grows half as fast as a Gaussian's log falls.
        return 2 * counts * len(self.segments) / len(chosen)
