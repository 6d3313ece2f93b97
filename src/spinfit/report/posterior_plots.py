"""Pictures of a posterior: each parameter against its range, and their correlations."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection

from spinfit.report.calibration import WIDTH, blank_figure, number, shortened
from spinfit.report.page import Block, Plot, Table, Text
from spinfit.report.plots import COLORS, to_plot

_LONGEST_LABEL = 26
_MOST_ANNOTATED = 12
_STRONG, _MOST_PAIRS = 0.7, 8


def posterior_plot(result: Mapping[str, Any], samples: np.ndarray) -> Plot:
    """Draw one row for each parameter, with its range stretched to the full width."""
    parameters = result["parameters"]
    count = len(parameters)
    height = 0.5 + count * (0.5 if count <= _MOST_ANNOTATED else 0.32)
    figure = blank_figure(height)
    axes = figure.add_axes(
        (0.29, 0.0, 0.61, 1 - 0.4 / height), xlim=(0, 1), ylim=(-0.3, count - 0.2)
    )
    axes.set_axis_off()
    shapes, intervals, marks = [], [], []
    rows = np.arange(count)[::-1]
    for row, column, (name, own) in zip(rows, samples.T, parameters.items(), strict=True):
        low, high, *points = _places(own, [own[k] for k in ("low", "high", "estimate", "nominal")])
        places = _places(own, column)
        span = (places.min(), max(places.max(), places.min() + 0.004))
        heights, edges = np.histogram(places, int(np.clip(100 * np.ptp(span), 1, 24)), span)
        outline = np.concatenate([[0], np.repeat(0.7 * heights / heights.max(), 2), [0]])
        shapes.append(np.column_stack([np.repeat(edges, 2), row + outline]))
        intervals.append([(low, row), (high, row)])
        marks.append(points)
        ends = [number(end) for end in own["range"]]
        small: dict[str, Any] = {"va": "center", "fontsize": 8, "color": "#566072"}
        axes.text(-0.46, row, shortened(name, _LONGEST_LABEL), va="center")
        axes.text(-0.02, row, ends[0], ha="right", **small)
        axes.text(1.02, row, ends[1] + (" (log)" if own["log_scale"] else ""), **small)

    prior = LineCollection([[(0, row), (1, row)] for row in rows], colors="#d9dee6", linewidths=5)
    posterior = PolyCollection(shapes, facecolors=COLORS[0], alpha=0.35)
    interval = LineCollection(intervals, colors=COLORS[0], linewidths=3)
    for collection in (prior, posterior, interval):
        axes.add_collection(collection, autolim=False)
    estimates, nominals = np.transpose(marks)
    (before,) = axes.plot(nominals, rows, "x", color=COLORS[1], mew=1.6, clip_on=False)
    (estimate,) = axes.plot(estimates, rows, "o", color=COLORS[0], ms=5, clip_on=False)
    figure.legend(
        [prior, before, posterior, interval, estimate],
        ["prior range", "before", "posterior", "95% interval", "estimate"],
        loc="upper right",
        ncols=5,
    )
    return to_plot(figure, "Prior against posterior. A cross at an end may lie beyond the range.")


def correlation_blocks(result: Mapping[str, Any]) -> list[Block]:
    """Return the strongest correlations in words and, for three or more parameters, a map."""
    names = list(result["parameters"])
    if len(names) < 2:
        return []
    matrix = np.nan_to_num(np.array(result["correlation"], float))
    pairs = sorted(zip(*np.triu_indices(len(names), 1), strict=True), key=lambda p: -abs(matrix[p]))
    strong = [pair for pair in pairs if abs(matrix[pair]) >= _STRONG][:_MOST_PAIRS]
    blocks: list[Block]
    if strong:
        rows = [[names[i], names[j], f"{matrix[i, j]:+.2f}"] for i, j in strong]
        caption = "The strongest pairs. Near 1 or -1, the data fix only a combination of the two."
        blocks = [Table(["parameter", "and", "correlation"], rows, caption)]
    else:
        i, j = pairs[0]
        strongest = f"the strongest, of {names[i]} with {names[j]}, is {matrix[i, j]:+.2f}"
        blocks = [Text(f"No two parameters are strongly correlated: {strongest}.")]
    return [*blocks, _correlation_map(names, matrix)] if len(names) > 2 else blocks


def _correlation_map(names: list[str], matrix: np.ndarray) -> Plot:
    """The lower triangle, with each name on the diagonal, where it labels a row and a column."""
    count = len(names)
    cell = min(0.5, 7.5 / count)
    figure = blank_figure(cell * count + 0.1)
    axes = figure.add_axes((0.01, 0, cell * count / WIDTH, 1), xlim=(0, count), ylim=(count, 0))
    axes.set_axis_off()
    below = np.tril_indices(count, -1)
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    cells = PolyCollection(
        np.column_stack(below[::-1])[:, None] + corners,
        array=matrix[below],
        cmap="RdBu_r",
        clim=(-1, 1),
        edgecolors="white",
    )
    axes.add_collection(cells, autolim=False)
    for index, name in enumerate(names):
        label = shortened(name, _LONGEST_LABEL)
        axes.text(index + 0.15, index + 0.5, label, va="center", fontsize=min(10, 45 * cell))
    for i, j in zip(*below, strict=True) if count <= _MOST_ANNOTATED else ():
        if abs(matrix[i, j]) >= 0.3:
            color = "white" if abs(matrix[i, j]) > 0.6 else "black"
            text = f"{matrix[i, j]:.2f}"
            axes.text(j + 0.5, i + 0.5, text, ha="center", va="center", fontsize=8, color=color)
    return to_plot(
        figure,
        "Correlations in the posterior, from -1 (dark blue) to 1 (dark red). A cell pairs the "
        "name above it with the name to its right.",
    )


def _places(parameter: Mapping[str, Any], values: Any) -> np.ndarray:
    """Return where values lie in a parameter's range, from 0 to 1."""
    points = np.concatenate([parameter["range"], np.clip(values, *parameter["range"])])
    low, high, *inside = np.log(points) if parameter["log_scale"] else points
    return (np.array(inside) - low) / (high - low)
