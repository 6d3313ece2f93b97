"""``spinfit design``."""

from pathlib import Path
from typing import Literal

import tyro

from spinfit.cli.calibration import JobOptions, print_result, stages


def main(
    spec: Path,
    /,
    job: tyro.conf.OmitArgPrefixes[JobOptions],
    controls: Path | None = None,
    objective: Literal["a-optimal", "d-optimal", "one-step", "trace"] = "a-optimal",
) -> None:
    """Plan the most informative experiment, and write its controls.csv.

    Args:
        spec: The TOML spec.
        controls: Score this control file or log, in place of planning.
        objective: What to minimise.
    """
    from spinfit.experiments.design import design
    from spinfit.report.design import summary, uncertainty_table

    with stages() as progress:
        run = design(spec, controls=controls, objective=objective, progress=progress, **vars(job))
    result = run.read_json("result.json")
    print("Predicted standard deviations:")
    print_result(run, [uncertainty_table(result)], summary(result), ["controls.csv", "report.html"])
