"""The report of ``collect``: the episode as the sensors saw it."""

import shlex

from spinfit.report.calibration import counted
from spinfit.report.episodes import episode_plot
from spinfit.report.page import Code, Page, Section
from spinfit.report.plots import style
from spinfit.runs import RunFolder


def build(run: RunFolder) -> Page:
    """Return the report of a collect run."""
    result = run.read_json("result.json")
    with style():
        plot = episode_plot(result, run.read_arrays("curves.safetensors"), "What is in log.csv.")
    facts = f"{run.config['policy']} on {run.config['robot']} · {counted(result['rows'], 'row')}"
    sections = [Section("The log", [plot]), Section("Next", [Code(shlex.join(result["next"]))])]
    return Page("An exploration episode", facts, sections)
