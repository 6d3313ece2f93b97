"""Read a CSV or TSV log as a logger, a spreadsheet or a crash left it."""

import csv
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from spinfit.errors import SpinfitError
from spinfit.sysid.logs.header import Header, find_header, split, starts_like_a_number
from spinfit.sysid.logs.names import split_unit
from spinfit.sysid.logs.table import Column, Table

# Comments and code fences, but not a spreadsheet's #N/A or #DIV/0! in the first column.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|```)")
_NUMBER = re.compile(r"[-+]?\d*(?:[.,](\d*))?([eE][-+]?\d*)?")
_MOST_SHORT_ROWS = 0.1
_FEWEST_COMPARED, _MOST_COMPARED = 8, 200
_FULL_PRECISION = 12


def read_text(path: Path, wanted: Sequence[str]) -> Table:
    """Return the text cells of every column."""
    # Bytes that are not UTF-8 can only be in titles and names; a number is ASCII.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if not text.strip():
        raise SpinfitError(f"{path} is empty.")
    # A power cut leaves zeros where the last block should be.
    text = text.rstrip("\0")
    if "\0" in text:
        raise SpinfitError(f"{path} is not UTF-8 text. Save it as CSV (UTF-8), Parquet or NPZ.")
    try:
        return _parse(path, text.split("\n"), wanted)
    except (csv.Error, pl.exceptions.PolarsError) as error:
        cause = str(error).splitlines()[0]
        raise SpinfitError(f"{path} is not a readable table; check its quotes. {cause}") from error


def _parse(path: Path, lines: list[str], wanted: Sequence[str]) -> Table:
    header = find_header(lines, wanted)
    if header is None:
        expected = f", such as {', '.join(wanted[:4])}" if wanted else ""
        raise SpinfitError(
            f"{path} has no header. It needs a line of column names{expected}, "
            "above rows with one cell for each name."
        )
    separator = "\t" if header.separator == " " else header.separator
    rows = _rows(lines, header)
    units = [""] * len(header.names)
    # Under a header that is written as a comment, so is the row of units.
    if header.index + 1 < len(lines) and _COMMENT.match(below := lines[header.index + 1]):
        cells = split(below.lstrip("#% "), header.separator)
        units = cells if len(cells) == len(units) else units
    while rows and not any(map(starts_like_a_number, cells := split(rows[0][1], separator))):
        units = cells if len(cells) == len(units) else units
        del rows[0]

    notes = []
    if rows and rows[-1][0] == len(lines) and _is_cut(rows[-_MOST_COMPARED:], separator):
        notes.append(f"Line {rows.pop()[0]} is cut off, and was left out.")
    rows = _whole_rows(path, rows, header.names, separator, notes)
    if not rows:
        raise SpinfitError(f"{path} has a header and no rows.")

    frame = pl.read_csv(
        "\n".join(row for _, row in rows).encode(),
        has_header=False,
        separator=separator,
        schema={str(i): pl.String for i in range(len(header.names))},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
    )
    if frame.height != len(rows):
        raise csv.Error("A quoted cell does not end.")
    numbers = np.array([number for number, _ in rows])
    columns = [
        Column(path, name, cells, numbers, split_unit(name)[1] or unit.strip("[]()-") or None)
        for name, cells, unit in zip(header.names, frame, units, strict=True)
        if name
    ]
    return Table(path, columns, notes)


def _rows(lines: list[str], header: Header) -> list[tuple[int, str]]:
    """Return each row with its line number, without blank rows, comments and repeated headers."""
    # A logger that restarts writes its title and header again.
    preamble = {*lines[: header.index + 1], lines[header.index].lstrip("#% ")}
    blank = f' \t"{header.separator}'
    rows: list[tuple[int, str]] = []
    open_quote = False
    for number, line in enumerate(lines[header.index + 1 :], header.index + 2):
        if open_quote:
            rows[-1] = (rows[-1][0], f"{rows[-1][1]} {line}")
            open_quote = line.count('"') % 2 == 0
            continue
        line = line.lstrip("\ufeff")
        if not line.strip(blank) or line in preamble or _COMMENT.match(line):
            continue
        if header.separator == " ":
            line = "\t".join(line.split())
        rows.append((number, line))
        open_quote = line.count('"') % 2 == 1
    if open_quote and rows[-1][0] < len(lines) - 1:
        raise csv.Error(f"The quote on line {rows[-1][0]} is never closed.")
    return rows


def _whole_rows(
    path: Path, rows: list[tuple[int, str]], names: list[str], separator: str, notes: list[str]
) -> list[tuple[int, str]]:
    """Return the rows that have a cell for each name. Which cells a short row lacks is unknown."""
    width = max(i for i, name in enumerate(names) if name) + 1
    whole, short = [], []
    for number, row in rows:
        if '"' not in row and row.count(separator) + 1 == width:
            whole.append((number, row))
            continue
        cells = split(row, separator)
        if any(cells[len(names) :]):
            raise SpinfitError(
                f"{path}, line {number}: it has {len(cells)} cells under {width} names. If the "
                "numbers have decimal commas, separate the columns with semicolons."
            )
        if len(cells) >= width and row.count('"') % 2 == 0:
            whole.append((number, row))
        else:
            short.append((number, len(cells)))
    if len(short) > max(1, _MOST_SHORT_ROWS * len(rows)):
        raise SpinfitError(
            f"{path}, line {short[0][0]}: it has {short[0][1]} cells under {width} names, and "
            f"{len(short) - 1} more lines are short too. Write an empty cell for a missing value."
        )
    if short:
        more = f", as were {len(short) - 1} more" if len(short) > 1 else ""
        notes.append(f"Line {short[0][0]} is cut off, and was left out{more}.")
    return whole


def _is_cut(rows: list[tuple[int, str]], separator: str) -> bool:
    """Say whether the last row, which has no line end, stops inside its last number.

    Many whole files lack the last line end, so the number is compared with those above it.
    """
    *earlier, last = (split(row, separator)[-1] for _, row in rows)
    above = [match for cell in earlier if cell and (match := _NUMBER.fullmatch(cell))]
    this = _NUMBER.fullmatch(last)
    if this is None or not above:
        return False
    if not last:
        return all(earlier)
    if not last[-1].isdigit():
        return not all(match[0].endswith(".") for match in above)
    forms = {(len(match[1] or ""), len(match[2] or "")) for match in above}
    form = (len(this[1] or ""), len(this[2] or ""))
    if len(forms) == 1 and len(above) > 1 and max(max(forms)) > 2:
        return form not in forms
    if len(above) < _FEWEST_COMPARED:
        return False
    if not this[2] and form[0] < min(_FULL_PRECISION, *(decimals for decimals, _ in forms)):
        return True
    # Where the format varies, a lost digit or exponent shows as a leap in a shorter number.
    values = [float(m[0].replace(",", ".")) for m in (*above, this) if m[0][-1].isdigit()]
    *steps, leap = (abs(b - a) for a, b in pairwise(values))
    return len(last) < len(above[-1][0]) and leap > 2 * max(steps, default=0)
