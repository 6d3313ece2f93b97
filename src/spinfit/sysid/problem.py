"""The fit as a function: parameters and start offsets in, residuals and a loss out."""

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

    @property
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
        """Return the negative log posterior of points ``(n, P)``, infinite where one blew up.

        Each channel's error is taken as Laplace with a scale of its own, which is profiled out.
        That leaves the logarithm of the mean distance: it needs no noise level, weighs channels
        in any units fairly, and lets no single row count for much.
        """
        layout = self.system.observed
        firsts = [own.start for own in layout.tangents.values()]
        softness = np.add.reduceat(self.data.noise**2, firsts)
        sums, rows = np.zeros((len(unit), len(firsts))), np.zeros(len(firsts))
        numbers, failures = np.zeros(len(firsts)), np.zeros(len(unit))
        for index, residuals, failed in self.residuals(unit, offsets):
            known = self.known(index)
            squares = np.add.reduceat(np.nan_to_num(residuals**2), firsts, axis=-1)
            counts = np.add.reduceat(known, firsts, axis=-1, dtype=int)
            sums += (np.sqrt(squares + softness) * (counts > 0)).sum(axis=1)
            rows += (counts > 0).sum(axis=0)
            numbers += counts.sum(axis=0)
            failures += failed
        used = rows > 0
        misfit = np.log(sums[:, used] / rows[used]) @ (_GAUSSIAN * numbers[used])
        misfit *= len(self.segments) / len(offsets)
        return np.where(failures, np.inf, misfit + self.prior.penalty(unit))

    def known(self, index: int) -> np.ndarray:
        """Return which residuals of a segment exist, ``(rows, freedoms)``."""
        layout, known = self.system.observed, ~np.isnan(self.segments[index].measured)
        columns = [
            layout.values[own.name].start + axis
            for own in layout.channels
            for axis in range(own.freedoms)
        ]
        return known[:, columns]

    def batch(self, steps: float, rng: np.random.Generator) -> list[int]:
        """Return randomly chosen segments that take about ``steps`` steps, or all of them."""
        order = rng.permutation(len(self.segments))
        count = int(np.searchsorted(np.cumsum(self.steps[order]), steps)) + 1
        return sorted(order[:count].tolist())


# Near the optimum the softened distance grows half as fast as a Gaussian's log density falls.
_GAUSSIAN = 2.0
