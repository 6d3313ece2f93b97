"""What any local refinement hands on to the posterior, the findings and the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spinfit.sysid.linearize import Linear
from spinfit.sysid.noise import NoiseModel
from spinfit.sysid.problem import Point, Problem

TANGLED = 3.5
"""A parameter whose variance would fall this many times, were the others known, is on a ridge."""


@dataclass(frozen=True)
class Fit:
    """The best ``point`` of a problem, and the shape of the loss around it in the unit cube."""

    problem: Problem
    point: Point
    noise: NoiseModel
    information: np.ndarray
    """``(P, P)``: the curvature that the logs give, with the starts marginalised out."""
    pulls: np.ndarray
    """``(segments, P)``: each segment's gradient at the point."""
    chaos: float
    """How much the loss jumps between nearby points, or zero where it is smooth."""
    without: Callable[[Sequence[np.ndarray]], Point]
    """Returns the point that the fit would have found without the rows marked in each segment."""
    tangents: Sequence[Linear] = ()
    """Each segment's derivatives, where the motion is smooth enough to have them."""

    def loss(self) -> float:
        """Return the problem's loss at the point."""
        offsets = dict(enumerate(self.point.offsets))
        return float(self.problem.loss(self.point.unit[None], offsets)[0])
