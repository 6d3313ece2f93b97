"""``spinfit identify``."""

from pathlib import Path
from typing import Literal

from spinfit.cli.calibration import print_result, stages


def main(
    spec: Path,
    logs: list[Path],
    /,
    prior: Path | None = None,
    search: Literal["cma-es", "cem", "reps"] = "cma-es",
    effort: float = 1.0,
    window: float | None = None,
    seed: int = 0,
    out: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Fit a model's parameters to logs, and write the calibrated model.xml.

    Args:
        spec: The TOML spec.
        logs: CSV, TSV, Parquet or NPZ files, or folders of them.
        prior: An identify run on other logs, to go on from.
        search: The global search.
        effort: Scales the budget of simulation steps.
        window: The most seconds to simulate without a restart. By default the data decide.
        seed: The random seed.
        out: The run folder. The default is a new one under runs/.
        overwrite: Replace a run that is already there.
    """
    from spinfit.experiments.identify import identify
    from spinfit.report.identify import error_table, parameter_table, summary

    with stages() as progress:
        run = identify(
            spec,
            logs,
            prior=prior,
            search=search,
            effort=effort,
            window=window,
            seed=seed,
            out=out,
            overwrite=overwrite,
            progress=progress,
        )
    result = run.read_json("result.json")
    tables = [parameter_table(result), error_table(result)]
    print_result(run, tables, summary(result), ["model.xml", "posterior.csv", "report.html"])
