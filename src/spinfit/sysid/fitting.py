"""The whole search: choose the windows, search globally, refine, and lengthen the windows."""

import copy
import dataclasses
from collections.abc import Callable

import numpy as np

from spinfit.errors import SpinfitError
from spinfit.sysid.fit import Fit
from spinfit.sysid.global_fit import search_globally
from spinfit.sysid.linearize import jaggedness
from spinfit.sysid.prior import UNIFORM_PRECISION, Prior
from spinfit.sysid.problem import Point, Problem
from spinfit.sysid.recording import Data
from spinfit.sysid.refine import refine_jagged, refine_smooth
from spinfit.sysid.results import Progress
from spinfit.sysid.segments import WHOLE, Segment, cut, merge
from spinfit.sysid.starts import StartFinder
from spinfit.sysid.surface import refine_surface, surface_terms
from spinfit.sysid.system import System

_RUNS = 2_000
_MOST_STEPS, _FEWEST_RUNS = 45_000_000, 150
_GLOBAL_SHARE = 0.3
_LENGTHENINGS = 2
_SMOOTH, _CHAOTIC = 0.06, 0.15  # in jaggedness
_MANY = 16  # segments, for their mean distance to be smooth and their disagreement measurable
_TRIAL_RUNS, _DOMINANT_ERROR = 240, 10.0
_RIDGE_LENGTH, _RIDGE_HOLD = 0.12, 0.015  # of the ranges
_SURFACE_RUNS = 12  # for each coefficient of the surface


class Fitter:
    """Fits one set of logs within a budget of simulator steps."""

    def __init__(
        self,
        system: System,
        prior: Prior,
        data: Data,
        *,
        search: str,
        effort: float,
        window: float | None,
        rng: np.random.Generator,
        progress: Progress | None,
    ) -> None:
        self._system, self._prior, self._data = system, prior, data
        self._search, self._window, self._rng, self._progress = search, window, rng, progress
        self._guess = system.space.from_unit(system.space.to_unit(system.nominal))
        self._segments = self._cut()
        steps = sum(system.step_count(own.schedule) for own in self._segments)
        self._budget = effort * max(min(_RUNS * steps, _MOST_STEPS), _FEWEST_RUNS * steps)

    def fit(self, fixed: dict[int, float]) -> Fit:
        """Return the best fit with the ``fixed`` parameters held at those places."""
        problem = self._problem(self._guess, fixed)
        unit = search_globally(
            problem, self._search, _GLOBAL_SHARE * self._budget, self._rng, self._tick("searching")
        )
        binary = np.flatnonzero(self._system.space.binary).tolist()
        fixed = {index: float(unit[index] >= 0.5) for index in binary} | fixed
        unit[list(fixed)] = list(fixed.values())
        # What the first rows hide was simulated with a guess; now there is a better one.
        problem = self._problem(problem.values(unit), fixed)
        fit = self._refine(problem, problem.at(unit))
        return fit if self._window else self._lengthen(fit)

    def _problem(self, values: np.ndarray, fixed: dict[int, float]) -> Problem:
        starts = StartFinder(self._system, self._data, values).find(self._segments)
        return Problem(self._system, self._prior, self._data, self._segments, starts, fixed)

    def _cut(self) -> list[Segment]:
        """The less a row shows of the state, the longer a window needs to be to reveal it."""
        system, recordings = self._system, self._data.recordings
        window = self._window or WHOLE
        segments = cut(recordings, window, self._window or WHOLE, system.longest_delay)
        if not segments:
            raise SpinfitError("the logs have no two rows in a row without a gap between them")
        if self._window:
            return segments
        finder = StartFinder(system, self._data, self._guess)
        shown = finder.shown(segments[0], system.simulator.start).mean()
        window = 0.25 if shown == 1 else 0.5 if shown >= 0.5 else WHOLE
        return cut(recordings, window, WHOLE, system.longest_delay)

    def _refine(self, problem: Problem, point: Point) -> Fit:
        """Pick the local method that suits the loss around ``point``, and run it."""
        tick, rng = self._tick("refining"), self._rng
        budget = max((1 - _GLOBAL_SHARE) * self._budget, self._budget - self._system.steps)
        jumps = jaggedness(problem, point.unit, rng)
        if jumps < _SMOOTH:
            return refine_smooth(problem, point, tick)
        runs = budget / problem.steps.sum()
        if (
            jumps > _CHAOTIC
            and len(problem.segments) >= _MANY
            and runs > 3 * surface_terms(problem.size)
        ):
            few = problem.only(problem.batch(4 * problem.steps.mean(), rng))
            trial = refine_jagged(few, few.at(point.unit), _TRIAL_RUNS * few.steps.sum(), rng, tick)
            if trial.noise.inflation > _DOMINANT_ERROR:
                budget = min(
                    budget, _SURFACE_RUNS * surface_terms(problem.size) * problem.steps.sum()
                )
                return refine_surface(problem, point.unit, budget, rng, tick)
        return self._onto_ridge(refine_jagged(problem, point, budget, rng, tick))

    def _onto_ridge(self, fit: Fit) -> Fit:
        """An ensemble as long as a curved ridge centres beside it. Hold the estimate's place
        along the ridge, and fit across it again."""
        problem, unit = fit.problem, fit.point.unit
        precision = (
            fit.information + problem.prior.precision + UNIFORM_PRECISION * np.eye(len(unit))
        )
        values, axes = np.linalg.eigh(precision)
        along = axes[:, values < 1 / _RIDGE_LENGTH**2]
        if not along.size or (np.diag(precision) * np.diag(np.linalg.inv(precision))).max() < 3.5:
            return fit
        held = copy.copy(problem.prior)
        held.mean, held.precision = unit, held.precision + along @ along.T / _RIDGE_HOLD**2
        budget = _TRIAL_RUNS * problem.steps.sum()
        across = refine_jagged(
            dataclasses.replace(problem, prior=held),
            fit.point,
            min(budget, _GLOBAL_SHARE * self._budget),
            self._rng,
            self._tick("refining"),
        )
        return dataclasses.replace(fit, point=across.point)

    def _lengthen(self, fit: Fit) -> Fit:
        """Longer windows hold more information, for as long as the model can follow them."""
        for _ in range(_LENGTHENINGS):
            old = fit.problem
            segments, heads = merge(
                self._data.recordings, old.segments, 4, old.system.longest_delay
            )
            if not fit.noise.explained or len(segments) == len(old.segments):
                break
            problem = dataclasses.replace(
                old, segments=segments, starts=[old.starts[k] for k in heads]
            )
            point = Point(fit.point.unit, [fit.point.offsets[k] for k in heads])
            longer = self._refine(problem, point)
            if not longer.noise.explained or _volume(longer) > _volume(fit):
                break
            fit = longer
        return fit

    def _tick(self, stage: str) -> Callable[[], None]:
        def tick() -> None:
            if self._progress:
                self._progress(stage, min(0.95, self._system.steps / self._budget))

        return tick


def _volume(fit: Fit) -> float:
    return -float(
        np.linalg.slogdet(fit.information + UNIFORM_PRECISION * np.eye(len(fit.information)))[1]
    )
