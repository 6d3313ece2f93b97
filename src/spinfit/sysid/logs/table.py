"""A file's columns before any spec gives them a meaning."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from spinfit.errors import SpinfitError, unknown_name
from spinfit.sysid.logs.names import matches


@dataclass(frozen=True)
class Column:
    """One column: text cells from a text file, or typed values from a binary one."""

    path: Path
    name: str
    cells: pl.Series
    lines: np.ndarray | None = None  # each cell's line in a text file, from 1
    unit: str | None = None  # as the file states it

    def where(self, row: int) -> str:
        """Say where a cell is, for a message."""
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def error(self, cause: str, row: int | None = None) -> SpinfitError:
        """Return an error that names the file, the column and, if given, the row."""
        place = "" if row is None else f", {self.where(row)}"
        return SpinfitError(f"{self.path}, column {self.name!r}{place}: {cause}")


@dataclass(frozen=True)
class Table:
    """A file's columns, and what was left out while reading it."""

    path: Path
    columns: list[Column]
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The columns' names, as the file spells them."""
        return [column.name for column in self.columns]

    def find(self, name: str) -> Column | None:
        """Return the column that a user means by ``name``, if there is one."""
        found = [self.columns[i] for i in matches(name, self.names)]
        if any(not other.cells.equals(found[0].cells) for other in found[1:]):
            raise SpinfitError(
                f"{self.path}: column {name!r} could be any of "
                f"{', '.join(repr(column.name) for column in found)}, and their values differ. "
                "Give each column a name of its own."
            )
        return found[0] if found else None

    def select(self, names: list[str]) -> dict[str, Column]:
        """Return the named columns, which all have one length."""
        chosen: dict[str, Column] = {}
        for name in dict.fromkeys(names):
            column = self.find(name)
            # With only `q` in the file, `Q` is missing; it is not a second spelling of `q`.
            if column is None or (column.name != name and column.name in names):
                raise SpinfitError(f"{self.path}: {unknown_name('column', name, self.names)}")
            chosen[name] = column
        first, *others = chosen.values()
        for column in others:
            if len(column.cells) != len(first.cells):
                raise column.error(
                    f"it has {len(column.cells)} values, and {first.name!r} has {len(first.cells)}."
                )
        return chosen
