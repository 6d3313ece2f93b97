"""Balance a rod with a hidden weight on a narrow tower."""

import math
from types import MappingProxyType

import numpy as np

from spinfit import so3
from spinfit.envs.arm import GRIPPER_WIDTH
from spinfit.envs.scenes.build import feet, table, tracked
from spinfit.envs.scenes.task import RATE, Channels, Task, Verdict
from spinfit.sim.simulator import Simulator

_HALF = 0.02
# The middle of the tower's top, which is 2 cm square.
_TOWER = np.array([0.35, -0.42, 0.06])
_MOST_TILT = math.radians(2)
_WAIT = 2.0


_SLIDES = 'friction="0.2" priority="1"'


def _objects(box: str = "", extra: str = "") -> str:
    return f"""
  <worldbody>
    {table()}
    <body name="rod" pos="0.55 0 {_HALF}">
      <freejoint name="rod"/>
      <inertial pos="0 0 0" mass="0.25" diaginertia="0.001 0.00007 0.001"/>
      <geom name="rod" type="box" size="0.02 0.15 0.02" {_SLIDES}
            rgba="0.1 0.4 0.75 1" {box}/>{extra}
    </body>
  </worldbody>"""


_SPEC = f"""
[parameters]
com = {{ set = "body.rod.ipos[1]", range = [-0.1, 0.1] }}

{tracked("body.rod.pos", "body.rod.quat")}
[start.spread]
"body.rod.pos" = [0.05, 0.2, 0]
"body.rod.quat" = [0, 0, 3.1416]

[experiment]
duration = 3.0
rate = 100

[experiment.controls]
ux = {{ range = [0.0, 0.37], max_rate = 0.42 }}
uy = {{ range = [-0.3, 0.3], max_rate = 0.42 }}

[experiment.workspace]
"body.rod.pos" = {{ low = [0.25, -0.55, -1], high = [1.05, 0.55, 1] }}
"""


class Balance:
    """Pick the rod up at ``grasp`` metres along it, and put that point on the tower."""

    tool = "gripper"
    home = (0.45, 0.0, 0.2)
    props = f"""<worldbody>
    <geom name="tower" type="box" size="0.01 0.01 {_TOWER[2] / 2}" rgba="0.2 0.65 0.55 1"
          pos="{_TOWER[0]} {_TOWER[1]} {_TOWER[2] / 2}"
          contype="2" conaffinity="1" solref="0.01" priority="2"/>
  </worldbody>"""
    spread = MappingProxyType({"body.rod.pos": (0.05, 0.2, 0), "body.rod.quat": (0, 0, math.pi)})
    bounds = MappingProxyType({"grasp": (-0.12, 0.12)})
    goals = MappingProxyType({"tower": 0.0})

    def rehearse(
        self, simulator: Simulator, values: np.ndarray, actions: np.ndarray, goals: np.ndarray
    ) -> np.ndarray:
        """See :meth:`spinfit.envs.scenes.task.Skill.rehearse`.

        The arm is not exact, so a try misses by a little if it would fail 8 mm to either side.
        """
        grasps = np.add.outer([0, -0.008, 0.008], actions[:, 0]).ravel()
        starts = np.tile(simulator.start, (len(grasps), 1))
        placed = _TOWER + np.array([0, 0, _HALF]) - np.outer(grasps, [0, 1, 0])
        starts[:, simulator.state.values["body.rod.pos"]] = placed
        rest = np.zeros((len(grasps), 2))
        _, seen = simulator.advance(np.tile(values, (3, 1)), starts, rest, steps=RATE // 8)
        tilt = _tilt(seen[:, simulator.observed.values["body.rod.quat"]])
        exact, *beside = tilt.reshape(3, -1) / _MOST_TILT
        return exact + np.minimum(beside, 1).mean(axis=0) / 2

    def commands(self, action: np.ndarray, seen: Channels) -> np.ndarray:
        """See :meth:`spinfit.envs.scenes.task.Skill.commands`."""
        along = so3.apply(seen["body.rod.quat"], np.array([0.0, 1.0, 0.0]))
        x, y, _ = seen["body.rod.pos"] + action[0] * along
        # The fingers close across the rod, whichever way round is the shorter turn.
        yaw = (math.atan2(along[1], along[0]) + math.pi / 2) % math.pi - math.pi / 2
        tower, top, wide = _TOWER[:2], _TOWER[2] + _HALF, GRIPPER_WIDTH
        legs = (
            (0.8, (x, y, 0.09, yaw, wide)),
            (0.3, (x, y, _HALF, yaw, wide)),
            (0.3, (x, y, _HALF, yaw, 0)),
            (0.4, (x, y, top + 0.04, yaw, 0)),
            (0.9, (*tower, top + 0.04, 0, 0)),
            (0.4, (*tower, top + 0.001, 0, 0)),
            (0.3, (*tower, top + 0.001, 0, wide)),
            (0.4, (*tower, top + 0.12, 0, wide)),
            (_WAIT - 0.4, (*tower, top + 0.12, 0, wide)),
        )
        path = [np.array([[*self.home, 0, wide]])]
        for seconds, end in legs:
            share = np.linspace(0, 1, round(seconds * RATE) + 1)[1:, None]
            path.append(path[-1][-1] + share * share * (3 - 2 * share) * (end - path[-1][-1]))
        return np.concatenate(path)

    def judge(self, motion: Channels, goal: float) -> Verdict:
        """See :meth:`spinfit.envs.scenes.task.Skill.judge`."""
        tilts = _tilt(motion["body.rod.quat"][-round(_WAIT * RATE) :])
        # A rod that fell right off lies level on the table, so its tilt is the worst on the way.
        on_tower = motion["body.rod.pos"][-1, 2] > _TOWER[2]
        tilt = tilts[-1] if on_tower else tilts.max()
        return Verdict(bool(on_tower and tilt < _MOST_TILT), {"tilt": float(tilt)})


def _tilt(quaternion: np.ndarray) -> np.ndarray:
    return np.arccos(np.clip(so3.to_matrix(quaternion)[..., 2, 2], -1, 1))


ROD = Task(
    summary="Balance a rod with an unknown centre of mass on a tower 2 cm wide",
    body="rod",
    tool="peg",
    home=(0.32, 0.0, 0.02),
    objects=_objects(),
    # The box meets the tool and the tower, and the feet meet the table.
    pyramidal=_objects(
        'contype="0" conaffinity="2"', feet((-_HALF, _HALF), (-0.15, 0.15), -_HALF, _SLIDES)
    ),
    budget=32_000_000,
    caution=150,
    spec=_SPEC,
    goal=Balance(),
)
