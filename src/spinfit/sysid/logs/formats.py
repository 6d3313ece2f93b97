"""Open a log of any supported format as a table."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from spinfit.errors import SpinfitError
from spinfit.sysid.logs.names import split_unit
from spinfit.sysid.logs.table import Column, Table
from spinfit.sysid.logs.text import read_text

_TEXT_SUFFIXES = (".csv", ".tsv")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_LOG_SUFFIXES = (*_TEXT_SUFFIXES, *_PARQUET_SUFFIXES, ".npz")
# Wider arrays are images or scans, which no spec names entry by entry.
_WIDEST_ARRAY = 512


def find_logs(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Return the given files, and the logs directly inside the given folders, each once."""
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        found = [path]
        if path.is_dir():
            found = sorted(
                file
                for file in path.iterdir()
                if file.suffix.lower() in _LOG_SUFFIXES
                and not file.name.startswith(".")
                and file.is_file()
            )
            if not found:
                raise SpinfitError(f"{path} holds no {', '.join(_LOG_SUFFIXES)} file.")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def read_table(path: str | os.PathLike[str], wanted: Sequence[str] = ()) -> Table:
    """Read a file's columns. The ``wanted`` names help to find a text file's header."""
    file = Path(path)
    if not file.is_file():
        raise SpinfitError(f"{file} is a folder." if file.is_dir() else f"{file} does not exist.")
    if file.suffix.lower() in _PARQUET_SUFFIXES:
        series = _parquet_series(file)
    elif file.suffix.lower() == ".npz":
        series = _npz_series(file, wanted)
    else:
        return read_text(file, wanted)
    flat = [leaf for item in series for leaf in _flatten(item)]
    return Table(file, [Column(file, s.name, s, unit=split_unit(s.name)[1]) for s in flat])


def _parquet_series(file: Path) -> list[pl.Series]:
    try:
        # An open file keeps Polars from reading the name as a pattern or an address.
        with file.open("rb") as stream:
            return pl.read_parquet(stream).get_columns()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise SpinfitError(f"{file} is damaged, or is not a Parquet file: {error}") from error


def _npz_series(file: Path, wanted: Sequence[str]) -> list[pl.Series]:
    series = []
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            for name in arrays.files:
                try:
                    series += _array_series(name, np.asarray(arrays[name]))
                except ValueError as error:
                    if any(column.partition("[")[0] == name for column in wanted):
                        raise SpinfitError(
                            f"{file}, array {name!r}: {error}. Save it as an array of numbers."
                        ) from error
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise SpinfitError(f"{file} is damaged, or is not an NPZ file: {error}") from error
    return series


def _array_series(name: str, array: np.ndarray) -> list[pl.Series]:
    if array.dtype.names:
        return [s for field in array.dtype.names for s in _array_series(field, array[field])]
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufMmU":
        return []
    if array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[ns]")
    array = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("="))
    return [pl.Series(name, array)]


def _flatten(series: pl.Series) -> Iterator[pl.Series]:
    """Yield ``q[0]``, ``q[1]``, ... for a column of vectors, and ``pose.x`` for one of records."""
    if isinstance(series.dtype, pl.Struct):
        for part in series.struct.unnest():
            yield from _flatten(part.alias(f"{series.name}.{part.name}"))
    elif isinstance(series.dtype, pl.Array | pl.List):
        vectors = series.arr.to_list() if isinstance(series.dtype, pl.Array) else series
        width = int(vectors.list.len().fill_null(0).to_numpy().max(initial=0))
        if width == 1:
            yield from _flatten(vectors.list.first())
        for i in range(width if width <= _WIDEST_ARRAY else 0):
            yield from _flatten(vectors.list.get(i, null_on_oob=True).alias(f"{series.name}[{i}]"))
    else:
        yield series
