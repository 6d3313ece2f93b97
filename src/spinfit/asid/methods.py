"""ASID and its baselines: how each comes to believe something about the real system.

Nothing here is given more of the stand-in than a robot to move.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from spinfit.asid.estimator import Estimator
from spinfit.asid.explorer import Explorer
from spinfit.sim.parameters import ParameterSpace
from spinfit.sysid import Log, Posterior, Spec, identify
from spinfit.sysid.prior import latin_hypercube

# One short log and a few parameters need a fraction of the effort that `identify` has by default.
FIT_EFFORT = 0.3
_PRIOR_SAMPLES = 1024


class Method(NamedTuple):
    """Which policy explores, if any, and what gives the belief that the skill is planned on."""

    explores: Literal["fisher", "random", "estimator"] | None
    infers: Literal["fit", "estimator", "prior", "truth"]
    summary: str


METHODS = {
    "asid": Method("fisher", "fit", "Fisher-information policy, then a fit"),
    "random-exploration": Method("random", "fit", "Random motion, then the same fit"),
    "learned-estimator": Method("fisher", "estimator", "ASID's policy, then a network"),
    "estimator-exploration": Method(
        "estimator", "estimator", "A policy rewarded by a network's error, then that network"
    ),
    "domain-randomization": Method(None, "prior", "One plan for the whole prior"),
    "oracle": Method(None, "truth", "Is told the parameters"),
}


@dataclass(frozen=True)
class Learned:
    """What training gave, by the name of the exploration: policies, and estimators for them."""

    explorers: dict[str, Explorer]
    estimators: dict[str, Estimator]


class Belief(NamedTuple):
    """Each parameter's estimate, samples of them all, and which are claimed as identified."""

    estimate: dict[str, float]
    posterior: Posterior
    identified: frozenset[str]


def from_fit(spec: Spec, log: Log, seed: int, threads: int | None = None) -> Belief:
    """Fit the model to one exploration episode, simulated in one piece."""
    fit = identify(
        spec, [log], effort=FIT_EFFORT, window=whole_episode(spec), seed=seed, threads=threads
    )
    identified = frozenset(name for name, own in fit.parameters.items() if own.identified)
    return Belief(fit.values, fit.posterior, identified)


def whole_episode(spec: Spec) -> float:
    """Return a ``window`` that keeps an exploration's log in one piece."""
    assert spec.experiment
    return spec.experiment.duration + 1


def from_estimator(estimator: Estimator, log: Log, seed: int) -> Belief:
    """Read the parameters off the log. Those narrowed to half their range count as identified."""
    values, posterior = estimator.posterior(log, np.random.default_rng(seed))
    low, high = np.quantile(estimator.space.to_unit(posterior.samples), [0.025, 0.975], axis=0)
    names = np.array(posterior.names)
    estimate = dict(zip(posterior.names, values.tolist(), strict=True))
    return Belief(estimate, posterior, frozenset(names[high - low < 0.5].tolist()))


def from_prior(space: ParameterSpace) -> Belief:
    """Believe no more than the ranges."""
    samples = space.from_unit(latin_hypercube(_PRIOR_SAMPLES, len(space), np.random.default_rng(0)))
    middle = space.from_unit(np.full(len(space), 0.5)).tolist()
    estimate = dict(zip(space.names, middle, strict=True))
    return Belief(estimate, Posterior(space.names, samples), frozenset())


def from_truth(truth: dict[str, float]) -> Belief:
    """Believe what the oracle is told."""
    return Belief(truth, Posterior(tuple(truth), np.array([[*truth.values()]])), frozenset(truth))
