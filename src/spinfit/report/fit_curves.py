"""Measured against simulated curves. Of many logs, a typical one and the worst are drawn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from spinfit.report.calibration import MOST_POINTS, panels, shortened, thinned, title
from spinfit.report.page import Block
from spinfit.report.plots import COLORS, to_plot
from spinfit.runs import RunFolder

_MOST_CHANNELS = 6
_MOST_SEGMENTS = 16
_HELD_OUT = "#fdf3d8"
_LOOKS: dict[str, dict[str, Any]] = {
    "measured": {"color": "#333333", "linewidth": 3.5, "alpha": 0.3},
    "before": {"color": COLORS[1], "linewidth": 1.0, "linestyle": (0, (2, 2))},
    "after": {"color": COLORS[0], "linewidth": 1.2},
}


@dataclass(frozen=True)
class _Curves:
    """One channel of one log: see :class:`spinfit.sysid.results.Curves`."""

    unit: str
    time: np.ndarray
    measured: np.ndarray
    before: np.ndarray
    after: np.ndarray
    held_out: np.ndarray
    restarts: np.ndarray


def curve_blocks(run: RunFolder) -> list[Block]:
    """Return the plot of an identify run's curves."""
    logs = _read(run)
    if not logs:
        return []
    names, channels = list(logs), list(next(iter(logs.values())))
    errors = _relative_errors(logs, channels)
    ranked = [names[index] for index in np.argsort(errors.mean(axis=1))]
    shown = {ranked[(len(ranked) - 1) // 2]: "typical", ranked[-1]: "worst"}
    worst = np.argsort(-errors.mean(axis=0))[:_MOST_CHANNELS]
    chosen = [channels[index] for index in sorted(worst)]

    figure, grid = panels(len(chosen), len(shown), 1.9)
    whole = True
    for column, (name, role) in enumerate(shown.items()):
        for row, channel in zip(grid, chosen, strict=True):
            whole &= _draw(row[column], channel, logs[name][channel])
        which = f", the {role} log" if len(names) > 2 else ""
        grid[-1][column].set_xlabel(f"time (s) in {shortened(name, 36)}{which}")
    has_vectors = any(logs[ranked[-1]][channel].measured.shape[1] > 1 for channel in chosen)
    plain: dict[str, Any] = {"color": "#333333"} if has_vectors else {}
    keys = [Line2D([], [], **(look | plain)) for look in _LOOKS.values()]
    figure.legend(
        [*keys, Patch(color=_HELD_OUT)],
        ["measured", "original model", "calibrated model", "held out"],
        loc="upper right",
        ncols=4,
    )
    caption = "The simulation runs open loop, and restarts from the log only where its line breaks."
    if has_vectors:
        caption += " A vector's entries are blue, orange, green and red, in order."
    if len(chosen) < len(channels):
        caption += f" These are the {len(chosen)} channels of {len(channels)} that fit worst."
    if not whole:
        caption += " A part of the log is shown; curves.safetensors holds all of it."
    return [to_plot(figure, caption)]


def _read(run: RunFolder) -> dict[str, dict[str, _Curves]]:
    arrays = run.read_arrays("curves.safetensors")
    parts = [name for name in _Curves.__annotations__ if name != "unit"]
    logs: dict[str, dict[str, _Curves]] = {}
    for index, entry in enumerate(run.read_json("curves.json")):
        curves = _Curves(entry["unit"], *(arrays[f"{index}/{part}"] for part in parts))
        logs.setdefault(entry["log"], {})[entry["channel"]] = curves
    return logs


def _relative_errors(logs: Mapping[str, Mapping[str, _Curves]], channels: list[str]) -> np.ndarray:
    """Return each log's error in each channel as a fraction of the channel's usual motion."""
    errors, motions = np.zeros((2, len(logs), len(channels)))
    for row, log in enumerate(logs.values()):
        for column, channel in enumerate(channels):
            measured = log[channel].measured
            error = np.abs(log[channel].after - measured)
            if (known := np.isfinite(error).all(axis=1)).any():
                errors[row, column] = error[known].mean()
                motions[row, column] = measured[known].std(axis=0).mean()
    return errors / np.maximum(motions.mean(axis=0), 1e-12)


def _draw(axes: Axes, channel: str, curves: _Curves) -> bool:
    """Draw one panel, and say whether it shows the whole log."""
    segment = np.searchsorted(curves.restarts, curves.time, "right")
    # Around the first held-out row, as much as stays legible.
    first = np.clip(
        segment[curves.held_out.argmax()] - _MOST_SEGMENTS // 2,
        segment[0],
        max(segment[0], segment[-1] - _MOST_SEGMENTS + 1),
    )
    inside = np.flatnonzero((segment >= first) & (segment < first + _MOST_SEGMENTS))
    inside = inside[: 20 * MOST_POINTS]
    rows = inside[thinned(len(inside))]
    time, breaks = curves.time[rows], np.flatnonzero(np.diff(segment[rows])) + 1
    for index in range(curves.measured.shape[1]):
        entry: dict[str, Any] = {"color": COLORS[index % len(COLORS)]}
        for part, look in _LOOKS.items():
            values = getattr(curves, part)[rows, index]
            if part == "measured":
                # A slower sensor has no two values in a row, and would leave no line.
                points = time[~np.isnan(values)], values[~np.isnan(values)]
            else:
                points = np.insert(time, breaks, np.nan), np.insert(values, breaks, np.nan)
            axes.plot(*points, **(look | entry if curves.measured.shape[1] > 1 else look))

    # The original model may be wrong by any amount, so it does not set the scale.
    seen = np.concatenate([curves.measured[rows], curves.after[rows]])
    if np.isfinite(seen).any() and (span := np.ptp(seen := seen[np.isfinite(seen)])) > 0:
        axes.set_ylim(seen.min() - 0.15 * span, seen.max() + 0.15 * span)
    held_out = curves.held_out[rows].astype(bool)
    shade: dict[str, Any] = {"color": _HELD_OUT, "linewidth": 0, "zorder": 0}
    axes.fill_between(time, 0, 1, held_out, transform=axes.get_xaxis_transform(), **shade)
    is_quaternion = curves.measured.shape[1] == 4 and curves.unit == "rad"
    title(axes, channel, "xyzw" if is_quaternion else curves.unit)
    return len(inside) == len(curves.time)
