"""Errors that the user can fix. The command line prints them without a traceback."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_MOST_NAMES_LISTED = 12


class SpinfitError(ValueError):
    """Bad input or a failed job, with a message that names the cause."""


def diverged(steps: int) -> SpinfitError:
    """Return the error for networks that are no longer finite."""
    return SpinfitError(
        f"training diverged within {steps:,} steps: the networks hold NaN or infinity. "
        "Lower actor_rate and critic_rate, or the scale of the env's rewards."
    )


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


def describe(error: Exception) -> str:
    """Return an error as one line. An unexpected one names the last line of the user's code."""
    if isinstance(error, SpinfitError):
        return str(error)
    libraries = (*map(sysconfig.get_path, ("stdlib", "purelib")), str(Path(__file__).parent), "<")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


@contextmanager
def blame_user_code(subject: str) -> Iterator[None]:
    """Turn whatever the user's code raises into a short error that starts with ``subject``."""
    try:
        yield
    except SpinfitError:
        raise
    except Exception as error:
        raise SpinfitError(f"{subject} raised {describe(error)}") from error
