"""``spinfit explore``."""

from typing import Literal

import tyro

from spinfit.cli.calibration import JobOptions, print_result, stages


def main(
    spec: str,
    /,
    job: tyro.conf.OmitArgPrefixes[JobOptions],
    objective: Literal["a-optimal", "d-optimal", "one-step", "trace"] = "a-optimal",
    caution: float | None = None,
) -> None:
    """Train a closed-loop exploration policy with PPO.

    Args:
        spec: The TOML spec, or a built-in task: rod, shuffleboard, sphere, patches, laptop or
            distractors.
        objective: What to minimise. trace is the reward of the ASID paper's code.
        caution: Plan as if the sensors were this many times as noisy, to allow for the model's
            error. The default is 1 for a spec, and a task's own.
    """
    from spinfit.experiments.explore import explore
    from spinfit.report.design import uncertainty_table
    from spinfit.report.explore import summary

    with stages() as progress:
        run = explore(spec, objective=objective, caution=caution, progress=progress, **vars(job))
    result = run.read_json("result.json")
    print("Predicted standard deviations:")
    print_result(
        run, [uncertainty_table(result)], summary(run, result), ["spec.toml", "report.html"]
    )
