"""``spinfit report``."""

from pathlib import Path


def main(run: Path, /) -> None:
    """Write a run's report.html again, from the files in its folder.

    Args:
        run: The run folder.
    """
    from spinfit.report import write_report

    print(write_report(run))
