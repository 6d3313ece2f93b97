"""The options and the terminal output that ``design`` and ``identify`` share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from spinfit.cli.terminal import print_table, progress_bars

if TYPE_CHECKING:
    from spinfit.report.page import Notice, Table
    from spinfit.runs import RunFolder


@dataclass(frozen=True)
class JobOptions:
    """Options of both jobs.

    Attributes:
        prior: An identify run on earlier logs, to go on from.
        effort: Scales the budget of simulation steps.
        seed: The random seed.
        out: The run folder. The default is a new one under runs/.
        overwrite: Replace a run that is already there.
    """

    prior: Path | None = None
    effort: float = 1.0
    seed: int = 0
    out: Path | None = None
    overwrite: bool = False


@contextmanager
def stages() -> Iterator[Callable[[str, float], None]]:
    """Show one bar for a job, and yield the function that moves it."""
    with progress_bars() as bars:
        task = bars.add_task("reading", total=1.0)
        yield lambda stage, done: bars.update(task, description=stage, completed=done)


def print_result(
    run: "RunFolder", tables: Sequence["Table"], notices: Sequence["Notice"], files: Sequence[str]
) -> None:
    """Print a run's tables, then its findings, then the paths of the files that it has."""
    for table in tables:
        print_table(table.header, table.rows)
    for notice in notices:
        print(notice.text if notice.level == "good" else f"! {notice.text}")
    print()
    for name in filter(run.has, files):
        print(run.path / name)
