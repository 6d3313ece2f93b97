"""``spinfit identify``."""

from pathlib import Path
from typing import Literal

import tyro

from spinfit.cli.calibration import JobOptions, print_result, stages


def main(
    spec: Path,
    logs: list[Path],
    /,
    job: tyro.conf.OmitArgPrefixes[JobOptions],
    search: Literal["cma-es", "cem", "reps"] = "cma-es",
    window: float | None = None,
) -> None:
    """Fit a model's parameters to logs, and write the calibrated model.xml.

    Args:
        spec: The TOML spec.
        logs: CSV, TSV, Parquet or NPZ files, or folders of them.
        search: The global search.
        window: The most seconds to simulate without a restart. By default the data decide.
    """
    from spinfit.experiments.identify import identify
    from spinfit.report.identify import error_table, parameter_table, summary

    with stages() as progress:
        run = identify(spec, logs, search=search, window=window, progress=progress, **vars(job))
    result = run.read_json("result.json")
    tables = [parameter_table(result), error_table(result)]
    print_result(run, tables, summary(result), ["model.xml", "posterior.csv", "report.html"])
