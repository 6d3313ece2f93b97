"""``spinfit demo``."""

from pathlib import Path

from spinfit.cli.calibration import print_result, stages


def main(seed: int = 0, out: Path | None = None, overwrite: bool = False) -> None:
    """Compare three orientation actions, then balance a rod of unknown weight, on one page.

    Args:
        seed: The random seed.
        out: The run folder. The default is a new one under runs/.
        overwrite: Replace a run that is already there.
    """
    from spinfit.experiments.demo import demo
    from spinfit.report.asid import method_table
    from spinfit.report.ranking import ranking_table

    with stages() as progress:
        run = demo(seed=seed, out=out, overwrite=overwrite, progress=progress)
    result = run.read_json("result.json")
    print_result(run, [ranking_table(result), method_table(result)], [], ["report.html"])
