"""Design an experiment, fit it under many random truths, and check the errors and intervals.

    python benchmarks/sysid_coverage.py DATA/pushed-rod/spec.toml --random --peer
    python benchmarks/sysid_coverage.py examples/cart-pole/spec.toml

Each trial's start is off by the spec's spread, and is seen only through the noisy log.
"""

import time
from pathlib import Path

import numpy as np
import tyro
from sysid_trials import Outcome, random_push, rmse, run_robot, summarize

from spinfit.sysid import Log, Spec, design, identify, load_spec


def fit(spec: Spec, truth: np.ndarray, log: Log, seed: int) -> Outcome:
    started = time.perf_counter()
    found = identify(spec, [log], seed=seed).parameters.values()
    columns = np.array([(own.estimate, own.low, own.high) for own in found]).T
    return Outcome(truth, *columns, time.perf_counter() - started)


def main(
    path: Path, /, trials: int = 50, seed: int = 0, random: bool = False, peer: int = 0
) -> None:
    """Run the trials.

    Args:
        path: A spec with an experiment and a noise level for every channel.
        trials: How many truths to draw.
        seed: For the design, the truths, the noise and the fits.
        random: Also fit random pushes, under the same truths.
        peer: Fit this many of the designed logs with mujoco.sysid too (the pushed rod only).
    """
    spec = load_spec(path)
    names = list(spec.parameters)
    plan = design(spec, seed=seed)
    effort = plan.effort
    print(
        f"design: {effort.seconds:.1f} s, {effort.simulator_seconds / effort.seconds:.0%} in MuJoCo"
    )
    print("  predicted:", {name: f"{own.predicted:.3g}" for name, own in plan.parameters.items()})
    runs = [run_robot(spec, plan.controls, np.random.default_rng([seed, k])) for k in range(trials)]
    designed = [fit(spec, *run, seed) for run in runs]
    summarize("designed controls", names, designed)
    if random:
        outcomes = []
        for trial in range(trials):
            controls = random_push(spec, np.random.default_rng([seed, trial, 1]))
            run = run_robot(spec, controls, np.random.default_rng([seed, trial]))
            outcomes.append(fit(spec, *run, seed))
        summarize("random controls", names, outcomes)
        print("RMSE, designed over random:", (rmse(designed) / rmse(outcomes)).round(3))
    if peer:
        from sysid_peer import fit_rod

        outcomes = [fit_rod(spec, *run) for run in runs[:peer]]
        summarize("mujoco.sysid on the designed logs", names, outcomes)
        print("RMSE, spinfit over mujoco.sysid:", (rmse(designed[:peer]) / rmse(outcomes)).round(3))


if __name__ == "__main__":
    tyro.cli(main)
