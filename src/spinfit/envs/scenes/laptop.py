"""Find out whether a laptop's lid is hinged or fixed."""

import numpy as np

from spinfit.envs.scenes.build import feet, table, tracked
from spinfit.envs.scenes.task import Findings, Task, Verdict

# The hinge's dry friction in Nm: the lid turns under a light push, or under none.
_HINGED, _FIXED = 0.05, 50.0
_LEAST_TURN, _LEAST_SHOVE = 0.1, 0.01

_SLIDES = 'friction="0.6" priority="1"'
_POSE = ("body.laptop.pos", "body.laptop.quat")


def _objects(extra: str = "") -> str:
    """The lid is counterbalanced, so it stays at any angle and only a push tells the two apart."""
    return f"""
  <worldbody>
    {table()}
    <body name="laptop" pos="0.54 0 0.008">
      <freejoint name="laptop"/>
      <geom type="box" size="0.08 0.11 0.008" pos="0.08 0 0" mass="1" {_SLIDES}
            contype="{int(not extra)}" conaffinity="0" rgba="0.35 0.37 0.42 1"/>{extra}
      <body name="lid" pos="0 0 0.012" euler="0 -1.85 0" gravcomp="1">
        <joint name="lid" axis="0 -1 0" ref="1.85" range="0.6 2.9" armature="0.002"
               frictionloss="{_HINGED}" solimpfriction="0.999 0.999 0.001"/>
        <geom type="box" size="0.08 0.11 0.004" pos="0.08 0 0" mass="0.25" contype="0"
              conaffinity="2" rgba="0.1 0.4 0.75 1"/>
      </body>
    </body>
  </worldbody>"""


_SPEC = f"""
[parameters]
hinge_friction = {{ set = "joint.lid.frictionloss", choices = [{_HINGED}, {_FIXED}] }}

# Where the laptop slides to is chaotic, and must not outvote the lid.
{tracked(*_POSE, "joint.lid.pos", doubted=_POSE)}
[start.spread]
"body.laptop.pos" = [0.03, 0.05, 0]
"body.laptop.quat" = [0, 0, 3.1416]
"joint.lid.pos" = 0.65

[experiment]
duration = 2.0
rate = 100

[experiment.controls]
ux = {{ range = [0.0, 0.38], max_rate = 0.4 }}
uy = {{ range = [-0.3, 0.3], max_rate = 0.4 }}

[experiment.workspace]
"body.laptop.pos" = {{ low = [0.35, -0.25, -1], high = [0.75, 0.25, 1] }}
"""


def _judge(findings: Findings) -> Verdict:
    """The class must be right, and the lid moved: on its hinge or, if fixed, with the laptop."""
    truth, estimate = findings.truth["hinge_friction"], findings.estimate["hinge_friction"]
    turn = float(np.ptp(findings.motion["joint.lid.pos"]))
    # The peg passes over the base, so it can only have pushed the lid.
    shove = float(np.ptp(findings.motion["body.laptop.pos"], axis=0).max())
    moved = turn > _LEAST_TURN if truth == _HINGED else shove > _LEAST_SHOVE
    return Verdict(moved and estimate == truth, {"lid turn": turn, "shove": shove})


LAPTOP = Task(
    summary="Find out whether a laptop's lid is hinged",
    body="laptop",
    tool="peg",
    home=(0.32, 0.0, 0.06),
    objects=_objects(),
    pyramidal=_objects(feet((0, 0.16), (-0.11, 0.11), -0.008, _SLIDES)),
    budget=7_000_000,
    caution=100,
    spec=_SPEC,
    goal=_judge,
)
