"""Simulated robots with known parameters, and the errors and coverage of fits to their logs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spinfit.sysid import Log, Spec
from spinfit.sysid.scales import start_spread
from spinfit.sysid.schedule import Schedule, control_table
from spinfit.sysid.system import System


@dataclass(frozen=True)
class Outcome:
    """One fit: ``(P,)`` arrays in the model's units, and its wall seconds."""

    truth: np.ndarray
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    seconds: float


def run_robot(spec: Spec, controls: Log, rng: np.random.Generator) -> tuple[np.ndarray, Log]:
    """Draw the parameters and the start, run the controls, and return the truth and noisy log."""
    system = System(spec)
    simulator, layout = system.simulator, system.observed
    truth = system.space.from_unit(rng.random(len(system.space)))
    offset = rng.uniform(-1, 1, simulator.state.freedoms) * start_spread(system)
    start = simulator.state.displace(simulator.start, offset)
    schedule = Schedule(controls.time, controls.time, control_table(simulator, controls, ()))
    exact = system.observe(truth[None], start[None], schedule)[0]
    deviation = layout.spread([spec.noise[name] for name in layout.values])
    noisy = layout.displace(exact, deviation * rng.standard_normal((len(exact), layout.freedoms)))
    observed = {name: noisy[:, columns] for name, columns in layout.values.items()}
    return truth, Log("trial", controls.time, controls.controls, observed)


def random_push(spec: Spec, rng: np.random.Generator) -> Log:
    """Return a five-knot random walk within the limits, whose first control drifts forward."""
    assert spec.experiment is not None
    duration, rate = spec.experiment.duration, spec.experiment.rate
    time, knots = np.arange(round(duration * rate) + 1) / rate, np.linspace(0, duration, 6)
    controls = {}
    for index, (name, limits) in enumerate(spec.experiment.controls.items()):
        low, high = limits.range
        steps = rng.normal(0.1 * (index == 0), 0.1, 5) * (high - low)
        longest = (limits.max_rate or np.inf) * knots[1]
        walk = np.clip(np.cumsum([0, *np.clip(steps, -longest, longest)]), low, high)
        controls[name] = np.interp(time, knots, walk)
    return Log("random", time, controls)


def rmse(outcomes: Sequence[Outcome]) -> np.ndarray:
    """Return each parameter's root mean square error."""
    return np.sqrt(np.mean([(own.estimate - own.truth) ** 2 for own in outcomes], axis=0))


def summarize(label: str, names: Sequence[str], outcomes: Sequence[Outcome]) -> None:
    """Print each parameter's error, coverage and half-width."""
    seconds = [own.seconds for own in outcomes]
    print(
        f"{label}: {len(outcomes)} fits, median {np.median(seconds):.2f} s, "
        f"longest {max(seconds):.2f} s"
    )
    coverage = np.mean([(own.low <= own.truth) & (own.truth <= own.high) for own in outcomes], 0)
    half_width = np.median([(own.high - own.low) / 2 for own in outcomes], axis=0)
    for name, error, held, half in zip(names, rmse(outcomes), coverage, half_width, strict=True):
        print(
            f"  {name:14} RMSE {error:.3g}  coverage {held:.0%}  "
            f"median half-width {half:.3g} ({half / error:.1f} x RMSE)",
            flush=True,
        )
