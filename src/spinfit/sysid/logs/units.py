"""A column's unit: the one that the spec states, or else the one that the file states."""

import re

import numpy as np

from spinfit.sysid.logs.names import fold
from spinfit.sysid.logs.table import Column
from spinfit.sysid.spec import UNITS

_SPELLINGS = {
    r"°|degrees?|degs": "deg",
    r"radians?": "rad",
    r"milli(?=sec|met)": "m",
    r"micro(?=sec|met)|[\u00b5\u03bc]": "u",
    r"nano(?=sec)": "n",
    r"sec(ond)?s?": "s",
    r"met(er|re)s?": "m",
    r"(?<=/s)(²|2)": "^2",
    r"(?<=N)[ .*·]": "",
    r"^dps$": "deg/s",
}
# Only endings with one meaning: `x_cm` may be a centre of mass, and `v_ms` metres a second.
_TIME_ENDING = re.compile(r"_(ms|us|ns|msec|usec|nsec)$")
_VALUE_ENDING = re.compile(r"_(mm|deg|degrees|rpm|dps)(?:_per)?(?:_s)?$")
_TIME_UNITS = ("s", "ms", "us", "ns", "min")
# `(in)` may be an input, `(g)` grams, and a model may take percent as they are.
_UNCLEAR = {"in": "in", "g": "g0", "%": "%"}
# Unix time from 2001 to 2096, in seconds.
_UNIX_TIMES = (1e9, 4e9)
_SHORTEST_STEP = 1e-5
LONGEST_LOG_STEP = 0.99


def value_unit(column: Column, stated: str | None, notes: list[str]) -> str | None:
    """Return a key of ``UNITS`` for a column of values, or None where SI is assumed."""
    written = _written_unit(column, _VALUE_ENDING)
    if stated is None and written in _UNCLEAR:
        raise column.error(
            f"{written!r} may or may not be a unit to convert from. State "
            f'"{_UNCLEAR[written]}" under [log.units] in the spec, or take it out of the header.'
        )
    return _chosen(column, stated, None if written in _TIME_UNITS else written, notes)


def to_seconds(
    column: Column,
    stated: str | None,
    time: np.ndarray,
    origin: float,
    notes: list[str],
    longest_step: float = LONGEST_LOG_STEP,
) -> np.ndarray:
    """Return plain numbers, counted from ``origin``, as seconds."""
    written = _written_unit(column, _TIME_ENDING)
    unit = _chosen(column, stated, written if written in _TIME_UNITS else None, notes)
    if unit is None and _usual_step(time) > longest_step:
        unit = _unix_unit(origin, step := _usual_step(time))
        if unit is None:
            likely = likely_time_unit(time)
            raise column.error(
                f"its rows are {step:g} apart, which does not look like seconds. State the unit, "
                f'as "{likely}" or "s", under [log.units] in the spec or in the header: '
                f"{column.name} [{likely}]."
            )
    # Dividing by 1000 is exact where multiplying by 0.001 is not.
    factor = UNITS[unit or "s"]
    return time / round(1 / factor) if factor < 1 else time * factor


def likely_time_unit(time: np.ndarray) -> str:
    """Return the unit that would make rows which are too far apart for seconds a robot's log."""
    step = _usual_step(time)
    return "ms" if step < 500 else "us" if step < 5e5 else "ns"


def _usual_step(time: np.ndarray) -> float:
    steps = np.diff(np.unique(time[~np.isnan(time)]))
    return float(np.median(steps)) if len(steps) else 0.0


def _written_unit(column: Column, ending: re.Pattern[str]) -> str | None:
    written = column.unit
    if written is None and (match := ending.search(fold(column.name))):
        written = match[1]
    for pattern, spelling in _SPELLINGS.items():
        written = written and re.sub(pattern, spelling, written, flags=re.IGNORECASE)
    return written.lower() if written and written not in UNITS else written


def _chosen(
    column: Column, stated: str | None, written: str | None, notes: list[str]
) -> str | None:
    if not written or written not in UNITS:
        return stated
    if stated is None and UNITS[written] != 1:
        notes.append(f"Column {column.name!r} was converted from {written}.")
    elif stated is not None and UNITS[stated] != UNITS[written]:
        notes.append(
            f"Column {column.name!r} was read in the spec's {stated}; the file says {written}."
        )
    return stated or written


def _unix_unit(origin: float, step: float) -> str | None:
    for unit in ("ms", "us", "ns"):
        is_a_date = _UNIX_TIMES[0] <= origin * UNITS[unit] < _UNIX_TIMES[1]
        if is_a_date and _SHORTEST_STEP <= step * UNITS[unit] <= LONGEST_LOG_STEP:
            return unit
    return None
