"""The global stage of a fit: cover the ranges, then search around the best that was found."""

from collections.abc import Callable

import numpy as np

from spinfit.errors import SpinfitError
from spinfit.sysid.problem import Problem
from spinfit.sysid.search import make_search

_BATCH_STEPS = 8_000  # a candidate is judged on this much of the logs, however long they are
_RUNS_A_PARAMETER = 60


def search_globally(
    problem: Problem, method: str, budget: float, rng: np.random.Generator, tick: Callable[[], None]
) -> np.ndarray:
    """Return the best parameters found, in the unit cube, in about ``budget`` steps."""
    space, size = problem.system.space, problem.size
    rest = problem.at(np.zeros(size)).offsets

    def losses(unit: np.ndarray, steps: float = _BATCH_STEPS) -> np.ndarray:
        tick()
        return problem.loss(unit, {index: rest[index] for index in problem.batch(steps, rng)})

    cost = min(problem.steps.sum(), _BATCH_STEPS + problem.steps.max())
    runs = int(np.clip(budget / cost, 48, _RUNS_A_PARAMETER * (size + 1)))
    first = np.vstack([space.to_unit(problem.system.nominal), problem.prior.sample(runs // 3, rng)])
    found = losses(first)
    if np.isinf(found).all():
        raise SpinfitError(
            "the simulation blows up for every parameter set tried. Check the units of the log "
            "and its controls, the ranges, and the model's time step."
        )
    finalists = list(first[np.argsort(found, kind="stable")[:2]])
    population = 8 + 2 * int(np.ceil(2 * np.log(size)))
    search = make_search(method, finalists[0], 0.15, population, rng)
    for _ in range(2 * runs // 3 // population):
        points = search.ask()
        found = losses(points)
        search.tell(points, found)
        finalists.append(points[np.argmin(found)])
    candidates = np.array([*finalists[:2], *finalists[2:][-7:], search.mean])
    return candidates[np.argmin(losses(candidates, 3 * _BATCH_STEPS))]
