"""Time whole `spinfit compare` commands on the rotation task, and print their returns.

Each command starts with an empty compile cache, so its time includes compiling.

    python benchmarks/training.py                     # the five columns, with delta-tangent
    python benchmarks/training.py --columns sac-sparse --actions global-quat delta-matrix
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

import tyro

COLUMNS = ("ppo-dense", "sac-dense", "sac-sparse", "td3-dense", "td3-sparse")


def main(
    columns: tuple[str, ...] = COLUMNS,
    actions: tuple[str, ...] = ("delta-tangent",),
    preset: str = "default",
    seeds: int = 5,
) -> None:
    """Print a Markdown row for each column and action. The seconds are the whole command's."""
    print("| learner | reward | action | steps | return | worst seed | optimum | at goal | s |")
    print("|---" * 9 + "|")
    for column in columns:
        algo, reward = column.split("-")
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "run")
            command = [sys.executable, "-m", "spinfit", "compare", "rotation", "--algo", algo]
            command += ["--reward", reward, "--preset", preset, "--seeds", str(seeds)]
            command += ["--out", str(out), "--actions", *actions]
            cold = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path(folder, "cache"))}
            started = time.perf_counter()
            subprocess.run(command, env=cold, check=True, stdout=subprocess.DEVNULL)
            seconds = time.perf_counter() - started
            result = json.loads((out / "result.json").read_text())
        for cell in result["cells"]:
            print(
                f"| {algo.upper()} | {reward} | {cell['action']} | {cell['steps']:,} "
                f"| {mean(cell['returns']):.2f} | {min(cell['returns']):.2f} "
                f"| {result['optimum']:.2f} | {mean(cell['success']):.1%} | {seconds:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main)
