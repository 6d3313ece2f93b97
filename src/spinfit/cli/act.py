"""``spinfit act``."""

from pathlib import Path
from typing import Literal

from spinfit.cli.calibration import print_result


def main(
    task: str,
    fit: Path,
    /,
    goal: str | None = None,
    planner: Literal["cem", "ppo"] = "cem",
    robot: str | None = None,
    seed: int = 0,
    out: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Choose a task's action against a fit's posterior and, given a robot, run it once.

    Args:
        task: rod, shuffleboard or sphere.
        fit: The run folder of identify.
        goal: For shuffleboard, near (the default) or far.
        planner: How the action is chosen.
        robot: As for collect. Without it, the action is only planned.
        seed: The random seed. The stand-in is the one that collect met with this seed.
        out: The run folder. The default is a new one under runs/.
        overwrite: Replace a run that is already there.
    """
    from spinfit.experiments.stages import act
    from spinfit.report.act import action_table, summary

    run = act(
        task, fit, goal=goal, planner=planner, robot=robot, seed=seed, out=out, overwrite=overwrite
    )
    result = run.read_json("result.json")
    print_result(run, [action_table(result)], summary(result), ["result.json", "report.html"])
