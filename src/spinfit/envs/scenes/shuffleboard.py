"""Slide a puck into a near or a far zone, on a board whose friction shifts after every shot."""

from spinfit.envs.scenes.build import table, tracked
from spinfit.envs.scenes.strike import LANE, Strike
from spinfit.envs.scenes.task import Task

_START, _RUN_UP = -0.35, 0.25
_LINE = _START + _RUN_UP
_ZONES = {"near": 0.6, "far": 0.9}

# The puck cannot tip. It stands on one contact, so that its two frictions act apart.
_OBJECTS = f"""
  <worldbody>
    {table()}
    <body name="puck" pos="{LANE} {_START} 0.03">
      <joint name="puck_x" type="slide" axis="1 0 0"/>
      <joint name="puck_y" type="slide" axis="0 1 0"/>
      <joint name="puck_z" type="slide" axis="0 0 1"/>
      <joint name="puck_yaw" axis="0 0 1"/>
      <inertial pos="0 0 0" mass="0.3" diaginertia="0.00008 0.00008 0.000135"/>
      <geom name="puck" size="0.03" condim="4" friction="0.1 0.0003" priority="1" group="3"/>
      <site type="cylinder" size="0.03 0.014" pos="0 0 -0.016" rgba="0.1 0.4 0.75 1"/>
      <site type="box" size="0.025 0.004 0.001" pos="0 0 -0.002" rgba="1 1 1 1"/>
    </body>
  </worldbody>"""

_SPEC = f"""
[parameters]
sliding = {{ set = "geom.puck.friction[0]", range = [0.05, 0.15] }}
torsional = {{ set = "geom.puck.friction[1]", range = [0.0001, 0.0005] }}

# The shape of the friction cone decides the sideways drift, which is left out, and bends the spin.
{tracked("body.puck.pos[1]", "body.puck.quat", doubted=("body.puck.quat",))}
[start.spread]
"joint.puck_x.pos" = 0.03
"joint.puck_y.pos" = 0.02
"joint.puck_yaw.pos" = 3.1416

[experiment]
duration = 2.6
rate = 100

[experiment.controls]
ux = {{ range = [-0.12, 0.12], max_rate = 0.1 }}
uy = {{ range = [-0.05, 0.6], max_rate = 1.0 }}

[experiment.workspace]
"body.puck.pos" = {{ low = [0.3, -0.5, -1], high = [0.7, 1.0, 1] }}
"""

# A wrong guess at how hard the paddle spins the puck would bias both frictions.
_NUISANCES = """
[parameters.grip]
set = "geom.paddle.friction[0]"
range = [0.01, 0.15]
"""

_MARKS = "".join(
    f'<site type="box" size="0.15 0.05 0.0005" pos="{LANE} {_LINE + distance} 0" rgba="{color} 1"/>'
    for distance, color in zip(_ZONES.values(), ("0.95 0.8 0.2", "0.2 0.65 0.55"), strict=True)
)

SHUFFLEBOARD = Task(
    summary="Slide a puck of unknown, drifting friction into a 10 cm zone, 0.6 m or 0.9 m away",
    body="puck",
    tool="paddle",
    home=(LANE, _START - 0.065, 0.02),
    objects=_OBJECTS,
    spec=_SPEC,
    nuisances=_NUISANCES,
    drift=0.02,
    goal=Strike(
        body="puck",
        home=(LANE, _START - 0.038, 0.02),
        run_up=_RUN_UP + 0.003,
        line=_LINE,
        goals=_ZONES,
        tolerance=0.05,
        half_width=0.15,
        bounds={"speed": (0.65, 1.75)},
        seconds=2.7,
        spread={"joint.puck_x.pos": (0.02,), "joint.puck_y.pos": (0.002,)},
        props=f"<worldbody>{_MARKS}</worldbody>",
    ),
)
