"""Scores rival conventions by how well each explains the turns that an env made.

A convention predicts the turn that each command asked for. The env may saturate, delay and smooth
that turn, so a limit and a linear filter are fitted to every convention alike.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from spinfit import so3
from spinfit.actions import FRAMES
from spinfit.actions.encodings import ENCODINGS
from spinfit.wrappers.native import NativeRotation

WINDOW = 4
"""Turns are summed over this many steps, which averages out sensor noise."""

_DELAYS, _DECAYS = (0, 1, 2, 3), (0.6, 0.85)
_LIMITS = np.array([0.25, 0.5, 1, 1.4, 2, 3, 5, 10, 1e6])
"""Rival limits on the commanded turn, in units of the env's usual largest step."""
_LEAST_GAIN, _MOST_GAIN = 0.04, 1.2
"""A controller may fall behind its command, but does not run ahead of it."""
_CHANGE_COST = 1.6
"""Each change to the declaration must divide the unexplained motion by this."""
_NEGLIGIBLE_SHARE = 5e-4


@dataclass(frozen=True)
class Fit:
    native: NativeRotation
    unexplained: float
    """The share of the squared motion that the convention does not explain."""
    gain: float
    """The angle turned per angle commanded."""


class Evidence:
    """Steps of one rotation: the sensed numbers before and after, and the command between."""

    def __init__(
        self, before: np.ndarray, commands: np.ndarray, after: np.ndarray, episodes: np.ndarray
    ) -> None:
        self._before, self._commands, self._after = before, commands, after
        age = np.subtract.outer(np.arange(len(episodes)), np.arange(len(episodes)))
        same_episode = np.equal.outer(episodes, episodes)
        self._windows = (same_episode & (age >= 0) & (age < WINDOW))[1::2].astype(float)
        self._filters = self._windows @ (_responses(age) * same_episode)
        settled = np.cumsum(_responses(np.arange(2 * WINDOW)), axis=1)[:, WINDOW - 1 :]
        self._gains = settled.mean(axis=1)
        self._motion: dict[str, tuple[np.ndarray, np.ndarray, float]] = {}

    def fit(self, native: NativeRotation) -> Fit:
        """Fit the env's response to the turns that ``native`` says were commanded."""
        current, turned, step = self._observed(native.orientation.encoding)
        asked = _world_turn(current, native.target(self._commands, current))
        length = np.linalg.norm(asked, axis=1) + 1e-12
        limited = asked * np.minimum(1, _LIMITS[:, None] * step / length)[..., None]
        # One least-squares problem per limit, over (filter, window and axis).
        basis = (self._filters @ limited[:, None]).reshape(len(_LIMITS), len(self._gains), -1)
        gram = basis @ basis.transpose(0, 2, 1)
        ridge = (1e-7 * np.trace(gram, axis1=1, axis2=2) + 1e-30)[:, None, None]
        weights = np.linalg.solve(gram + ridge * np.eye(gram.shape[1]), (basis @ turned)[..., None])
        predicted, gain = (weights * basis).sum(axis=1), weights[..., 0] @ self._gains
        plausible = np.clip(gain, _LEAST_GAIN, _MOST_GAIN) / np.where(gain == 0, 1, gain)
        total = turned @ turned + 1e-30
        free = ((predicted - turned) ** 2).sum(axis=1) / total
        held = ((predicted * plausible[:, None] - turned) ** 2).sum(axis=1) / total
        # Of limits that fit alike take the loosest: a tight one would inflate the gain.
        loosest = np.flatnonzero(free <= 1.05 * free.min() + 1e-6)[-1]
        return Fit(native, min(float(held.min()), 1.0), float(gain[loosest]))

    def best(self, declared: NativeRotation, believed: NativeRotation) -> Fit:
        """Return the convention that explains most for the fewest changes to ``declared``.

        The search starts from the better of that and ``believed``.
        """

        def cost(fit: Fit) -> float:
            # A new size of scale counts for more than a new sign, as lag can mimic it.
            resized = abs(fit.native.scales[0]) != abs(declared.scales[0])
            count = len(changes(declared, fit.native)) + resized / 4
            return (fit.unexplained + _NEGLIGIBLE_SHARE) * _CHANGE_COST**count

        fits = {native: self.fit(native) for native in (declared, believed)}
        searched = None
        while (centre := min(fits.values(), key=cost).native) != searched:
            if cost(fits[centre]) <= _CHANGE_COST * _NEGLIGIBLE_SHARE:
                break
            for rival in _rivals(centre):
                if rival not in fits:
                    fits[rival] = self.fit(rival)
                rescaled = _rescaled(fits[rival])
                if rescaled is not None and rescaled not in fits:
                    fits[rescaled] = self.fit(rescaled)
            searched = centre
        return fits[centre]

    def _observed(self, encoding: str) -> tuple[np.ndarray, np.ndarray, float]:
        """The orientations, the turns summed over windows, and the usual largest step."""
        if encoding not in self._motion:
            current, reached = map(ENCODINGS[encoding].read, (self._before, self._after))
            turns = _world_turn(current, reached)
            step = float(np.quantile(np.linalg.norm(turns, axis=1), 0.9))
            self._motion[encoding] = current, (self._windows @ turns).ravel(), step
        return self._motion[encoding]


def changes(old: NativeRotation, new: NativeRotation) -> dict[str, object]:
    """Return the arguments in which ``new`` differs from ``old``. A mode brings its frame."""
    names = [field.name for field in fields(old) if field.name != "frame" or old.mode == new.mode]
    return {name: getattr(new, name) for name in names if getattr(old, name) != getattr(new, name)}


def _responses(age: np.ndarray) -> np.ndarray:
    """The filters' responses to a command that is ``age`` steps old."""
    delays = [age == delay for delay in _DELAYS]
    return np.array(delays + [(age >= 0) * decay ** abs(age) for decay in _DECAYS], float)


def _world_turn(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return so3.log(so3.compose(end, so3.inverse(start)))


def _rescaled(fit: Fit) -> NativeRotation | None:
    """A delta in radians with the scale that would make the env follow it exactly."""
    native = fit.native
    if native.mode == "global" or not ENCODINGS[native.encoding].bounds:
        return None
    if (
        abs(fit.gain - 1) < 0.1
        or abs(fit.gain) < 1e-3
        or (fit.gain > 0.2 and fit.unexplained > 0.9)
    ):
        return None
    return _with_scales(native, [float(f"{fit.gain * scale:.2g}") for scale in native.scales])


def _with_scales(native: NativeRotation, scales: list[float]) -> NativeRotation:
    return replace(native, scale=scales[0] if len(set(scales)) == 1 else tuple(scales))


def _rivals(native: NativeRotation) -> Iterator[NativeRotation]:
    """Conventions of the same size, with one mistake or a pair that is often made together."""
    yield from _modes(native)
    for name in _same_size(native.encoding):
        yield from _modes(_with_encoding(native, name))
    for name in _same_size(native.orientation.encoding):
        reread = replace(native, orientation=replace(native.orientation, encoding=name))
        yield from _modes(reread)
        if native.encoding == native.orientation.encoding:
            yield from _modes(_with_encoding(reread, name))
    if ENCODINGS[native.encoding].bounds:
        for signs in itertools.product((1, -1), repeat=3):
            flipped = [sign * scale for sign, scale in zip(signs, native.scales, strict=True)]
            yield from _modes(_with_scales(native, flipped))
    for offset in _quarter_turns():
        shifted = replace(native, offset=offset)
        yield replace(shifted, frame="body") if native.frame == "world" else shifted


def _with_encoding(native: NativeRotation, encoding: str) -> NativeRotation:
    """Only Euler angles can be added, so another encoding needs another frame."""
    frame = "body" if native.frame == "angles" and "euler" not in encoding else native.frame
    return replace(native, encoding=encoding, frame=frame)


def _modes(native: NativeRotation) -> Iterator[NativeRotation]:
    for frame in (*FRAMES, "angles") if native.encoding.startswith("euler") else FRAMES:
        yield replace(native, mode="delta", frame=frame)
    absolute = native if native.mode == "global" else replace(native, mode="global", frame=None)
    yield absolute
    if bounds := ENCODINGS[native.encoding].bounds:
        # Radians, degrees, and the two usual ways to normalise to [-1, 1].
        for scales in ([1.0] * 3, [math.pi / 180] * 3, [math.pi] * 3, list(bounds)):
            yield _with_scales(absolute, scales)


def _same_size(encoding: str) -> list[str]:
    """The other encodings that have as many numbers, without the rare orders such as zxz."""
    return [
        name
        for name, other in ENCODINGS.items()
        if name != encoding
        and other.size == ENCODINGS[encoding].size
        and not (name.startswith("euler") and name[-1] == name[-3])
    ]


def _quarter_turns() -> list[tuple[float, ...]]:
    """The rotation vectors of the 24 ways to relabel the axes of a frame."""
    axes = np.concatenate([np.eye(3), -np.eye(3)])
    frames = [(x, y, np.cross(x, y)) for x in axes for y in axes if x @ y == 0]
    return [tuple(turn) for turn in (so3.log(so3.from_matrix(frames)).round(6) + 0.0).tolist()]
