"""Turn a column's cells into numbers and times."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from spinfit.sysid.logs.table import Column

_PADDING = ' \t"\u00a0'
_MISSING = r"(?i)^(|-+|\?|n/?a|null|none|nat|missing|-?nan\(\w*\)|#n/a|#[a-z/0]+[!?])$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}([.,]\d{3})+$"
_TIMESTAMP_FORMATS = ("%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f")
_DAY = 86_400 * 10**9
# From here on a float's own rounding nears a nanosecond, so the origin comes off in decimal.
_LARGE_TIME = 1e5


def decimal_mark(columns: Sequence[Column]) -> str | None:
    """Return the mark of the numbers that read in one way only, such as 0,5 but not 1,500."""
    texts = [column.cells.head(1000) for column in columns if column.cells.dtype == pl.String]
    if not texts:
        return None
    cells = pl.concat(texts).str.strip_chars(_PADDING)
    plain = cells.filter(~cells.str.contains(_GROUPED))
    return next((m for m in ",." if plain.str.contains(rf"^\D?\d*[{m}]\d+([eE].*)?$").any()), None)


def to_numbers(column: Column, mark: str | None) -> np.ndarray:
    """Return floats, shape (rows,), with NaN for each cell that is empty or not finite."""
    cells = _number_cells(column, mark)
    values = cells.cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def to_times(column: Column, mark: str | None) -> tuple[np.ndarray, float | None]:
    """Return the times since the earliest one, shape (rows,), with NaN for empty cells.

    Plain numbers keep their unit and come with the earliest one. Timestamps give seconds and None.
    """
    nanoseconds = _nanoseconds(column)
    if nanoseconds is not None:
        return (nanoseconds - nanoseconds.min()).cast(pl.Float64).to_numpy() / 1e9, None
    values = to_numbers(column, mark)
    if np.isnan(values).all():
        return values, 0.0
    origin = float(np.nanmin(values))
    if abs(origin) < _LARGE_TIME or column.cells.dtype.is_float():
        return values - origin, origin
    exact = _number_cells(column, mark).cast(pl.Decimal(38, 12), strict=False)
    return (exact - exact.min()).cast(pl.Float64).to_numpy(), origin


def _number_cells(column: Column, mark: str | None) -> pl.Series:
    """Return cells that cast to numbers, with null for the missing ones."""
    cells = column.cells
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells
    if cells.dtype != pl.String:
        raise column.error(f"it holds {cells.dtype} values, not numbers.")
    if mark != "," and cells.cast(pl.Float64, strict=False).null_count() == cells.null_count():
        return cells
    text = cells.str.normalize("NFKC").str.strip_chars(_PADDING).str.replace_all("\u2212", "-")
    text = text.set(text.str.contains(_MISSING).fill_null(False), None)
    _refuse_thousands(column, text, mark)
    text = text.str.replace(",", ".", literal=True)
    text = text.str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")
    unread = (text.cast(pl.Float64, strict=False).is_null() & text.is_not_null()).arg_true()
    if len(unread):
        raise column.error(
            f"{cells[unread[0]]!r} is not a number. Correct the cell, or empty it.", unread[0]
        )
    return text


def _refuse_thousands(column: Column, text: pl.Series, mark: str | None) -> None:
    """Raise where 1,500 or 1.500 could as well be fifteen hundred."""
    other = "." if mark == "," else ","
    marked = text.str.contains(other, literal=True).fill_null(False)
    if marked.any() and text.filter(marked).str.contains(_GROUPED).all():
        row = marked.arg_true()[0]
        raise column.error(
            f"the {other!r} in {text[row]!r} could mark decimals or thousands. "
            "Save the numbers without thousands separators.",
            row,
        )


def _nanoseconds(column: Column) -> pl.Series | None:
    """Return timestamps, clock times or durations as integers, or None for plain numbers."""
    cells = column.cells
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dt.epoch("ns")
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.total_nanoseconds()
    if cells.dtype == pl.Time:
        return _across_midnight(cells.to_physical())
    if cells.dtype != pl.String or not cells.head(20).str.contains(":", literal=True).any():
        return None
    text = cells.str.strip_chars(_PADDING).str.replace(",", ".", literal=True)
    text = text.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r" ?UTC$", "Z")
    text = text.str.replace(r"^(\d{4})/(\d+)/", "$1-$2-").str.replace("^0 days ", "")
    readings = [
        text.str.to_datetime(form, time_unit="ns", strict=False).dt.epoch("ns")
        for form in _TIMESTAMP_FORMATS
    ]
    readings.append(_across_midnight(text.str.to_time("%H:%M:%S%.f", strict=False).to_physical()))
    best = min(readings, key=pl.Series.null_count)
    unread = (best.is_null() & ~text.str.contains(_MISSING)).arg_true()
    if len(unread):
        raise column.error(
            f"{cells[unread[0]]!r} is not a time like the others. Write numbers, or ISO 8601 "
            "timestamps such as 2025-01-31T14:05:09.250Z.",
            unread[0],
        )
    return best


def _across_midnight(clock: pl.Series) -> pl.Series:
    if clock.null_count() == len(clock):
        return clock
    return (clock - clock.drop_nulls()[0] + _DAY // 2) % _DAY
