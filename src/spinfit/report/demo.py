"""The report of ``demo``: the main sections of its two runs."""

from spinfit.report import asid, training
from spinfit.report.page import Page, Section, Text
from spinfit.runs import RunFolder


def build(run: RunFolder) -> Page:
    """Return one page for both halves."""
    actions = training.build(RunFolder.open(run.path / "compare"))
    rod = asid.build(RunFolder.open(run.path / "asid"))
    result, learning, *_ = actions.sections
    success, *details = rod.sections
    task = Text(
        f"Turn from a random orientation to a random goal. {actions.title}: {actions.subtitle}."
    )
    sections = [
        Section("Which orientation action learns best?", [task, *result.blocks, *learning.blocks]),
        Section("Explore once, identify, then balance the rod", success.blocks),
        *details,
    ]
    subtitle = "Both runs are cut short. compare/ and asid/ hold their own reports and policies."
    return Page("spinfit demo", subtitle, sections)
