"""Self-contained HTML reports, built from run folders and nothing else."""

import importlib
import os
from pathlib import Path

from spinfit.errors import check_name
from spinfit.report.page import Page, to_html
from spinfit.runs import RunFolder

# Each job's module has ``build(run) -> Page``.
_BUILDERS = {
    "demo": "spinfit.report.demo",
    "train": "spinfit.report.training",
    "compare": "spinfit.report.training",
    "design": "spinfit.report.design",
    "identify": "spinfit.report.identify",
    "explore": "spinfit.report.explore",
    "collect": "spinfit.report.collect",
    "act": "spinfit.report.act",
    "asid": "spinfit.report.asid",
    "eval": "spinfit.report.evaluation",
}


def build_page(run: RunFolder) -> Page:
    """Return the content of a run's report."""
    check_name("job", run.job, _BUILDERS)
    page: Page = importlib.import_module(_BUILDERS[run.job]).build(run)
    return page


def write_report(path: str | os.PathLike[str]) -> Path:
    """Write ``report.html`` into the run folder at ``path``, and return the file's path."""
    run = RunFolder.open(path)
    return run.write_text("report.html", to_html(build_page(run)))
