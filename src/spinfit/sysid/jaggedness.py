"""Probes of how much a motion jumps about as its unknowns change, as it does under impacts.

Both return the size of the jumps over that of the trend: near 0 if smooth, near 1 in chaos.
"""

import numpy as np

from spinfit.sysid.linearize import differentiate
from spinfit.sysid.problem import Problem

LINES = 4
SMOOTH, CHAOTIC = 0.06, 0.15
_REACH = 0.02  # of the ranges, to either side
_STEPS = 3_000  # of the logs that a probe simulates


def along_lines(problem: Problem, unit: np.ndarray, rng: np.random.Generator) -> float:
    """Compare fourth with first differences on lines through ``unit``, ``(P,)`` or one a line."""
    stencil = np.array([1, -4, 6, -4, 1]) / np.sqrt(70)
    shape = (LINES, 1, problem.size)
    directions = rng.choice([-1, 1], shape) * rng.uniform(0.5, 1.0, shape)
    directions *= ~problem.system.space.binary
    centres = np.clip(unit, _REACH, 1 - _REACH)[..., None, :]
    points = centres + np.linspace(-_REACH, _REACH, 5)[:, None] * directions
    few = problem.only(problem.batch(_STEPS, rng))
    values, offsets = few.values(points.reshape(-1, problem.size)), few.at(unit).offsets
    jumps, trends = np.zeros(LINES), np.zeros(LINES)
    for _, seen in few.simulate(values, dict(enumerate(offsets))):
        seen = seen.reshape(LINES, 5, *seen.shape[1:])
        along = problem.system.observed.difference(seen[:, 2:3], seen) / problem.data.noise
        along = along.reshape(LINES, 5, -1)
        jumps += ((stencil @ along) ** 2).sum(axis=1)
        trends += ((along[:, -1] - along[:, 0]) ** 2).sum(axis=1) / 16
    return float(np.sqrt(np.median(np.nan_to_num(jumps / (trends + 1.0), nan=1.0))))


def in_derivatives(problem: Problem, unit: np.ndarray, rng: np.random.Generator) -> float:
    """Return the jitter in the worst derivative at ``unit``, by a parameter or by a start.

    One strong, smooth effect can hide that jitter on a line through all the parameters.
    """
    few = problem.only(problem.batch(_STEPS, rng))
    models, noise = differentiate(few, few.at(unit)), problem.data.noise
    jitter, energy = np.zeros((2, max(len(model.slopes) for model in models)))
    for model in models:
        own = model.slopes**2 @ np.tile(noise**-2, len(model.residual))
        jitter[: len(own)] += model.doubt * own
        energy[: len(own)] += own
    return float(np.sqrt(jitter / (energy + 1.0)).max())
