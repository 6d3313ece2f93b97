"""How much an experiment teaches: Fisher information by batched finite differences.

It is a function of simulated trajectories alone, so open-loop design and closed-loop
exploration share it::

    objective = Objective(system, Prior(system.space))
    probes = objective.draw(count, rng)
    observations = ...  # (count, members, T, D): all members of a scenario get the same controls
    scores = objective.score(objective.gather(probes, observations))  # (count,), lower is better
"""

from dataclasses import dataclass

import numpy as np

from spinfit.errors import SpinfitError, check_name
from spinfit.sysid.prior import Prior, latin_hypercube
from spinfit.sysid.scales import start_spread, state_scale, typical
from spinfit.sysid.system import System

OBJECTIVES = ("a-optimal", "d-optimal", "one-step", "trace")
"""``one-step`` (the ASID paper's) and ``trace`` (its code's) differentiate one tick at a time."""

STEP = 0.12
"""The finite difference, as a fraction of the prior's width. It must stride over the jitter of
contact, which a short step mistakes for a slope."""
FINE_STEP = 0.01
"""The finite difference where the motion is smooth."""
_START_STEP = 0.05  # of the start's spread: about as well as a log's first rows place it
_CHAOS_DISCOUNT = 1 / 80  # makes predictions match the intervals of fits to pushed objects
_VISIBLE = 0.1
_UNKNOWN_NOISE = 0.1  # of a channel's typical scale: 1 mm, 0.01 rad


@dataclass(frozen=True)
class Probes:
    """``B`` scenarios drawn from the prior, each as ``M = 1 + 2 d`` simulations.

    Member 0 is the scenario itself. Members ``1 + i`` and ``1 + d + i`` lie ``steps[:, i]``
    above and below it along unknown ``i``: the parameters, and then the uncertain coordinates of
    the start. ``values`` is ``(B, M, P)``, ``starts`` ``(B, M, S)`` and ``steps`` ``(B, d)``.
    """

    values: np.ndarray
    starts: np.ndarray
    steps: np.ndarray


@dataclass(frozen=True)
class Evidence:
    """Sums over observed rows, so the evidence of consecutive ticks adds up with ``+``.

    With J the slopes and S the second differences, in units of the noise, ``fisher`` is J J^T
    ``(..., d, d)`` and ``curvature`` is S [J S]^T ``(..., d, 2 d)``. ``violation`` is how far the
    scenario strayed from the workspace, in centimetres or tenths of a radian; it is infinite
    where a simulation blew up.
    """

    fisher: np.ndarray
    curvature: np.ndarray
    violation: np.ndarray

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.fisher + other.fisher,
            self.curvature + other.curvature,
            np.maximum(self.violation, other.violation),
        )


class Objective:
    """The score of an experiment on a system, given what is known already."""

    def __init__(self, system: System, prior: Prior, name: str = "a-optimal") -> None:
        check_name("objective", name, OBJECTIVES)
        self.system, self.prior, self.name = system, prior, name
        self.one_step = name in ("one-step", "trace")
        """If true, each member must restart from member 0's state at every tick."""
        self.noise = {
            channel.name: (prior.noise | system.spec.noise).get(channel.name)
            or _UNKNOWN_NOISE * typical(channel)
            for channel in system.observed.channels
        }
        self.start_spread = start_spread(system)
        """``(state freedoms,)``: how far each coordinate of the start may be off, either way."""
        self._loose = np.flatnonzero(self.start_spread * (not self.one_step))
        self._sigma = system.observed.spread(list(self.noise.values()))
        self._low, self._high, self._length = _workspace(system)
        size = len(system.space)
        self.members = 1 + 2 * (size + len(self._loose))
        # The start is measured in spreads, and a uniform draw from [-1, 1] has precision 3.
        self._precision = 3.0 * np.eye(size + len(self._loose))
        self._precision[:size, :size] = np.linalg.inv(prior.covariance)

    def draw(self, count: int, rng: np.random.Generator, step: float = STEP) -> Probes:
        """Return ``count`` scenarios, with parameters and starts drawn from the prior."""
        space, simulator = self.system.space, self.system.simulator
        size, unknowns = len(space), len(self._precision)
        width = np.sqrt(12 * np.diag(self.prior.covariance))
        steps = np.full((count, unknowns), _START_STEP * step / STEP)
        # An object may start anywhere on the table, and the sensors still place it closely.
        closeness = state_scale(self.system)[self._loose] / self.start_spread[self._loose]
        steps[:, size:] *= np.minimum(closeness, 1.0)
        steps[:, :size] = np.where(space.binary, 0.5, step * np.clip(width, 0.1, 1.0))
        signs = np.concatenate([np.zeros((1, unknowns)), np.eye(unknowns), -np.eye(unknowns)])
        moves = signs * steps[:, None]

        drawn = self.prior.sample(count, rng)
        centre = np.where(space.binary, drawn, np.clip(drawn, steps[:, :size], 1 - steps[:, :size]))
        flipped = space.binary & (signs[:, :size] != 0)
        unit = np.where(flipped, signs[:, :size] > 0, centre[:, None] + moves[..., :size])
        offsets = 2 * latin_hypercube(count, simulator.state.freedoms, rng) - 1
        offsets = np.repeat(offsets[:, None], self.members, axis=1)
        offsets[..., self._loose] += moves[..., size:]
        starts = simulator.state.displace(simulator.start, offsets * self.start_spread)
        return Probes(space.from_unit(unit), starts, steps)

    def gather(self, probes: Probes, observations: np.ndarray) -> Evidence:
        """Return the evidence in the probes' trajectories, ``(..., B, M, T, D)``."""
        layout, unknowns = self.system.observed, len(self._precision)
        centre = observations[..., :1, :, :]
        change = layout.difference(centre, observations[..., 1:, :, :]) / self._sigma
        change = change.reshape(*change.shape[:-2], -1)
        failed = np.isnan(change).any(axis=(-1, -2))
        change[failed] = 0.0
        above, below = change[..., :unknowns, :], change[..., unknowns:, :]
        slopes = (above - below) / (2 * probes.steps[..., None])
        smooth = np.append(~self.system.space.binary, np.ones(len(self._loose), bool))
        second = (above + below) * smooth[:, None]
        curvature = second @ np.concatenate([slopes, second], axis=-2).swapaxes(-1, -2)
        violation = np.where(failed, np.inf, self.outside(centre[..., 0, :, :]))
        fisher = slopes @ slopes.swapaxes(-1, -2)
        return Evidence(fisher, curvature, violation)

    def outside(self, rows: np.ndarray) -> np.ndarray:
        """Return how far trajectories ``(..., T, D)`` stray from the workspace, ``(...)``."""
        beyond = np.maximum(self._low - rows, rows - self._high) / self._length
        return beyond.max(axis=(-1, -2), initial=0.0)

    def covariance(self, evidence: Evidence) -> np.ndarray:
        """Return the parameters' predicted covariance in the unit cube, ``(..., P, P)``.

        The start is marginalised out. Chaotic contact has huge derivatives that no fit can use,
        so second differences count as draws of one more noise, correlated along the trajectory.
        That discounts a slope as far as it looks like the response's own non-linearity.
        What one second difference has that the others lack is chaos, and discounts all slopes.
        """
        fisher, size, unknowns = evidence.fisher, len(self.system.space), len(self._precision)
        if not self.one_step:
            overlap, scatter = np.split(evidence.curvature, 2, axis=-1)
            inverse = np.linalg.inv(scatter + unknowns * np.eye(unknowns))
            fisher = fisher - overlap.swapaxes(-1, -2) @ inverse @ overlap
            unique = 1 / np.einsum("...ii->...i", inverse) - unknowns
            # Unknowns that change nothing say nothing about chaos.
            idle = unique < 1e-4 * np.maximum(unique.max(axis=-1, keepdims=True), 0.0)
            middle = np.minimum((unknowns + idle.sum(axis=-1, keepdims=True)) // 2, unknowns - 1)
            chaos = np.take_along_axis(np.sort(unique, axis=-1), middle, axis=-1)
            fisher = fisher / (1 + _CHAOS_DISCOUNT * chaos[..., None])
        return np.linalg.inv(fisher + self._precision)[..., :size, :size]

    def bend(self, probes: Probes, evidence: Evidence) -> np.ndarray:
        """Return each scenario's second differences over its first, NaN where nothing changes."""
        continuous = np.flatnonzero(~self.system.space.binary)
        first = np.einsum("...ii->...i", evidence.fisher) * probes.steps**2
        second = np.einsum("...ii->...i", np.split(evidence.curvature, 2, axis=-1)[1])
        first, second = (own[..., continuous].sum(axis=-1) for own in (first, second))
        return np.sqrt(second / np.where(first > _VISIBLE, first, np.nan))

    def score(self, evidence: Evidence) -> np.ndarray:
        """Return each scenario's score, ``(...)``: 1 if it teaches nothing, falling toward 0.

        Leaving the workspace adds at least 1, so no information makes up for it.
        """
        prior = self.prior.covariance
        size = len(prior)
        if self.name == "trace":
            gain = np.einsum("...ii,i->...", evidence.fisher, np.diag(prior))
            score = 1 / (1 + gain / size)
        elif self.name == "d-optimal":
            shrinkage = (
                np.linalg.slogdet(self.covariance(evidence))[1] - np.linalg.slogdet(prior)[1]
            )
            score = np.exp(shrinkage / size)
        else:
            score = np.einsum("...ii,i->...", self.covariance(evidence), 1 / np.diag(prior)) / size
        return score + (evidence.violation > 0) + np.log1p(np.minimum(evidence.violation, 1e6))

    def mean_score(self, evidence: Evidence) -> np.ndarray:
        """Average :meth:`score` over the last axis, the scenarios: tr(I) and log det I
        average as themselves, and not as the fractions that they are reported in."""
        scores = self.score(evidence)
        if self.name == "d-optimal":
            mean = np.exp(np.log(scores).mean(axis=-1))
        elif self.name == "trace":
            mean = 1 / (1 / scores).mean(axis=-1)
        else:
            mean = scores.mean(axis=-1)
        return np.where((evidence.violation > 0).any(axis=-1), scores.mean(axis=-1), mean)


def _workspace(system: System) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the lowest and highest allowed value of each observed number, and its scale."""
    layout = system.simulator.observed
    low, high = np.full(layout.size, -np.inf), np.full(layout.size, np.inf)
    length = np.ones(layout.size)
    boxes = system.spec.experiment.workspace if system.spec.experiment else {}
    for channel in layout.channels:
        if (box := boxes.get(channel.name)) is None:
            continue
        if channel.kind == "quat":
            raise SpinfitError(f"the workspace cannot bound the quaternion {channel.name}")
        if {np.size(box.low), np.size(box.high)} - {1, channel.size}:
            raise SpinfitError(f"the workspace of {channel.name} needs 1 or {channel.size} numbers")
        columns = layout.values[channel.name]
        low[columns], high[columns], length[columns] = box.low, box.high, typical(channel)
        if (low[columns] >= high[columns]).any():
            raise SpinfitError(f"the workspace of {channel.name} must have low below high")
    return low, high, length
