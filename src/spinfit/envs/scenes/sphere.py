"""Roll a sphere of unknown rolling friction to a goal."""

from spinfit.envs.arm.tools import PADDED
from spinfit.envs.scenes.build import table, tracked
from spinfit.envs.scenes.strike import LANE, Strike
from spinfit.envs.scenes.task import Task

ROLLING_FRICTION = [0.001, 0.005]
# The sliding friction is high enough that a sphere rolls without skidding.
ROLLS, IMPRATIO = 'condim="6" friction="3 0.003 0.003"', 1000.0
_START, _RUN_UP, _DISTANCE = -0.3, 0.12, 0.5
_LINE = _START + _RUN_UP


def ball(name: str, tool: str, x: float, y: float, color: str = "0.8 0.2 0.1") -> str:
    """Return the MJCF sections of a sphere of radius 3 cm, which spins freely against ``tool``."""
    return f"""
  <worldbody>
    <body name="{name}" pos="{x} {y} 0.03">
      <freejoint name="{name}"/>
      <geom name="{name}" size="0.03" mass="0.1" {ROLLS} priority="1" rgba="{color} 1"/>
    </body>
  </worldbody>
  <contact><pair geom1="{tool}" geom2="{name}" condim="1" {PADDED}/></contact>"""


_SPEC = f"""
[parameters]
rolling = {{ set = "geom.ball.friction[2]", range = {ROLLING_FRICTION} }}

{tracked("body.ball.pos")}
[start.spread]
"body.ball.pos" = [0.03, 0.02, 0]

[experiment]
duration = 2.0
rate = 100

[experiment.controls]
ux = {{ range = [-0.12, 0.12], max_rate = 0.15 }}
uy = {{ range = [-0.05, 0.6], max_rate = 0.7 }}

[experiment.workspace]
"body.ball.pos" = {{ low = [0.4, -0.45, -1], high = [0.6, 1.0, 1] }}
"""

SPHERE = Task(
    summary="Roll a sphere of unknown rolling friction to within 3 cm of a goal 0.5 m away",
    body="ball",
    tool="paddle",
    home=(LANE, _START - 0.065, 0.02),
    objects=f"<worldbody>{table()}</worldbody>" + ball("ball", "paddle", LANE, _START),
    impratio=IMPRATIO,
    budget=4_000_000,
    spec=_SPEC,
    goal=Strike(
        body="ball",
        home=(LANE, _START - 0.038, 0.02),
        run_up=_RUN_UP + 0.003,
        line=_LINE,
        goals={"goal": _DISTANCE},
        tolerance=0.03,
        half_width=None,
        bounds={"speed": (0.4, 1.4)},
        seconds=3.0,
        spread={"body.ball.pos": (0.005, 0.002, 0)},
        props=f"""<worldbody><site type="cylinder" size="0.03 0.0005" rgba="0.2 0.65 0.55 1"
                                   pos="{LANE} {_LINE + _DISTANCE} 0"/></worldbody>""",
    ),
)
