"""Put the starter spec together, and write it."""

import os
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spinfit.errors import SpinfitError
from spinfit.sim.fields import load_model
from spinfit.sim.mujoco_simulator import MujocoSimulator
from spinfit.sysid.logs.cells import decimal_mark, to_times
from spinfit.sysid.logs.formats import read_table
from spinfit.sysid.logs.table import Table
from spinfit.sysid.logs.units import likely_time_unit, to_seconds
from spinfit.sysid.starter import unknowns, wiring
from spinfit.sysid.starter.columns import Columns
from spinfit.sysid.starter.entries import Entry, toml


@dataclass(frozen=True)
class Starter:
    """The written spec, and its lines that the user must check before using it."""

    path: Path
    doubts: tuple[str, ...]


def write_starter(
    model: str | os.PathLike[str],
    log: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] = "spec.toml",
    *,
    overwrite: bool = False,
) -> Starter:
    """Write a spec for a model into ``out``: a ``.toml`` file, or a folder for ``spec.toml``."""
    target = Path(out)
    if target.suffix.lower() != ".toml":
        if target.is_file():
            raise SpinfitError(f"{target} is a file, and not a spec. Give --out a .toml file.")
        target /= "spec.toml"
    if target.exists() and not overwrite:
        raise SpinfitError(f"{target} already exists. Choose another --out, or pass --overwrite.")
    lines = _lines(Path(model), None if log is None else read_table(log), target.parent)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text("\n".join(map(str, lines)).rstrip() + "\n", encoding="utf-8")
    doubts = [str(line) for line in lines if isinstance(line, Entry) and line.doubt]
    return Starter(target, tuple(doubts))


def _lines(path: Path, table: Table | None, folder: Path) -> list[str | Entry]:
    source, model = load_model(path)
    log = None if table is None else Columns(table.names)
    clock, units = _clock(table, log)
    names = MujocoSimulator(source, {}, ["body.world.pos"], threads=1).controls
    controls = wiring.controls(model, names, log)
    observe = wiring.observations(model, log)
    if not observe:
        raise SpinfitError(f"{path} has nothing to observe: it needs a named joint or moving body.")
    observed = [entry.key for entry in observe if entry.active]
    spaced: list[str | Entry] = []
    for group in unknowns.parameters(model, observed):
        spaced += [*group, ""]
    relative = Path(os.path.relpath(path.parent.resolve(), folder.resolve()), path.name)

    lines: list[str | Entry] = [
        "# A spec for `spinfit design` and `spinfit identify`. Paths are relative to this file.",
        Entry("model", relative.as_posix()),
        "",
        *_section(
            "parameters",
            "The unknowns. `set` names one field of the model, or a list of fields that share the "
            "value. Each range must hold the true value; these are guesses from the model. Add "
            'scale = "log" for a range of several decades. Remove a # to fit more. Only elements '
            "with a name are listed.",
            spaced[:-1],
        ),
        *_section(
            "log",
            "Put the names of your log's columns on the right of each line below."
            if table is None
            else f"The log's columns: {', '.join(map(toml, table.names))}.",
            [clock],
        ),
    ]
    if controls:
        lines += _section("log.controls", "Each actuator, and the column of its command.", controls)
    lines += _section(
        "log.observe",
        "What was measured. A quaternion's columns are named one by one, so that their order is "
        "never guessed.",
        observe,
    )
    lines += _section(
        "log.units",
        'Columns that are not in SI units, such as "deg", "deg/s", "rpm", "mm" or "ms".',
        [units],
    )
    lines += _section(
        "noise",
        "Sensor noise, as standard deviations in SI units. `identify` estimates what is left out; "
        "`design` predicts better when it is stated.",
        [Entry(channel, 0.01, active=False) for channel in observed],
    )
    if names:
        lines += _section(
            "experiment",
            "What `design` may ask of the robot: seconds of motion, and rows a second.",
            [Entry("duration", 3), Entry("rate", 50)],
        )
        lines += _section(
            "experiment.controls",
            "Each control's range, and its largest change in a second. These are guesses from the "
            "model: set what is safe for your robot before you play any controls on it.",
            unknowns.control_limits(model, names),
        )
    return lines


def _section(name: str, comment: str, body: Sequence[str | Entry]) -> list[str | Entry]:
    wrapped = textwrap.wrap(comment, 98, break_long_words=False, break_on_hyphens=False)
    return [*(f"# {line}" for line in wrapped), f"[{name}]", *body, ""]


def _clock(table: Table | None, log: Columns | None) -> tuple[Entry, Entry]:
    """Return the line for the time's column, and that for its unit."""
    name = log.clock() if log else "time"
    unit = Entry(name or "time", "ms", active=False)
    if name is None:
        return Entry("time", "time", doubt="no such column was found: name the right one"), unit
    if table and log:
        log.take([name])
        column = table.select([name])[name]
        time, origin = to_times(column, decimal_mark([column]))
        try:
            if origin is not None:
                to_seconds(column, None, time, origin, [])
        except SpinfitError:
            unit = Entry(name, likely_time_unit(time), doubt="guessed from the time between rows")
    return Entry("time", name), unit
