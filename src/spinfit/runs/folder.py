"""A run folder, written atomically and without pickles."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy

from spinfit.errors import SpinfitError

FORMAT_VERSION = 1
_CONFIG = "config.json"
# Lists what the job wrote, so that overwriting a run spares the user's own files in its folder.
_MANIFEST = ".written"


@dataclass(frozen=True)
class RunFolder:
    """One job's folder. File names are relative to it and may have subfolders."""

    path: Path
    job: str
    config: dict[str, Any]

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str] | None,
        job: str,
        config: Mapping[str, Any],
        *,
        overwrite: bool = False,
    ) -> Self:
        """Start a run at ``path``, or in a new folder under ``runs/``.

        Call this once the job's input has been checked: with ``overwrite`` it removes the files of
        the run that is there.
        """
        folder = _fresh_folder(job) if path is None else Path(path)
        cls.check_free(folder, overwrite=overwrite)
        _remove_run(folder)
        run = cls(folder, job, _plain(config))
        run.write_json(_CONFIG, {"format": FORMAT_VERSION, "job": job, "config": run.config})
        return run

    @staticmethod
    def check_free(path: str | os.PathLike[str] | None, *, overwrite: bool = False) -> None:
        """Raise if :meth:`create` would refuse ``path``, so that a long job can fail early."""
        folder = Path("runs" if path is None else path)
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise SpinfitError(
                f"{nearest} is not a folder that can be written to. Choose another --out."
            )
        if path is None or not folder.exists():
            return
        if (folder / _MANIFEST).exists():
            if not overwrite:
                raise SpinfitError(
                    f"{folder} already holds a run. Choose another --out, or pass --overwrite."
                )
        elif any(folder.iterdir()):
            raise SpinfitError(f"{folder} holds other files. Give --out a new or empty folder.")

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Open an existing run."""
        folder = Path(path)
        if not (folder / _CONFIG).is_file():
            raise SpinfitError(f"{folder} is not a run folder: it has no {_CONFIG}.")
        match cls(folder, "", {}).read_json(_CONFIG):
            case {"format": int(version)} if version > FORMAT_VERSION:
                raise SpinfitError(
                    f"{folder} has format version {version}, and this spinfit reads up to "
                    f"{FORMAT_VERSION}. Upgrade spinfit."
                )
            case {"format": int(), "job": str(job), "config": dict(config)}:
                return cls(folder, job, config)
        raise SpinfitError(f"{folder / _CONFIG} is damaged, or was not written by spinfit.")

    def has(self, name: str) -> bool:
        """Say whether the run holds this file."""
        return (self.path / name).is_file()

    def write_bytes(self, name: str, data: bytes) -> Path:
        """Write a file so that a reader sees all of it or none of it."""
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if not target.exists():
            with (self.path / _MANIFEST).open("a", encoding="utf-8") as manifest:
                manifest.write(name + "\n")
        partial = target.with_name(f".{target.name}.partial")
        try:
            partial.write_bytes(data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        return target

    def write_text(self, name: str, text: str) -> Path:
        """Write UTF-8 text."""
        return self.write_bytes(name, text.encode())

    def write_json(self, name: str, value: Any) -> Path:
        """Write strict JSON: arrays become lists, and numbers that are not finite become null."""
        return self.write_text(name, json.dumps(_plain(value), indent=1) + "\n")

    def write_arrays(self, name: str, arrays: Mapping[str, Any]) -> Path:
        """Write named arrays as safetensors."""
        contiguous = {key: np.asarray(value, order="C") for key, value in arrays.items()}
        return self.write_bytes(name, safetensors.numpy.save(contiguous))

    def read_bytes(self, name: str) -> bytes:
        """Read a file of the run."""
        if not self.has(name):
            raise SpinfitError(f"{self.path} has no {name}: the job did not get that far.")
        return (self.path / name).read_bytes()

    def read_json(self, name: str) -> Any:
        """Read a file written by :meth:`write_json`."""
        try:
            return json.loads(self.read_bytes(name))
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise SpinfitError(f"{self.path / name} is damaged: {error}") from error

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        """Read a file written by :meth:`write_arrays`."""
        try:
            return safetensors.numpy.load(self.read_bytes(name))
        except safetensors.SafetensorError as error:
            raise SpinfitError(f"{self.path / name} is damaged: {error}") from error


def _fresh_folder(job: str) -> Path:
    stem = f"{job}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return folder


def _remove_run(folder: Path) -> None:
    manifest = folder / _MANIFEST
    if not manifest.exists():
        return
    written = set(manifest.read_text(encoding="utf-8").splitlines())
    # Walking the folder keeps an edited manifest from reaching outside it. Children come first.
    for entry in sorted(folder.rglob("*"), reverse=True):
        name = entry.relative_to(folder).as_posix()
        if name in written:
            entry.unlink()
        elif any(file.startswith(name + "/") for file in written) and not any(entry.iterdir()):
            entry.rmdir()
    manifest.unlink()


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
