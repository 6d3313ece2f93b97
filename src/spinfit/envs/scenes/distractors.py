"""Among four spheres, go for the one whose friction is unknown."""

import numpy as np

from spinfit.envs.scenes.build import table, tracked
from spinfit.envs.scenes.sphere import IMPRATIO, ROLLING_FRICTION, ball
from spinfit.envs.scenes.task import Channels, Findings, Task, Verdict

_BALLS = ("unknown", "known1", "known2", "known3")
_CENTRE = (0.5, 0.0)
# The model has the spheres in a ring round the peg.
_PLACES = 0.15 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
_MOVED = 0.01

_BODIES = "".join(
    ball(name, "peg", x, y, "0.8 0.2 0.1" if name == "unknown" else "0.55 0.57 0.6")
    for name, (x, y) in zip(_BALLS, _PLACES + _CENTRE, strict=True)
)

_SPEC = f"""
[parameters]
rolling = {{ set = "geom.unknown.friction[2]", range = {ROLLING_FRICTION} }}

{tracked(*(f"body.{name}.pos" for name in _BALLS))}
[start.spread]
"body.unknown.pos" = [0.35, 0.35, 0]

[experiment]
duration = 1.2
rate = 100

[experiment.controls]
ux = {{ range = [-0.2, 0.2], max_rate = 0.45 }}
uy = {{ range = [-0.2, 0.2], max_rate = 0.45 }}

[experiment.workspace]
"body.unknown.pos" = {{ low = [-0.1, -0.6, -1], high = [1.1, 0.6, 1] }}
"""


def _arrange(rng: np.random.Generator) -> Channels:
    """Turn the ring by any angle, and shift each sphere, so that no place gives the answer away."""
    angles = rng.uniform(0, 2 * np.pi) + np.arange(4) * np.pi / 2 + rng.uniform(-0.3, 0.3, 4)
    places = rng.uniform(0.12, 0.18, (4, 1)) * np.stack([np.cos(angles), np.sin(angles)], -1)
    return {
        f"body.{name}.pos": np.append(offset, 0)
        for name, offset in zip(_BALLS, places - _PLACES, strict=True)
    }


def _judge(findings: Findings) -> Verdict:
    """The sphere of unknown friction must be the first that is moved."""
    paths = np.stack([findings.motion[f"body.{name}.pos"] for name in _BALLS])
    travel = np.linalg.norm(paths - paths[:, :1], axis=-1)
    rows_unmoved = (np.maximum.accumulate(travel, axis=1) < _MOVED).sum(1)
    first = rows_unmoved[0] < rows_unmoved[1:].min()
    return Verdict(bool(first), {"travel": float(travel[0].max())})


DISTRACTORS = Task(
    summary="Among four spheres, go for the one whose friction is unknown",
    body="unknown",
    tool="peg",
    home=(*_CENTRE, 0.02),
    objects=f"<worldbody>{table()}</worldbody>{_BODIES}",
    impratio=IMPRATIO,
    budget=4_000_000,
    spec=_SPEC,
    goal=_judge,
    arrange=_arrange,
)
