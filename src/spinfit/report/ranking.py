"""A training result in words and cells, for the page and for the terminal."""

from collections.abc import Mapping
from typing import Any

from spinfit.report.page import Table

Result = Mapping[str, Any]


def number(value: float) -> str:
    """Format a return, whatever its scale."""
    return f"{value:.2f}" if abs(value) >= 1 else f"{round(value, 9) + 0:.3g}"


def ranking_table(result: Result) -> Table:
    """Return a row for each action that has a finished seed, the best first."""
    cells = {cell["action"]: cell for cell in result["cells"]}
    rows = []
    for place, row in enumerate(result["ranking"], 1):
        cell = cells[row["action"]]
        success = cell["success"]
        rows.append(
            [
                str(place),
                row["action"],
                number(row["mean"]),
                "-" if row["low"] is None else f"{number(row['low'])} to {number(row['high'])}",
                "-" if None in success else f"{sum(success) / len(success):.1%}",
                str(len(cell["returns"])),
                ", ".join(row["tied_with"]) or "-",
            ]
        )
    header = ["rank", "action", "return", "95% interval", "success", "seeds", "not separable from"]
    caption = "Mean over seeds of the final policy's return on fresh episodes."
    if len(rows) < 2:
        return Table(header[1:-1], [row[1:-1] for row in rows], caption)
    caption += " Actions are compared seed by seed, by a t-test at 5%, with Holm's correction."
    return Table(header, rows, caption)


def verdict(result: Result) -> str:
    """Say what the ranking shows, and what it does not."""
    if not result["ranking"]:
        return "No seed has finished."
    best, *others = result["ranking"]
    name, tied = best["action"], best["tied_with"]
    text = f"{name} reached a mean return of {number(best['mean'])}"
    if result["optimum"] is not None:
        text += f", where the optimum is {number(result['optimum'])}"
    if not others:
        return f"{text}."
    if best["low"] is None:
        return f"{text}. With one seed no difference can be called significant: use more seeds."
    if not tied:
        return f"{text}. It is significantly better than every other action."
    return f"{text}. Its lead over {', '.join(tied)} is not significant with this many seeds."
