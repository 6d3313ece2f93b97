"""Run the ASID tasks beside their baselines, and hold the results against their targets.

python benchmarks/asid.py runs/asid
python benchmarks/asid.py runs/asid --tasks rod --latency

Finished runs in the folder are kept, so the command can be stopped and started again.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tyro

import spinfit
from spinfit.report.asid import method_table, tilt_table
from spinfit.runs import RunFolder

SUCCESS = {
    "rod": 0.95,
    "shuffleboard": 0.9,
    "sphere": 0.8,
    "patches": 0.9,
    "laptop": 0.95,
    "distractors": 0.9,
}


def check(label: str, value: float, low: float = 0.0, high: float = float("inf")) -> None:
    target = f"at least {low:.3g}" if low else f"at most {high:.3g}"
    print(f"  {label}: {value:.3g} ({target}) {'met' if low <= value <= high else 'MISSED'}")


def log_to_action(task: str, policy: RunFolder) -> float:
    """Return the longest of three: seconds for the identify and act commands, start-up included."""
    seconds = []
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            episode = spinfit.collect(policy, "stand-in", seed=seed, out=f"{folder}/episode")
            fit = [*episode.read_json("result.json")["next"][1:], "--out", f"{folder}/fit"]
            started = time.perf_counter()
            for words in (fit, ["act", task, f"{folder}/fit", "--out", f"{folder}/act"]):
                subprocess.run(
                    [sys.executable, "-m", "spinfit", *words], check=True, stdout=subprocess.DEVNULL
                )
            seconds.append(time.perf_counter() - started)
    return max(seconds)


def main(
    out: Path,
    /,
    tasks: tuple[str, ...] = tuple(SUCCESS),
    trials: int = 100,
    seed: int = 0,
    latency: bool = False,
) -> None:
    """Run the benchmark.

    Args:
        out: The folder for the runs.
        tasks: Which tasks.
        trials: For each method.
        seed: Of the training and of the trials.
        latency: Time the way from a log to an action, in place of the trials.
    """
    for task in tasks:
        print(task)
        trained, tried = out / f"explore-{task}", out / f"asid-{task}"
        if not (trained / "report.html").exists():
            spinfit.explore(task, seed=seed, out=trained, overwrite=True)
        policy = RunFolder.open(trained)
        check("seconds of training", policy.read_json("result.json")["effort"]["seconds"], high=300)
        if latency:
            check("seconds from log to action", log_to_action(task, policy), high=10)
            continue
        if not (tried / "report.html").exists():
            spinfit.run_asid(
                task, trials=trials, policy=policy, seed=seed, out=tried, overwrite=True
            )
        result = RunFolder.open(tried).read_json("result.json")
        for table in [method_table(result), *([tilt_table(result)] if task == "rod" else [])]:
            for row in (table.header, *table.rows):
                print("  " + " | ".join(row))
        methods = result["methods"]
        check("success", methods["asid"]["success"], low=SUCCESS[task])
        if "oracle" in methods:
            check("oracle", methods["oracle"]["success"], low=0.95)
            check("domain randomization", methods["domain-randomization"]["success"], high=0.4)
        for name, error in (
            methods["asid"]["rmse"].items() if task in ("rod", "shuffleboard") else ()
        ):
            ratio = error / methods["random-exploration"]["rmse"][name]
            check(f"RMSE of {name}, over random exploration's", ratio, high=1 / 3)


if __name__ == "__main__":
    tyro.cli(main)
