"""The report of ``eval``."""

from pathlib import PurePath

from spinfit.report.page import Page, Section, Text
from spinfit.report.ranking import ranking_table, verdict
from spinfit.runs import RunFolder


def build(run: RunFolder) -> Page:
    """Return the page of a run's new scores."""
    config, result = run.config, run.read_json("result.json")
    return Page(
        f"{PurePath(config['run']).name} on {PurePath(config['env']).name}",
        f"{config['episodes']:,} new episodes for each policy",
        [Section("Result", [Text(verdict(result)), ranking_table(result)])],
    )
