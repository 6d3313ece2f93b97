"""``spinfit design``."""

from pathlib import Path
from typing import Literal

from spinfit.cli.calibration import print_result, stages


def main(
    spec: Path,
    /,
    controls: Path | None = None,
    prior: Path | None = None,
    objective: Literal["a-optimal", "d-optimal", "one-step", "trace"] = "a-optimal",
    effort: float = 1.0,
    seed: int = 0,
    out: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Plan the most informative experiment, and write its controls.csv.

    Args:
        spec: The TOML spec.
        controls: Score this control file or log, in place of planning.
        prior: An identify run, to plan the experiment that follows it.
        objective: What to minimise.
        effort: Scales the budget of simulation steps.
        seed: The random seed.
        out: The run folder. The default is a new one under runs/.
        overwrite: Replace a run that is already there.
    """
    from spinfit.experiments.design import design
    from spinfit.report.design import summary, uncertainty_table

    with stages() as progress:
        run = design(
            spec,
            controls=controls,
            prior=prior,
            objective=objective,
            effort=effort,
            seed=seed,
            out=out,
            overwrite=overwrite,
            progress=progress,
        )
    result = run.read_json("result.json")
    print("Predicted standard deviations:")
    print_result(run, [uncertainty_table(result)], summary(result), ["controls.csv", "report.html"])
