"""Column names as people write them: any letter case, stray spaces, a unit in brackets."""

import re
import unicodedata

_UNIT_IN_BRACKETS = re.compile(r"(.+?)\s*[\[(]\s*([^\d\[\]()\s][^\[\]()]*?)\s*[\])]")
# A spreadsheet runs a cell that starts with one of these, or hides the apostrophe.
_ACTIVE_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def as_text(name: str) -> str:
    """Return a header cell that a spreadsheet shows as text, and that reads back as ``name``."""
    return "'" + name if name.lstrip(" ").startswith(_ACTIVE_STARTS) else name


def fold(name: str) -> str:
    """Return the form in which two spellings of one name are equal."""
    plain = unicodedata.normalize("NFKC", name).casefold().strip().lstrip("'")
    return re.sub(r"[\s_]+", "_", plain)


def split_unit(name: str) -> tuple[str, str | None]:
    """Split ``x [mm]`` into ``x`` and ``mm``. An index, as in ``q[0]``, is part of the name."""
    match = _UNIT_IN_BRACKETS.fullmatch(name.strip())
    return (match[1], match[2]) if match else (name, None)


def matches(wanted: str, names: list[str]) -> list[int]:
    """Return the positions of the names that spell ``wanted`` most closely."""
    folded = fold(wanted)
    return (
        [i for i, name in enumerate(names) if name == as_text(wanted)]
        or [i for i, name in enumerate(names) if name == wanted]
        or [i for i, name in enumerate(names) if fold(name) == folded]
        or [i for i, name in enumerate(names) if fold(split_unit(name)[0]) == folded]
    )
