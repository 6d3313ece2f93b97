"""The report of ``act``: the chosen action, and how it went."""

from collections.abc import Mapping
from typing import Any

from spinfit.report.calibration import number
from spinfit.report.page import Notice, Page, Section, Table
from spinfit.runs import RunFolder


def build(run: RunFolder) -> Page:
    """Return the report of an act run."""
    result, config = run.read_json("result.json"), run.config
    where = f"run on {config['robot']}" if config["robot"] else "not run"
    facts = f"Goal: {result['goal']} · planned by {config['planner'].upper()} · {where}"
    sections = [Section("Result", [*summary(result), action_table(result)])]
    return Page(f"An action for {config['task']}", facts, sections)


def action_table(result: Mapping[str, Any]) -> Table:
    """Return the action and, from the stand-in, what it was scored on."""
    values = result["action"] | result.get("measures", {})
    rows = [[name, number(value, 4)] for name, value in values.items()]
    return Table(["quantity", "value"], rows, "In metres, seconds and radians.")


def summary(result: Mapping[str, Any]) -> list[Notice]:
    """Return the predicted chance and, from the stand-in, the outcome."""
    text = f"In the model it succeeds under {result['chance']:.0%} of the posterior."
    found = [Notice(text, "good" if result["chance"] >= 0.8 else "warning")]
    if "success" in result:
        won = result["success"]
        text = f"On the stand-in it {'succeeded' if won else 'failed'}."
        found.append(Notice(text, "good" if won else "bad"))
    return found
