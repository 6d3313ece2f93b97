"""Checks a declared convention by turning the env about each axis and watching what it does."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from spinfit import so3
from spinfit.actions import RotationAction
from spinfit.errors import SpinfitError
from spinfit.wrappers.action import RotationActionWrapper
from spinfit.wrappers.commander import Commander
from spinfit.wrappers.convention_fit import WINDOW, Evidence, Fit, changes
from spinfit.wrappers.declaration import layers
from spinfit.wrappers.native import NativeRotation

_LARGEST_STEP = 0.3
_TILT, _LEAST_TILT, _MOST_TILT_STEPS = 1.0, 0.3, 20
_MOST_UNEXPLAINED = 0.35
_ROUNDS = 3


@dataclass(frozen=True)
class Finding:
    """What the probe learned about one rotation."""

    declared: NativeRotation
    fitting: NativeRotation | None
    """The convention that the env follows. None if the probe cannot name one."""
    message: str

    @property
    def ok(self) -> bool:
        """Whether the declared convention is the one that fits."""
        return self.fitting == self.declared


@dataclass(frozen=True)
class ProbeReport:
    """One finding for each rotation. Print it, or assert it."""

    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        """Whether every declared convention fits."""
        return all(finding.ok for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return "\n".join(finding.message for finding in self.findings)


def probe(
    env: gymnasium.Env, seed: int = 0, steps: int = 240, rest: Sequence[float] | None = None
) -> ProbeReport:
    """Say whether a wrapped env turns as declared and, if not, which convention it follows.

    The env is reset and stepped ``steps`` times, and up to twice as many more to confirm another
    convention. A wrong declaration moves it unpredictably, so probe a simulator. The other
    entries of the env's own action are held at ``rest``, by default 0 or the nearest bound.
    """
    wrappers = [layer for layer in layers(env) if isinstance(layer, RotationActionWrapper)]
    if not wrappers or not isinstance(env, gymnasium.Env):
        raise SpinfitError("the probe needs a single env with a RotationActionWrapper around it.")
    if steps < 10 * WINDOW:
        raise SpinfitError(f"the probe needs at least {10 * WINDOW} steps, not {steps}.")
    rng = np.random.default_rng(seed)
    findings = []
    for wrapper in wrappers:
        trial = _Trial(wrapper, rng, rest if wrapper is wrappers[0] else None)
        declared = believed = wrapper.translator.natives
        for _ in range(_ROUNDS):
            evidence = trial.run(believed, steps)
            best = list(map(Evidence.best, evidence, declared, believed))
            previous, believed = believed, [fit.native for fit in best]
            if believed == previous:
                break
        for index, native in enumerate(declared):
            as_declared = evidence[index].fit(native)
            findings.append(_judge(as_declared, best[index], *trial.range(index, believed[index])))
    return ProbeReport(tuple(findings))


class _Trial:
    """Steps the env inside a wrapper, and keeps every step as evidence."""

    def __init__(
        self, wrapper: RotationActionWrapper, rng: np.random.Generator, rest: Sequence[float] | None
    ) -> None:
        self._wrapper, self._rng = wrapper, rng
        self._translator, box = wrapper.translator, wrapper.translator.box
        if rest is not None and np.shape(rest) != box.shape:
            raise SpinfitError(f"rest must have shape {box.shape}, not {np.shape(rest)}.")
        self._rest = np.clip(0.0 if rest is None else rest, box.low, box.high).astype(box.dtype)
        self._action = RotationAction(
            max_angle=min(wrapper.translator.action.max_angle, _LARGEST_STEP)
        )
        self._steps: list[tuple[Any, ...]] = []  # sensed before, action, sensed after, episode
        self._episode = 0

    def run(self, natives: list[NativeRotation], steps: int) -> list[Evidence]:
        """Command turns as ``natives`` say to, and return all the evidence so far."""
        commanders = [Commander(self._action, native, self._translator.box) for native in natives]
        patterns = [self._pattern() for _ in natives]
        end = len(self._steps) + steps
        while len(self._steps) < end:
            # Several episodes, because conventions that agree at one pose differ at another.
            self._run_episode(
                commanders, patterns, min(end - len(self._steps), max(steps // 4, 40))
            )
        before, actions, after, episodes = zip(*self._steps, strict=True)
        return [
            Evidence(
                np.array([sensed[index] for sensed in before]),
                np.array(actions, float)[:, native.indices],
                np.array([sensed[index] for sensed in after]),
                np.array(episodes),
            )
            for index, native in enumerate(natives)
        ]

    def range(self, index: int, native: NativeRotation) -> tuple[float, float]:
        """Return one rotation's largest tilt from the identity, and its largest step."""
        reader = Commander(self._action, native, self._translator.box).observed
        before, after = (reader.read([step[at][index] for step in self._steps]) for at in (0, 2))
        return float(_tilt(after).max()), float(so3.distance(before, after).max())

    def _run_episode(
        self, commanders: list[Commander], patterns: list[Iterator], steps: int
    ) -> None:
        self._episode += 1
        self._wrapper.reset(seed=int(self._rng.integers(2**31)))
        before = self._translator.sensed()
        leans = so3.apply(so3.uniform(self._rng, len(commanders)), [1.0, 0.0, 0.0])
        tilting = True
        for step in range(steps):
            tilts = [_tilt(c.observed.read(s)) for c, s in zip(commanders, before, strict=True)]
            tilting = tilting and step < _MOST_TILT_STEPS and min(tilts) < _TILT
            outputs = leans if tilting else [next(pattern) for pattern in patterns]
            action = self._rest.copy()
            for commander, output, sensed in zip(commanders, outputs, before, strict=True):
                action[commander.native.indices] = commander(output, sensed)
            observation, _, terminated, truncated, info = self._wrapper.env.step(action.copy())
            self._translator.observe(observation, info)
            after = self._translator.sensed()
            if not all(np.isfinite(numbers).all() for numbers in after):
                raise SpinfitError(f"the env's orientation is not finite: {after}.")
            self._steps.append((before, action, after, self._episode))
            before = after
            if terminated or truncated:
                return

    def _pattern(self) -> Iterator[np.ndarray]:
        """Turns there and back about each axis, then about diagonals, where Euler orders differ."""
        sizes = itertools.cycle((1, 0.5, 1, 1, 0.2))
        while True:
            diagonals = self._rng.choice([-1, 1], (4, 3)) / np.sqrt(3)
            for axis in [*self._rng.permutation(np.eye(3)), *diagonals]:
                turn = next(sizes) * axis
                yield from [turn] * WINDOW + [-turn] * WINDOW


def _tilt(q: so3.Array) -> so3.Array:
    return so3.distance(q, [0.0, 0.0, 0.0, 1.0])


def _judge(declared: Fit, best: Fit, tilt: float, largest_step: float) -> Finding:
    native = declared.native
    name = f"The rotation at action[{native.indices.start}:{native.indices.stop}]"
    if largest_step < 1e-6:
        advice = "Check where the command and the orientation are."
        return Finding(native, None, f"{name} did not move when commanded. {advice}")
    if best.unexplained > _MOST_UNEXPLAINED:
        message = (
            f"{name} does not follow its commands: the declared convention explains "
            f"{1 - declared.unexplained:.0%} of the motion, and no other fits. Check where the "
            "command and the orientation are, and that sensor noise is well below max_angle."
        )
        return Finding(native, None, message)
    if best.native != native:
        message = (
            f"{name} is declared wrongly. As {_describe(native)}, it explains "
            f"{1 - declared.unexplained:.1%} of the motion. The env follows "
            f"{_describe(best.native)}, which explains {1 - best.unexplained:.1%}. "
            f"Declare {_arguments(native, best.native)}."
        )
        if all(a * b < 0 for a, b in zip(native.scales, best.native.scales, strict=True)):
            message += " An observed orientation that is inverted (world to body) looks the same."
        return Finding(native, best.native, message + _shortfall(best))
    if tilt < _LEAST_TILT:
        message = (
            f"{name} never tilted by more than {tilt:.2g} rad, and frames agree at the identity, "
            "so the declaration is not confirmed. Reset the env to a tilted pose."
        )
        return Finding(native, None, message)
    message = f"{name} turns as declared: {_describe(native)}."
    return Finding(native, native, message + _shortfall(best))


def _shortfall(fit: Fit) -> str:
    if fit.gain >= 0.8:
        return ""
    text = f" A step turns it by {fit.gain:.0%} of the command, so it lags"
    if fit.native.mode == "delta" and fit.native.size == 3:
        return f"{text}, or its scale is nearer {fit.gain * fit.native.scales[0]:.2g}."
    return f"{text}."


def _describe(native: NativeRotation) -> str:
    kinds = {"angles": "a change to the angles", "body": "a body-frame delta"}
    kind = kinds.get(native.frame or "", "a world-frame delta")
    text = f"{'a global target' if native.mode == 'global' else kind} in {native.encoding}"
    if native.scale != 1:
        text += f" at {_rounded(native.scale)} rad per unit"
    if any(native.offset):
        text += f" for a frame offset by {_rounded(native.offset)}"
    return f"{text}, observed as {native.orientation.encoding}"


def _arguments(old: NativeRotation, new: NativeRotation) -> str:
    changed = changes(old, new) | ({"frame": new.frame} if "mode" in changes(old, new) else {})
    return " and ".join(
        f"the orientation's encoding as {new.orientation.encoding!r}"
        if name == "orientation"
        else f"{name}={_rounded(value)!r}"
        for name, value in changed.items()
    )


def _rounded(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_rounded, value))
    return float(f"{value:.5g}") if isinstance(value, float) else value
