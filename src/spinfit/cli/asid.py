"""``spinfit asid``."""

from pathlib import Path
from typing import Literal

from spinfit.cli.calibration import print_result, stages


def main(
    task: str,
    /,
    trials: int = 20,
    methods: tuple[str, ...] = (),
    policy: Path | None = None,
    objective: Literal["a-optimal", "d-optimal", "one-step", "trace"] = "a-optimal",
    planner: Literal["cem", "ppo"] = "cem",
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    out: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Explore once, identify, and solve a task on a simulated FR3, beside the baselines.

    Args:
        task: rod, shuffleboard, sphere, patches, laptop or distractors.
        trials: How many trials, each with new hidden parameters.
        methods: Any of asid, random-exploration, learned-estimator, estimator-exploration,
            domain-randomization and oracle. The default is all, or the first two for a task
            that ends with identification.
        policy: A run of explore on this task, to use in place of training.
        objective: What exploration minimises.
        planner: How the action is chosen.
        effort: Scales every training's budget of simulation steps.
        seed: The random seed.
        workers: How many processes. The default is one for each core.
        out: The run folder. The default is a new one under runs/.
        overwrite: Replace a run that is already there.
    """
    options = dict(locals())
    from spinfit.experiments.asid import run_asid
    from spinfit.report.asid import method_table

    with stages() as progress:
        run = run_asid(**options, progress=progress)
    table = method_table(run.read_json("result.json"))
    print_result(run, [table], [], ["result.json", "report.html"])
