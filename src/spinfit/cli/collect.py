"""``spinfit collect``."""

import shlex
from pathlib import Path


def main(
    policy: Path, /, robot: str, seed: int = 0, out: Path | None = None, overwrite: bool = False
) -> None:
    """Run an exploration policy once on a robot, and write the log for identify.

    Args:
        policy: The run folder of explore.
        robot: file.py:name or module:name of a class with reset, step and observe; or stand-in,
            for a built-in task's simulated robot.
        seed: Decides the stand-in's hidden parameters.
        out: The run folder. The default is a new one under runs/.
        overwrite: Replace a run that is already there.
    """
    from spinfit.experiments.stages import LOG_FILE, collect

    run = collect(policy, robot, seed=seed, out=out, overwrite=overwrite)
    print(run.path / LOG_FILE, run.path / "report.html", sep="\n")
    print(f"\nNext: {shlex.join(run.read_json('result.json')['next'])}")
