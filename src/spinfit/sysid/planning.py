"""Plan the most informative experiment, or score one that the user brings."""

from spinfit.sysid.log import Log
from spinfit.sysid.results import Design, Posterior, Progress
from spinfit.sysid.spec import Spec


def design(
    spec: Spec,
    *,
    prior: Posterior | None = None,
    objective: str = "a-optimal",
    effort: float = 1.0,
    seed: int = 0,
    progress: Progress | None = None,
) -> Design:
    """Return the controls, within the spec's ``experiment`` limits, that teach the most.

    ``prior`` is an earlier result's posterior, to plan a second experiment. ``objective`` is
    ``a-optimal``, ``d-optimal``, ``one-step`` or ``trace``. ``effort`` scales the budget of
    simulation steps.
    """
    raise NotImplementedError


def score_controls(
    spec: Spec,
    controls: Log,
    *,
    prior: Posterior | None = None,
    objective: str = "a-optimal",
    seed: int = 0,
) -> Design:
    """Predict what running ``controls`` would teach. The spec needs no ``experiment``."""
    raise NotImplementedError
