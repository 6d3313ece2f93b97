"""What the reports of ``design`` and ``identify`` share."""

import math
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from spinfit.report.page import Notice
from spinfit.runs import RunFolder

WIDTH = 10.0  # inches
MOST_POINTS = 600
_LEVELS: dict[str, Literal["bad"]] = {"mismatch": "bad", "no-effect": "bad"}


def notices(findings: Sequence[Mapping[str, Any]]) -> list[Notice]:
    """Return a result's findings, the gravest first."""
    found = [Notice(own["message"], _LEVELS.get(own["kind"], "warning")) for own in findings]
    return sorted(found, key=lambda notice: notice.level != "bad")


def model_name(run: RunFolder) -> str:
    """Return the name of the run's model file or Python simulator."""
    spec = run.config["spec"]
    return PurePath(spec["model"] or spec["simulator"]).name


def counted(count: int, noun: str) -> str:
    """Return, for example, ``1 log`` or ``3 logs``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float | None, digits: int = 3) -> str:
    """Format a value of a result, where None stands for one that is not finite."""
    if value is None:
        return "-"
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e7 else f"{value:.{digits}g}"


def blank_figure(height: float) -> Figure:
    """Return a figure to lay out by hand, because an automatic layout draws everything twice."""
    figure = Figure(figsize=(WIDTH, height))
    figure.set_layout_engine("none")
    return figure


def panels(rows: int, columns: int, row_height: float = 1.75) -> tuple[Figure, list[list[Axes]]]:
    """Return a grid with room for a legend above it."""
    top, bottom = 0.65, 0.5
    height = rows * row_height + top + bottom - 0.55
    figure = blank_figure(height)
    grid = figure.subplots(
        rows,
        columns,
        squeeze=False,
        gridspec_kw={
            "left": 0.075,
            "right": 0.985,
            "wspace": 0.18,
            "top": 1 - top / height,
            "bottom": bottom / height,
            "hspace": 0.55 / (row_height - 0.55),
        },
    )
    for axes in grid.flat:
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(useOffset=False)
        axes.margins(x=0)
    return figure, grid.tolist()


def grid(count: int) -> tuple[Figure, list[Axes]]:
    """Return ``count`` panels against time, in two columns."""
    columns = 1 if count == 1 else 2
    figure, rows = panels(math.ceil(count / columns), columns, 2.1)
    cells = [axes for row in rows for axes in row]
    for axes in cells[count:]:
        axes.remove()
    for axes in cells[:count][-columns:]:
        axes.set_xlabel("time (s)")
    return figure, cells[:count]


def title(axes: Axes, name: str, unit: str = "") -> None:
    """Name a panel."""
    label = shortened(name, 48) + (f" ({unit})" if unit else "")
    axes.set_title(label, loc="left", fontsize=10, y=1.0)


def shortened(name: str, most: int) -> str:
    """Return a label of at most ``most`` characters. Names tend to differ at either end."""
    half = (most - 1) // 2
    return name if len(name) <= most else f"{name[:half]}…{name[-half:]}"


def thinned(count: int) -> np.ndarray:
    """Return the indices of as many rows as a panel can show."""
    return np.arange(0, count, math.ceil(count / MOST_POINTS))
