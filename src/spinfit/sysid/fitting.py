"""The whole search: choose the windows, search globally, refine, and lengthen the windows."""

import dataclasses
from collections.abc import Callable

import numpy as np

from spinfit.errors import SpinfitError
from spinfit.sysid import jaggedness
from spinfit.sysid.fit import Fit
from spinfit.sysid.global_fit import search_globally
from spinfit.sysid.prior import UNIFORM_PRECISION, Prior
from spinfit.sysid.problem import Point, Problem
from spinfit.sysid.recording import Data
from spinfit.sysid.refine import onto_ridge, refine_jagged, refine_smooth
from spinfit.sysid.results import Progress
from spinfit.sysid.segments import WHOLE, Segment, cut, merge
from spinfit.sysid.starts import StartFinder
from spinfit.sysid.surface import refine_surface, surface_terms
from spinfit.sysid.system import System

# The budget is counted in runs, each one simulation of all the logs, and in simulator steps.
_RUNS, _FEWEST_RUNS, _MOST_STEPS = 2_000, 150, 54_000_000
_GLOBAL_SHARE = 0.3
_SMOOTH_SEARCH = 1_500_000  # steps: on a smooth loss, refinement does the rest far more cheaply
_TRIAL_RUNS = 240
_SURFACE_RUNS = 14  # for each coefficient of the surface
_RETRY_SHARE = 0.4
_ASTRAY, _DOMINANT_ERROR = 5.0, 10.0  # in the noise model's inflation
_MANY = 16  # segments, for their mean distance to be smooth and their disagreement measurable
_SHORT_LOG_STEPS = 2_500
_LENGTHENINGS, _LENGTHENING = 2, 4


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
        fit = self._attempt(fixed)
        astray = fit.noise.inflation > _ASTRAY
        if astray and self._system.steps < _RETRY_SHARE * self._budget:
            # Either the model is wrong or the search was unlucky. A second one tells which.
            again = self._attempt(fixed)
            return again if again.noise.inflation < fit.noise.inflation / 1.5 else fit
        return fit

    def _attempt(self, fixed: dict[int, float]) -> Fit:
        problem = self._problem(self._segments, self._guess, fixed)
        budget = _GLOBAL_SHARE * self._budget
        if budget > _SMOOTH_SEARCH and self._is_smooth(problem):
            budget = _SMOOTH_SEARCH
        unit = search_globally(problem, self._search, budget, self._rng, self._tick("searching"))
        binary = np.flatnonzero(self._system.space.binary).tolist()
        fixed = {index: float(unit[index] >= 0.5) for index in binary} | fixed
        unit[list(fixed)] = list(fixed.values())
        # What the first rows hide was simulated with a guess; now there is a better one.
        problem = self._problem(self._segments, problem.values(unit), fixed)
        fit = self._refine(problem, problem.at(unit))
        return fit if self._window else self._lengthen(fit)

    def _problem(
        self, segments: list[Segment], values: np.ndarray, fixed: dict[int, float]
    ) -> Problem:
        starts = StartFinder(self._system, self._data, values).find(segments)
        return Problem(self._system, self._prior, self._data, segments, starts, fixed)

    def _is_smooth(self, problem: Problem) -> bool:
        anywhere = self._prior.sample(jaggedness.LINES, self._rng)
        return jaggedness.along_lines(problem, anywhere, self._rng) < jaggedness.SMOOTH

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
        segments = cut(recordings, window, WHOLE, system.longest_delay)
        # Restarts tame smooth chaos in a short log too. They only disturb a contact event.
        short = cut(recordings, window, 1.5 * window, system.longest_delay)
        if len(short) > len(segments) and self._is_smooth(self._problem(short, self._guess, {})):
            return short
        return segments

    def _refine(self, problem: Problem, point: Point) -> Fit:
        """Pick the local method that suits the loss around ``point``, and run it."""
        tick, rng = self._tick("refining"), self._rng
        budget = max((1 - _GLOBAL_SHARE) * self._budget, self._budget - self._system.steps)
        jumps, smooth = jaggedness.along_lines(problem, point.unit, rng), jaggedness.SMOOTH
        if jumps < smooth and jaggedness.in_derivatives(problem, point.unit, rng) < smooth:
            return refine_smooth(problem, point, tick)
        run, terms = problem.steps.sum(), surface_terms(problem.size)
        if (
            jumps > jaggedness.CHAOTIC
            and len(problem.segments) >= _MANY
            and budget > 3 * terms * run
        ):
            few = problem.only(problem.batch(4 * problem.steps.mean(), rng))
            trial = refine_jagged(few, few.at(point.unit), _TRIAL_RUNS * few.steps.sum(), rng, tick)
            if trial.noise.inflation > _DOMINANT_ERROR:
                budget = min(budget, _SURFACE_RUNS * terms * run)
                return refine_surface(problem, point.unit, budget, rng, tick)
        fit = refine_jagged(problem, point, budget, rng, tick)
        return onto_ridge(fit, min(_TRIAL_RUNS * run, budget / 2), rng, tick)

    def _lengthen(self, fit: Fit) -> Fit:
        """Longer windows hold more information, for as long as the model can follow them."""
        best, tick = fit, self._tick("refining")
        # Outliers can spoil a short window and not a long one, so a short log always gets a try.
        cheap = fit.problem.steps.sum() < _SHORT_LOG_STEPS
        for _ in range(_LENGTHENINGS):
            old, recordings = fit.problem, self._data.recordings
            segments, heads = merge(
                recordings, old.segments, _LENGTHENING, old.system.longest_delay
            )
            if not (cheap or fit.noise.explained) or len(segments) == len(old.segments):
                break
            starts = [old.starts[index] for index in heads]
            problem = dataclasses.replace(old, segments=segments, starts=starts)
            point = Point(fit.point.unit, [fit.point.offsets[index] for index in heads])
            # The estimate is already close, where even chaos is smooth if short windows were.
            fit = (
                refine_smooth(problem, point, tick)
                if fit.tangents
                else self._refine(problem, point)
            )
            if fit.noise.explained and _volume(fit) < _volume(best):
                best = fit
        return best

    def _tick(self, stage: str) -> Callable[[], None]:
        def tick() -> None:
            if self._progress:
                self._progress(stage, min(0.95, self._system.steps / self._budget))

        return tick


def _volume(fit: Fit) -> float:
    return -float(
        np.linalg.slogdet(fit.information + UNIFORM_PRECISION * np.eye(len(fit.information)))[1]
    )
