"""Put a log's rows in order of time, one row for each time."""

import numpy as np

from spinfit.sysid.logs.table import Column

_MOST_CLASHES = 0.05
_MOST_RESTARTS = 0.1
_ROUGHER = 3.0
_STRAY = 1e5  # times the span of most rows


def in_order(
    clock: Column, time: np.ndarray, values: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return strictly rising times, shape (T,), and their values, shape (T, columns).

    Rows of one time are merged, so repeated rows count once and sensors that write a row each
    share one. Where they disagree the value is left out, as NaN.
    """
    rows = np.flatnonzero(~np.isnan(time))
    if len(rows) < len(time):
        notes.append(f"Rows left out as they have no time: {len(time) - len(rows)}.")
    rows = _without_strays(time, rows, notes)
    if (np.diff(time[rows]) > 0).all():
        return time[rows], values[rows]

    ordered = rows[np.argsort(time[rows], kind="stable")]
    _refuse_restarts(clock, time, values, rows, ordered)
    times, starts = np.unique(time[ordered], return_index=True)
    lowest = np.fmin.reduceat(values[ordered], starts)
    clashes = lowest < np.fmax.reduceat(values[ordered], starts)
    clashing = np.flatnonzero(clashes.any(axis=1))
    if len(clashing) > max(1, _MOST_CLASHES * len(times)):
        first, second = ordered[starts[clashing[0]] :][:2]
        raise clock.error(
            f"this row and {clock.where(first)} have one time and different values, as at "
            f"{len(clashing) - 1} more times. Write the time with more digits.",
            second,
        )
    if len(clashing):
        notes.append(f"Times left out as they have two different values: {len(clashing)}.")
    return times, np.where(clashes, np.nan, lowest)


def _without_strays(time: np.ndarray, rows: np.ndarray, notes: list[str]) -> np.ndarray:
    """Leave out the odd row from before the clock was set, such as a zero among Unix times."""
    if not len(rows):
        return rows
    early, late = np.quantile(time[rows], [0.1, 0.9], method="nearest")
    stray = np.abs(time[rows] - early) > _STRAY * (late - early)
    if early == late or not stray.any():
        return rows
    notes.append(f"Rows left out as their time is far from all others: {stray.sum()}.")
    return rows[~stray]


def _refuse_restarts(
    clock: Column, time: np.ndarray, values: np.ndarray, rows: np.ndarray, ordered: np.ndarray
) -> None:
    """Raise if sorting would shuffle separate runs into each other, which makes signals jagged."""
    back = np.flatnonzero(np.diff(time[rows]) < 0)
    if not 0 < len(back) <= max(1, _MOST_RESTARTS * len(rows)):
        return
    for signal in values.T:
        if _travel(signal[ordered]) > _ROUGHER * _travel(signal[rows]):
            raise clock.error(
                "the time starts again here, so the file holds several runs. "
                "Save each run as a file of its own.",
                rows[back[0] + 1],
            )


def _travel(signal: np.ndarray) -> float:
    return float(np.abs(np.diff(signal[~np.isnan(signal)])).sum())
