"""Fit a spec's parameters to logs."""

from collections.abc import Sequence

from spinfit.sysid.log import Log
from spinfit.sysid.results import Identification, Posterior, Progress
from spinfit.sysid.spec import Spec


def identify(
    spec: Spec,
    logs: Sequence[Log],
    *,
    prior: Posterior | None = None,
    search: str = "cma-es",
    effort: float = 1.0,
    window: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Identification:
    """Return estimates, 95% intervals and posterior samples of the spec's parameters.

    ``prior`` is an earlier result's posterior, from other logs. ``search`` is the global search:
    ``cma-es``, ``cem`` or ``reps``. ``effort`` scales the budget of simulation steps. ``window``
    is the longest stretch in seconds that is simulated without a restart; by default it is
    chosen from the data.
    """
    raise NotImplementedError
