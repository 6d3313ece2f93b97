"""Replaces runs of entries in a flat vector by runs of another length."""

from collections.abc import Sequence
from itertools import pairwise

import array_api_compat
import numpy as np
from gymnasium import spaces

from spinfit.errors import SpinfitError
from spinfit.so3 import Array


def flat_box(space: spaces.Space, what: str) -> spaces.Box:
    """Return ``space`` if it is a one-dimensional Box of floats, and refuse it otherwise."""
    if not (isinstance(space, spaces.Box) and len(space.shape) == 1 and space.dtype.kind == "f"):
        raise SpinfitError(f"{what} must be a one-dimensional Box of floats, but it is {space}.")
    return space


def check_places(places: Sequence[slice], width: int, what: str) -> None:
    """Refuse places that overlap or that run past ``width``."""
    ordered = sorted(places, key=lambda place: place.start)
    for place in ordered:
        if place.stop > width:
            raise SpinfitError(
                f"a rotation is declared at {place.start}:{place.stop} of {what}, which has only "
                f"{width} entries."
            )
    for a, b in pairwise(ordered):
        if overlap(a, b):
            raise SpinfitError(
                f"the rotations at {a.start}:{a.stop} and {b.start}:{b.stop} of {what} overlap."
            )


def overlap(a: slice, b: slice) -> bool:
    """Return whether two places share an entry."""
    return a.start < b.stop and b.start < a.stop


class Layout:
    """A Box in which each of the ``old`` places is replaced by ``size`` entries in [-1, 1]."""

    def __init__(self, space: spaces.Space, old: Sequence[slice], size: int, what: str) -> None:
        box = flat_box(space, what)
        check_places(old, box.shape[0], what)
        self.old, self._size = list(old), size
        self.new = [slice(self.moved(place.start), self.moved(place.start) + size) for place in old]
        ones = np.ones(size, box.dtype)
        low = splice(box.low, old, [-ones] * len(old))
        self.space = spaces.Box(low, splice(box.high, old, [ones] * len(old)), dtype=low.dtype.type)

    def moved(self, index: int) -> int:
        """Return the new index of the entry, or of the replaced run, at old ``index``."""
        before = [place for place in self.old if place.stop <= index]
        return index + sum(self._size - (place.stop - place.start) for place in before)


def splice(array: Array, places: Sequence[slice], runs: Sequence[Array]) -> Array:
    """Return ``array`` with ``runs`` at ``places`` of its last axis, which are in rising order."""
    pieces, start = [], 0
    for place, run in zip(places, runs, strict=True):
        pieces += [array[..., start : place.start], run]
        start = place.stop
    pieces.append(array[..., start:])
    if isinstance(array, np.ndarray):
        return np.concatenate(pieces, axis=-1, dtype=array.dtype)
    return array_api_compat.array_namespace(array).concat(pieces, axis=-1)
