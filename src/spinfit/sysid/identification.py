"""Fit a spec's parameters to logs."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from spinfit.errors import SpinfitError, check_name
from spinfit.sysid.findings import judge
from spinfit.sysid.fit import Fit
from spinfit.sysid.fitting import Fitter
from spinfit.sysid.log import Log
from spinfit.sysid.posterior import Spread, along_products, spread_of
from spinfit.sysid.prior import Prior
from spinfit.sysid.recording import Data, prepare
from spinfit.sysid.replay import closest_starts, strays
from spinfit.sysid.results import Estimate, Finding, Identification, Posterior, Progress
from spinfit.sysid.search import SEARCHES
from spinfit.sysid.spec import Spec
from spinfit.sysid.system import System
from spinfit.sysid.validation import curves, held_out_errors, held_out_rows

_PLAUSIBLE = 0.025
_CHEAP = 20_000_000  # simulator steps: a fit that is worth making twice


@contextlib.contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The matrices are small, and idle BLAS threads spin on the cores that the simulator needs."""
    with threadpool_limits(1, "blas"):
        yield


@_one_blas_thread()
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
    threads: int | None = None,
) -> Identification:
    """Return estimates, 95% intervals and posterior samples of the spec's parameters.

    ``prior`` is an earlier result's posterior, from other logs. ``search`` is the global search:
    ``cma-es``, ``cem`` or ``reps``. ``effort`` scales the budget of simulation steps. ``window``
    is the longest stretch in seconds that is simulated without a restart; by default it is
    chosen from the data. ``threads`` is by default one for each core.
    """
    check_name("search", search, SEARCHES)
    for name, value in (("effort", effort), ("window", window)):
        if value is not None and not 0 < value < np.inf:
            raise SpinfitError(f"{name} must be above zero, not {value}")
    # The workspace may name channels that are not logged, and a fit has no use for them.
    spec = spec.model_copy(update={"experiment": None})
    system, rng = System(spec, threads=threads), np.random.default_rng(seed)
    space, data = system.space, prepare(system, logs)
    belief = Prior(space, prior)
    fitter_of = functools.partial(
        Fitter,
        system,
        belief,
        search=search,
        effort=effort,
        window=window,
        rng=rng,
        progress=progress,
    )
    fitter = fitter_of(data)
    fits = [fitter.fit({})]
    if rested := _from_rest(fits[0]):
        other = fitter_of(rested)
        if (fit := other.fit({})).loss() < fits[0].loss():
            fitter, fits = other, [fit]
    chosen = dict(fits[0].problem.fixed)
    fits += [fitter.fit(chosen | {index: 1 - place}) for index, place in chosen.items()]
    if progress:
        progress("checking", 0.95)
    fit, spread = _weigh_alternatives(fits, rng)
    identified, findings = judge(fit, spread)
    for index in np.flatnonzero(space.binary & (spread.low != spread.high)):
        identified[index], name = False, space.names[index]
        message = f"{name} is not identified: the logs fit either choice."
        findings.append(Finding("weak", message, (name,)))

    tangled = [name for own in findings if own.kind == "not-separable" for name in own.parameters]
    spread = along_products(fit, spread, np.array([name in tangled for name in space.names]), rng)
    unmoved = spread.inert & ~space.binary
    values = fit.problem.values(np.where(unmoved, space.to_unit(system.nominal), fit.point.unit))
    low = space.from_unit(np.where(unmoved, 0.0, spread.low))
    high = space.from_unit(np.where(unmoved, 1.0, spread.high))
    parameters = {
        own.name: Estimate(
            estimate=float(values[index]),
            low=float(low[index]),
            high=float(high[index]),
            identified=bool(identified[index]),
            nominal=float(system.nominal[index]),
            range=(own.low, own.high),
            log_scale=own.log,
        )
        for index, own in enumerate(space.parameters)
    }
    noise = {
        name: float(np.sqrt(np.mean(fit.noise.sensor[own] ** 2)))
        for name, own in system.observed.tangents.items()
    }
    held = held_out_rows(fit.problem)
    shown = closest_starts(fit, fit.point, [np.zeros_like(own) for own in held], rng)
    findings += strays(fit, shown)
    return Identification(
        parameters=parameters,
        findings=tuple(findings),
        posterior=Posterior(space.names, space.from_unit(spread.samples), noise),
        correlation=_correlation(spread.samples),
        noise=noise,
        held_out=held_out_errors(fit, held, rng),
        curves=curves(fit.problem, shown, held),
        segments=len(fit.problem.segments),
        effort=system.effort(),
    )


def _from_rest(fit: Fit) -> Data | None:
    """Return the data as if the controls had rested until each log began, if that may fit better.

    Under a delay a log opens with commands that it does not show. They are like its first if it
    was cut from a longer motion, and at rest if the motion began with it.
    """
    system, data = fit.problem.system, fit.problem.data
    rest = system.simulator.rest_controls
    jumps = any((own.controls[0] != rest).any() for own in data.recordings)
    clean = fit.noise.explained and not fit.noise.outliers
    if clean or not (system.longest_delay and jumps) or system.steps > _CHEAP:
        return None
    recordings = [dataclasses.replace(own, earlier=rest) for own in data.recordings]
    return dataclasses.replace(data, recordings=recordings)


def _weigh_alternatives(fits: Sequence[Fit], rng: np.random.Generator) -> tuple[Fit, Spread]:
    """Return the best of fits that differ in a yes-or-no parameter, and their mixed posterior."""
    if len(fits) == 1:
        return fits[0], spread_of(fits[0], rng)
    losses = np.array([fit.loss() for fit in fits])
    best = fits[int(np.argmin(losses))]
    # Differences that the model's error or its chaos could have made are no evidence.
    shares = softmax(-losses / (best.noise.inflation**2 + best.chaos))
    plausible = [index for index in np.argsort(losses) if shares[index] > _PLAUSIBLE]
    spreads = [spread_of(fits[index], rng) for index in plausible]
    count = min(len(own.samples) for own in spreads)
    parts = [
        own.samples[: round(count * shares[k])] for own, k in zip(spreads, plausible, strict=True)
    ]
    return best, dataclasses.replace(
        spreads[0],
        samples=rng.permutation(np.concatenate(parts)),
        low=np.min([own.low for own in spreads], axis=0),
        high=np.max([own.high for own in spreads], axis=0),
    )


def _correlation(samples: np.ndarray) -> np.ndarray:
    centred = samples - samples.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    correlation = centred.T @ centred
    np.fill_diagonal(correlation, 1.0)
    return correlation
