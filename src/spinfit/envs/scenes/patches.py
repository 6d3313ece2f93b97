"""Find the rolling friction of three patches, by rolling one sphere over them."""

from spinfit.envs.scenes.build import table, tracked
from spinfit.envs.scenes.sphere import IMPRATIO, ROLLING_FRICTION, ROLLS, ball
from spinfit.envs.scenes.strike import LANE
from spinfit.envs.scenes.task import Findings, Task, Verdict

# Name, first and last y, and colour of each stretch of the lane.
_STRETCHES = (
    ("apron", -0.7, -0.22, "0.7 0.7 0.7"),
    ("first", -0.22, 0.03, "0.95 0.8 0.2"),
    ("second", 0.03, 0.28, "0.2 0.65 0.55"),
    ("third", 0.28, 0.53, "0.1 0.4 0.75"),
    ("runout", 0.53, 3.0, "0.7 0.7 0.7"),
)
_PATCHES = ("first", "second", "third")
# An estimate counts when it is within this share of the prior's width of the truth.
_TOLERANCE = 0.1

_LANE = "".join(
    f"""
    <geom name="{name}" class="floor" type="box" size="0.3 {(end - start) / 2:g} 0.02"
          pos="{LANE} {(start + end) / 2:g} -0.02" {ROLLS}
          priority="2" rgba="{color} 1"/>"""
    for name, start, end, color in _STRETCHES
)
_PARAMETERS = "\n".join(
    f'{name} = {{ set = "geom.{name}.friction[2]", range = {ROLLING_FRICTION} }}'
    for name in _PATCHES
)

_SPEC = f"""
[parameters]
{_PARAMETERS}

{tracked("body.ball.pos")}
[start.spread]
"body.ball.pos" = [0.03, 0.02, 0]

[experiment]
duration = 3.0
rate = 100

[experiment.controls]
ux = {{ range = [-0.06, 0.06], max_rate = 0.15 }}
uy = {{ range = [0.0, 0.72], max_rate = 0.7 }}

[experiment.workspace]
"body.ball.pos" = {{ low = [0.4, -0.7, -1], high = [0.6, 1.8, 1] }}
"""


def _judge(findings: Findings) -> Verdict:
    allowed = _TOLERANCE * (ROLLING_FRICTION[1] - ROLLING_FRICTION[0])
    found = sum(
        name in findings.identified and abs(findings.estimate[name] - truth) < allowed
        for name, truth in findings.truth.items()
    )
    return Verdict(found == len(_PATCHES), {"patches identified": found})


PATCHES = Task(
    summary="Identify the rolling friction of three patches with one sphere",
    body="ball",
    tool="paddle",
    home=(LANE, -0.365, 0.02),
    objects=f"<worldbody>{table(-0.04)}{_LANE}</worldbody>" + ball("ball", "paddle", LANE, -0.3),
    impratio=IMPRATIO,
    budget=14_000_000,
    spec=_SPEC,
    goal=_judge,
)
