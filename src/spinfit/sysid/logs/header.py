"""Find the header and the separator of a text log, under whatever was written above them."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from spinfit.sysid.logs.names import fold, split_unit

# A space stands for any run of spaces and tabs.
_SEPARATORS = ("\t", ";", ",", "|", " ")
_DEEPEST_HEADER = 500
_NUMBER_START = re.compile(r"[-+\u2212]?[.,]?\d")


@dataclass(frozen=True)
class Header:
    """A header's line (from 0), its names, and the separator of the rows under it."""

    index: int
    names: list[str]
    separator: str


def split(line: str, separator: str) -> list[str]:
    """Return one line's cells, unquoted and trimmed."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def starts_like_a_number(cell: str) -> bool:
    """Tell values, timestamps included, from names."""
    return _NUMBER_START.match(cell) is not None


def find_header(lines: Sequence[str], wanted: Sequence[str]) -> Header | None:
    """Return the line that has most of the ``wanted`` names or, failing that, fits the rows."""
    sample = _data_line(lines)
    widths = {separator: len(split(sample, separator)) for separator in _SEPARATORS}
    targets = {fold(name) for name in wanted}
    best, best_score = None, (0, 0)
    for index, line in enumerate(lines[:_DEEPEST_HEADER]):
        # NumPy writes `# ` before a header, and rostopic `%`.
        bare = line.lstrip().lstrip("#%") if line.lstrip().startswith(("#", "%")) else line
        for separator in _SEPARATORS:
            names = split(bare, separator)
            # NumPy also lets a header with commas stand above rows with spaces.
            of_rows = separator
            if widths[separator] == 1 < len(names):
                of_rows = next((s for s in _SEPARATORS if widths[s] == len(names)), separator)
            spelt = {fold(form) for name in names for form in (name, split_unit(name)[0])}
            found = len(targets & spelt)
            words = {name for name in names if name and not starts_like_a_number(name)}
            fits = widths[of_rows] > 1 and abs(len(names) - widths[of_rows]) <= names.count("")
            is_names = 2 * len(words) >= len(names) and not (separator == " " and of_rows != " ")
            score = (found if found > 1 or fits else 0, len(words) if fits and is_names else 0)
            if score > best_score:
                best, best_score = Header(index, names, of_rows), score
        if targets and best_score[0] == len(targets) and best_score[1]:
            break
    return best


def _data_line(lines: Sequence[str]) -> str:
    """Return a typical row: of those with digits near the end, the one of median length."""
    rows = [line for line in lines[-50:] if re.search(r"\d", line) and line.lstrip()[0] not in "#%"]
    rows = [line for line in rows if not re.match(r"\W*[^\W\d]", line)] or rows
    return sorted(rows, key=len)[len(rows) // 2] if rows else ""
