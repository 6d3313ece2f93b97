"""The chosen columns of a table as numbers in SI units, on a rising time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spinfit.errors import SpinfitError
from spinfit.sysid.logs.cells import decimal_mark, to_numbers, to_times
from spinfit.sysid.logs.table import Column, Table
from spinfit.sysid.logs.timeline import in_order
from spinfit.sysid.logs.units import LONGEST_LOG_STEP, to_seconds, value_unit
from spinfit.sysid.spec import UNITS


@dataclass(frozen=True)
class Signals:
    """``time`` in seconds and each column's ``values``, all of shape (T,). NaN is missing."""

    time: np.ndarray
    values: dict[str, np.ndarray]
    columns: dict[str, Column]
    notes: list[str]


def read_signals(
    table: Table,
    clock: str,
    names: Sequence[str],
    units: Mapping[str, str | None],
    *,
    longest_step: float = LONGEST_LOG_STEP,
) -> Signals:
    """Read the columns ``names`` against the column ``clock``.

    ``units`` overrides what a column's name implies; None stands for SI.
    Rows further apart than ``longest_step`` are taken as seconds only if a unit says so.
    """
    names = list(dict.fromkeys(names))
    columns = table.select([clock, *names])
    notes = list(table.notes)
    mark = decimal_mark(list(columns.values()))
    time, origin = to_times(columns[clock], mark)
    if origin is not None:
        time = to_seconds(columns[clock], units.get(clock), time, origin, notes, longest_step)
    values = np.empty((len(time), len(names)))
    for i, name in enumerate(names):
        as_written = name in units and units[name] is None and columns[name].name == name
        unit = None if as_written else value_unit(columns[name], units.get(name), notes)
        values[:, i] = to_numbers(columns[name], mark) * (UNITS[unit] if unit else 1.0)

    time, values = in_order(columns[clock], time, values, notes)
    if len(time) < 2:
        raise SpinfitError(f"{table.path} needs at least two rows with different times.")
    missing = dict(zip(names, np.isnan(values).sum(axis=0), strict=True))
    for name, count in missing.items():
        if count == len(time):
            raise columns[name].error("it has no values. Fill it, or take it out of the spec.")
    if counts := ", ".join(f"{count} in {name!r}" for name, count in missing.items() if count):
        notes.append(f"Empty or NaN cells left out: {counts}.")
    return Signals(time, dict(zip(names, values.T.copy(), strict=True)), columns, notes)
