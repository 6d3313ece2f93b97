"""Recognise a log's columns by the words in their names."""

import re
from collections.abc import Collection, Sequence

from spinfit.sysid.logs.names import split_unit

POSITION = {"pos", "position", "positions", "angle", "ang", "q", "qpos", "theta", "p"}
VELOCITY = {"vel", "velocity", "velocities", "speed", "dq", "qd", "qvel", "qdot", "omega", "v"}
TARGET = {"target", "des", "desired", "ref", "setpoint", "goal", "cmd", "command"}
COMMAND = {"u", "ctrl", "control", "action", "input", "cmd", "command"}
FORCE = {"tau", "torque", "force", "effort"}
ORIENTATION = {"q", "quat", "quaternion", "orientation", "rot", "rotation"}
_CLOCK = {"time", "t", "timestamp", "stamp", "times", "seconds", "datetime"}
# Words that say nothing about what a column holds.
_FILLERS = {
    *("meas", "measured", "actual", "raw", "joint", "field", "pose", "state"),
    *("s", "ms", "us", "ns", "sec", "m", "mm", "rad", "deg", "rpm", "nm"),
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_GLUED_AXIS = re.compile(r"(q|p|v|w|pos|vel|quat)([xyzw])")


def words(name: str) -> list[str]:
    """Split ``leftKnee_qx [m]`` into ``left``, ``knee``, ``q`` and ``x``."""
    found = [word.casefold() for word in _WORD.findall(split_unit(name)[0])]
    return [part for word in found for part in _unglued(word)]


def _unglued(word: str) -> tuple[str, ...]:
    match = _GLUED_AXIS.fullmatch(word)
    return match.groups() if match else (word,)


class Columns:
    """A log's column names. Each is handed out once, and only where nothing else fits as well."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._free = {name: words(name) for name in names}

    def take(self, names: Sequence[str]) -> None:
        """Mark columns as used."""
        for name in names:
            self._free.pop(name, None)

    def clock(self) -> str | None:
        """Return the column of times, preferring the plainest name."""
        found = [name for name, own in self._free.items() if _CLOCK & set(own)]
        return min(found, key=lambda name: len(self._free[name]), default=None)

    def named(
        self, owner: str, kinds: Collection[str], *, bare: bool, axis: str = ""
    ) -> str | None:
        """Return the one column that has the owner's name, any ``axis``, and words of ``kinds``.

        With ``bare`` it needs no such word.
        """
        found = []
        for name, own in self._free.items():
            rest = _without(own, [*words(owner), *axis])
            if (
                rest is not None
                and (meant := set(rest) - _FILLERS) <= set(kinds)
                and (meant or bare)
            ):
                found.append(name)
        return found[0] if len(found) == 1 else None

    def vector(
        self, owner: str, kinds: Collection[str], axes: str, *, bare: bool
    ) -> list[str] | None:
        """Return a column for each of the ``axes``, such as ``"xyz"``."""
        found = [self.named(owner, kinds, bare=bare, axis=axis) for axis in axes]
        return [name for name in found if name] if all(found) else None

    def numbered(self, owner: str, kinds: Collection[str], count: int) -> list[str] | None:
        """Return the one family of ``count`` columns that differ in a number, such as q1 to q7."""
        families: dict[tuple[str, ...], dict[int, str]] = {}
        for name, own in self._free.items():
            rest = _without(own, words(owner)) or []
            numbers = [int(word) for word in rest if word.isdecimal()]
            stem = tuple(word for word in rest if not word.isdecimal())
            meant = set(stem) - _FILLERS
            if len(numbers) == 1 and meant <= set(kinds) and (meant or owner):
                families.setdefault(stem, {})[numbers[0]] = name
        whole = [family for family in families.values() if len(family) == count]
        return [whole[0][number] for number in sorted(whole[0])] if len(whole) == 1 else None


def _without(own: list[str], removed: Sequence[str]) -> list[str] | None:
    rest = list(own)
    for word in removed:
        if word not in rest:
            return None
        rest.remove(word)
    return rest
