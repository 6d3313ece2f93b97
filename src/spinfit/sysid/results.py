"""What design and identification return. Values are in the model's own units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spinfit.sysid.log import Log

Progress = Callable[[str, float], None]
"""Called now and then with the name of the stage and the fraction of the whole job done."""


@dataclass(frozen=True)
class Posterior:
    """Equally likely parameter sets, ``samples`` ``(n, P)``, and each channel's sensor noise.

    Use it for domain randomization, or as the ``prior`` of a later design or fit.
    """

    names: tuple[str, ...]
    samples: np.ndarray
    noise: dict[str, float] | None = None


@dataclass(frozen=True)
class Finding:
    """Something that the user must know, as plain sentences, and the parameters concerned."""

    kind: Literal["no-effect", "not-separable", "weak", "on-bound", "mismatch", "data", "workspace"]
    message: str
    parameters: tuple[str, ...] = ()


@dataclass(frozen=True)
class Estimate:
    """One fitted parameter, with its 95% interval and the spec's range.

    ``nominal`` is the uncalibrated model's value, or mid-range where the model has none.
    """

    estimate: float
    low: float
    high: float
    identified: bool
    nominal: float
    range: tuple[float, float]
    log_scale: bool = False


@dataclass(frozen=True)
class ChannelError:
    """A channel's root mean square distance from the log on held-out data, in ``unit``."""

    unit: str
    before: float
    after: float


@dataclass(frozen=True)
class Curves:
    """One channel of one log: ``time`` is ``(T,)`` and the curves are ``(T, size)``.

    ``before`` and ``after`` are simulated with the nominal and the fitted parameters, restarting
    at the times in ``restarts``. Quaternions are xyzw with continuous signs, and angles are
    unwrapped to match. NaN marks a missing value, and ``held_out`` the held-out rows.
    """

    log: str
    channel: str
    unit: str
    time: np.ndarray
    measured: np.ndarray
    before: np.ndarray
    after: np.ndarray
    held_out: np.ndarray
    restarts: np.ndarray


@dataclass(frozen=True)
class Effort:
    """Simulator steps taken, the job's wall seconds, and those spent inside the simulator."""

    steps: int
    seconds: float
    simulator_seconds: float


@dataclass(frozen=True)
class Identification:
    """The result of :func:`spinfit.sysid.identify`. Parameters keep the spec's order."""

    parameters: dict[str, Estimate]
    findings: tuple[Finding, ...]
    posterior: Posterior
    correlation: np.ndarray
    """``(P, P)``, of the posterior."""
    noise: dict[str, float]
    """Each channel's sensor noise, stated or estimated: a standard deviation in its unit."""
    held_out: dict[str, ChannelError]
    curves: tuple[Curves, ...]
    segments: int
    """How many stretches the logs were cut into, each simulated from its own start."""
    effort: Effort

    @property
    def values(self) -> dict[str, float]:
        """Each parameter's best estimate."""
        return {name: parameter.estimate for name, parameter in self.parameters.items()}


@dataclass(frozen=True)
class Uncertainty:
    """One parameter's standard deviation before an experiment, and as predicted after it.

    ``predicted`` is the median over the prior, and ``worst`` the 90th percentile.
    """

    prior: float
    predicted: float
    worst: float


@dataclass(frozen=True)
class Design:
    """An experiment and what it is expected to teach."""

    controls: Log
    """The time and the value of every actuator, one row a control tick."""
    parameters: dict[str, Uncertainty]
    objective: str
    score: float
    """The objective's value; lower is better. For ``a-optimal`` it is the mean fraction of the
    prior's variance that is left."""
    findings: tuple[Finding, ...]
    noise: dict[str, float]
    """The sensor noise that the prediction assumes."""
    predicted: dict[str, np.ndarray]
    """Channel to ``(n, T, size)``: what the log may look like, for ``n`` draws from the prior."""
    history: tuple[float, ...]
    """The best score of each generation of the search; empty for the user's own controls."""
    effort: Effort
