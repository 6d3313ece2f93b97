"""Control files: a ``time`` column in seconds, and one column for each actuator."""

import os
from collections.abc import Sequence

import numpy as np
import polars as pl

from spinfit.errors import SpinfitError
from spinfit.sysid.log import Log
from spinfit.sysid.logs.formats import read_table
from spinfit.sysid.logs.names import as_text
from spinfit.sysid.logs.signals import read_signals
from spinfit.sysid.logs.units import LONGEST_LOG_STEP
from spinfit.sysid.spec import Spec

_TIME = "time"
# Controls that are typed by hand may be held for seconds. Many rows so far apart are not seconds.
_MOST_TYPED_ROWS, _LONGEST_TYPED_STEP = 50, 9.9


def read_controls(path: str | os.PathLike[str], spec: Spec, actuators: Sequence[str] = ()) -> Log:
    """Read a control file, or the controls in a log, as a log with nothing observed.

    The actuators that the spec's experiment moves (or else that it logs) must have a column.
    Those that it logs and any further ``actuators`` are read if they have one. A control file
    with fewer rows than the experiment's rate gets the rows between.
    """
    layout = spec.log
    needed = list(spec.experiment.controls if spec.experiment else layout.controls)
    known = list(dict.fromkeys([*needed, *layout.controls, *actuators]))
    table = read_table(path, [_TIME, *known, *layout.all_columns])
    # The spec's units describe the robot's logs. A control file is in SI, as `design` writes it.
    is_log = all(table.find(name) for name in layout.all_columns)
    units: dict[str, str | None] = {}

    def column(own: str, logged: str | None) -> str:
        if logged is None or not table.find(logged) or (table.find(own) and not is_log):
            return own
        if logged in layout.units:
            units[logged] = layout.units[logged]
        return logged

    clock = column(_TIME, layout.time)
    columns = {name: column(name, layout.controls.get(name)) for name in known}
    columns = {name: own for name, own in columns.items() if name in needed or table.find(own)}
    # An actuator's own name, such as `fan_rpm`, says nothing about its column's unit.
    units |= {n: None for n, own in columns.items() if n == own and not is_log and own not in units}
    if not columns:
        raise SpinfitError(f"{table.path} has no column that is named after an actuator.")
    typed = len(table.select([clock])[clock].cells) <= _MOST_TYPED_ROWS
    longest = _LONGEST_TYPED_STEP if typed else LONGEST_LOG_STEP
    signals = read_signals(table, clock, list(columns.values()), units, longest_step=longest)
    controls = {name: signals.values[own] for name, own in columns.items()}
    plan = Log(table.path.name, signals.time, controls, notes=tuple(signals.notes))
    return plan if is_log or spec.experiment is None else _at_rate(plan, spec.experiment.rate)


def _at_rate(plan: Log, rate: float) -> Log:
    """Repeat the rows that are held for several ticks, as the robot's log will have them."""
    steps = np.diff(plan.time)
    ticks = np.maximum(1, np.floor(steps * rate + 1e-6).astype(int))
    rows = np.repeat(np.arange(len(plan.time)), np.append(ticks, 1))
    time = plan.time[rows] + (np.arange(len(rows)) - np.searchsorted(rows, rows)) / rate
    return Log(plan.name, time, {n: own[rows] for n, own in plan.controls.items()}, {}, plan.notes)


def controls_csv(controls: Log) -> str:
    """Return a control file that :func:`read_controls` reads back exactly."""
    if _TIME in controls.controls:
        raise SpinfitError(f"an actuator cannot be named {_TIME!r}, like the column of times.")
    columns = {as_text(name): values for name, values in controls.controls.items()}
    return pl.DataFrame({_TIME: controls.time, **columns}).write_csv()
