"""Controls and channels against time, for the reports of ``explore`` and ``collect``."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spinfit.report.calibration import grid, thinned, title
from spinfit.report.page import Plot
from spinfit.report.plots import COLORS, to_plot

_MOST_OF_A_KIND = 6


def episode_plot(result: Mapping[str, Any], curves: Mapping[str, np.ndarray], caption: str) -> Plot:
    """Plot ``n`` episodes: ``control/NAME`` is ``(n, T)``, ``observed/NAME`` ``(n, T, size)``."""
    shown = [(name, "", curves[f"control/{name}"][..., None]) for name in result["controls"]]
    shown = shown[:_MOST_OF_A_KIND]
    for name, unit in list(result["units"].items())[:_MOST_OF_A_KIND]:
        values = curves[f"observed/{name}"]
        shown.append((name, "xyzw" if values.shape[2] == 4 and unit == "rad" else unit, values))
    figure, cells = grid(len(shown))
    rows = thinned(len(curves["time"]))
    for axes, (name, unit, values) in zip(cells, shown, strict=True):
        for index, entry in enumerate(values[:, rows].T):
            axes.plot(curves["time"][rows], entry, color=COLORS[index % len(COLORS)], linewidth=0.8)
        title(axes, name, unit)
    return to_plot(
        figure, f"{caption} A vector's entries are blue, orange, green and red, in order."
    )
