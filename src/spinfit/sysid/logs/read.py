"""Read a log by its spec, and catch the mistakes that its own numbers show."""

import os

import numpy as np

from spinfit.errors import SpinfitError
from spinfit.sysid.log import Log
from spinfit.sysid.logs.formats import read_table
from spinfit.sysid.logs.signals import Signals, read_signals
from spinfit.sysid.logs.table import Table
from spinfit.sysid.spec import LogSpec, QuaternionColumns, Spec

_LENGTH_TOLERANCE = 0.1
_FEWEST_ROWS_TO_COMPARE = 20
_SAME_SHAPE = 0.95
# Below the 9.5 of rpm against rad/s, and far above any error of calibration or filtering.
_OTHER_SCALE = 5.0


def read_log(path: str | os.PathLike[str], spec: Spec) -> Log:
    """Read a CSV, TSV, Parquet or NPZ log into SI units, with quaternions in xyzw order.

    What was left out, such as empty cells or a cut-off last line, is counted in ``notes``.
    """
    layout = spec.log
    table = read_table(path, layout.all_columns)
    measured = [column for channel in layout.observe for column in layout.columns(channel)]
    signals = read_signals(table, layout.time, [*layout.controls.values(), *measured], layout.units)
    observed = {}
    for channel, columns in layout.observe.items():
        values = np.column_stack([signals.values[name] for name in layout.columns(channel)])
        if isinstance(columns, QuaternionColumns):
            _drop_non_rotations(table, layout.columns(channel), values, signals.notes)
        observed[channel] = values
    for channel in layout.observe:
        _check_rate(layout, channel, signals)
    controls = {actuator: signals.values[name] for actuator, name in layout.controls.items()}
    return Log(table.path.name, signals.time, controls, observed, tuple(signals.notes))


def _drop_non_rotations(
    table: Table, names: tuple[str, ...], quaternions: np.ndarray, notes: list[str]
) -> None:
    """Blank the rows that are not rotations; a tracker that loses its target writes zeros."""
    length = np.linalg.norm(quaternions, axis=1)
    unit = np.abs(length - 1) <= _LENGTH_TOLERANCE
    others = length[~unit & (length > 0)]
    listed = ", ".join(map(repr, names))
    if len(others) >= unit.sum():
        found = f"{np.median(others):.3g}" if len(others) else "zero or missing"
        raise SpinfitError(
            f"{table.path}, columns {listed}: a quaternion has length 1, and theirs is {found}. "
            "Check that these are the four columns of one orientation."
        )
    if count := (~unit & ~np.isnan(length)).sum():
        notes.append(f"Rows left out of {listed} as they are not unit quaternions: {count}.")
    quaternions[~unit] = np.nan


def _check_rate(layout: LogSpec, channel: str, signals: Signals) -> None:
    """Raise if a position follows its logged velocity in shape but not in scale."""
    if not channel.endswith(".pos"):
        return
    stem = channel.removesuffix(".pos")
    rate = next((c for c in (f"{stem}.vel", f"{stem}.linvel_world") if c in layout.observe), None)
    if rate is None or len(layout.columns(rate)) != len(layout.columns(channel)):
        return
    for position, velocity in zip(layout.columns(channel), layout.columns(rate), strict=True):
        slope = np.diff(signals.values[position]) / np.diff(signals.time)
        logged = (signals.values[velocity][1:] + signals.values[velocity][:-1]) / 2
        known = ~np.isnan(slope + logged)
        if known.sum() < _FEWEST_ROWS_TO_COMPARE:
            continue
        slope_size, logged_size = np.linalg.norm(slope[known]), np.linalg.norm(logged[known])
        if slope[known] @ logged[known] <= _SAME_SHAPE * slope_size * logged_size:
            continue
        ratio = slope_size / logged_size
        if not 1 / _OTHER_SCALE < ratio < _OTHER_SCALE:
            raise signals.columns[position].error(
                f"it changes {ratio:.3g} times as fast as its velocity {velocity!r} says. One of "
                'the two, or the time, is not in SI units: state its unit, such as "deg", "mm", '
                '"rpm" or "ms", under [log.units] in the spec.'
            )
