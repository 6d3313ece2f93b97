"""Fit the measured cube tosses or double pendulum, and score the calibrated model.

python benchmarks/sysid_real.py DATA cube-toss
python benchmarks/sysid_real.py DATA double-pendulum --peer 60
"""

import time
from pathlib import Path
from typing import Literal

import numpy as np
import tyro
from sysid_scores import PENDULUM_WINDOW, calibrated, cube_score, pendulum_score

from spinfit.sysid import Spec, identify, load_spec
from spinfit.sysid.logs import read_log


def score(name: str, spec: Spec, values: dict[str, float], files: list[Path]) -> str:
    model = calibrated(spec, values)
    if name == "cube-toss":
        return "position {:.2f}%, rotation {:.2f} degrees".format(*cube_score(model, files))
    scores = [pendulum_score(model, files, row) for row in range(0, PENDULUM_WINDOW, 10)]
    return f"{scores[0]:.4f} rad (median {np.median(scores):.4f} over shifted windows)"


def main(
    data: Path,
    name: Literal["cube-toss", "double-pendulum"],
    /,
    seed: int = 0,
    peer: float = 0.0,
    skip_spinfit: bool = False,
) -> None:
    """Run the benchmark.

    Args:
        data: The folder that holds cube-toss and double-pendulum.
        name: Which to fit.
        seed: Of the search.
        peer: Also run mujoco.sysid, restarting it for this many seconds.
        skip_spinfit: Run only the peer.
    """
    spec = load_spec(data / name / "spec.toml")
    files = sorted((data / name / "logs").glob("*.csv"))
    print("uncalibrated:", score(name, spec, {}, files))
    started = time.perf_counter()
    logs = [read_log(file, spec) for file in files]
    if not skip_spinfit:
        result = identify(spec, logs, seed=seed)
        seconds, effort = time.perf_counter() - started, result.effort
        print("spinfit:", score(name, spec, result.values, files))
        share = effort.simulator_seconds / effort.seconds
        print(f"  {seconds:.1f} s with reading, {effort.steps:,} steps, {share:.0%} in MuJoCo")
        for key, own in result.parameters.items():
            print(f"  {key:18} {own.estimate:.4g} [{own.low:.4g}, {own.high:.4g}] {own.identified}")
        print(*(f"  {own.message}" for own in result.findings), sep="\n")
    if peer:
        from sysid_peer import fit_measured

        started = time.perf_counter()
        values = fit_measured(spec, logs, peer, PENDULUM_WINDOW if "pendulum" in name else None)
        print(
            f"mujoco.sysid, {time.perf_counter() - started:.0f} s:",
            score(name, spec, values, files),
        )


if __name__ == "__main__":
    tyro.cli(main)
