"""Errors that the user can fix. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable

_MOST_NAMES_LISTED = 12


class SpinfitError(ValueError):
    """Bad input or a failed job, with a message that names the cause."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> SpinfitError:
    """Return the error for a misspelt name, with the near names and, if few, all of them."""
    names = list(known)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    near = [by_folded[hit] for hit in difflib.get_close_matches(str(name).casefold(), by_folded)]
    message = f"unknown {kind} {name!r}."
    if near:
        message += f" Did you mean {' or '.join(map(repr, near))}?"
    if not names:
        message += " There are none to choose from."
    elif len(names) <= _MOST_NAMES_LISTED:
        message += f" Choose from: {', '.join(names)}."
    elif not near:
        message += f" Choose from: {', '.join(names[:_MOST_NAMES_LISTED])}, ..."
    return SpinfitError(message)


def check_name(kind: str, name: object, known: Iterable[str]) -> None:
    """Raise :func:`unknown_name` unless ``name`` is one of ``known``."""
    names = list(known)
    if name not in names:
        raise unknown_name(kind, name, names)
