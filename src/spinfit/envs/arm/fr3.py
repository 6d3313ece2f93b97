"""The Franka FR3 from its published figures, as MJCF with capsules in place of meshes.

Geometry and limits are Franka's. Masses, centres of mass, inertias and rotor inertias are those of
MuJoCo Menagerie's ``franka_fr3``, rounded.
"""

from collections.abc import Iterable

import numpy as np

from spinfit.envs.arm.tools import TOOLS
from spinfit.errors import check_name

# Modified Denavit-Hartenberg parameters, in metres and radians.
DH_A = np.array([0, 0, 0, 0.0825, -0.0825, 0, 0.088])
DH_D = np.array([0.333, 0, 0.316, 0, 0.384, 0, 0])
DH_ALPHA = np.array([0, -1, 1, 1, -1, 1, 1]) * np.pi / 2
FLANGE = 0.107
# Tools are bolted on at this angle about the flange's axis, as the Franka Hand is.
MOUNT_ANGLE = -np.pi / 4

LOWER = np.array([-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159])
UPPER = np.array([2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159])
MAX_SPEED = np.array([2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26])
MAX_TORQUE = np.array([87, 87, 87, 87, 12, 12, 12])
# The tool points down, about half a metre in front of the base.
HOME = np.array([0, 0, 0, -2.2, 0, 2.2, np.pi / 4])

_MASS = (2.927, 2.936, 2.245, 2.616, 2.327, 1.817, 0.627)
_CENTRE = (
    (0, -0.0181, -0.0386),
    (0.0032, -0.0743, 0.0088),
    (0.0407, -0.0048, -0.029),
    (-0.0459, 0.063, -0.0085),
    (-0.0016, 0.0293, -0.0973),
    (0.0597, -0.041, -0.0102),
    (0.0045, 0.0086, -0.0162),
)
# Principal moments, then the principal axes as wxyz.
_INERTIA = (
    ((0.0239, 0.0227, 0.0061), (0.998, -0.061, 0.004, 0.011)),
    ((0.063, 0.0412, 0.0246), (0.503, 0.584, -0.466, 0.434)),
    ((0.0267, 0.019, 0.0172), (0.921, -0.244, 0.155, 0.261)),
    ((0.0514, 0.0373, 0.016), (0.438, 0.803, 0.009, 0.403)),
    ((0.0579, 0.0449, 0.0131), (0.919, 0.126, 0.075, -0.366)),
    ((0.0175, 0.0161, 0.0019), (0.621, 0.553, 0.51, 0.22)),
    ((0.00022, 0.00022, 0.00001), (0.728, 0.098, -0.249, 0.632)),
)
_ARMATURE = (0.195,) * 4 + (0.074,) * 3
# A servo at its torque limit is integrated explicitly, so the wrist's damping is kept low enough to
# be stable that way at a step of 5 ms.
_STIFFNESS = (4500, 4500, 3500, 3500, 1000, 1000, 600)
_DAMPING = (150, 170, 120, 110, 22, 22, 14)
# Each link as a line of capsules through these points of its own frame, and their radius.
_SHAPE = (
    (((0, 0, -0.19), (0, 0, -0.05), (0, -0.045, 0)), 0.058),
    (((0, 0, 0.045), (0, -0.06, 0), (0, -0.19, 0)), 0.056),
    (((0, 0, -0.12), (0, 0, -0.07), (0.0825, 0.04, 0)), 0.054),
    (((0, 0, 0.04), (-0.0825, 0.07, 0), (-0.0825, 0.12, 0)), 0.052),
    (((0, 0, -0.26), (0, 0.06, -0.12), (0, 0.06, 0)), 0.042),
    (((0, 0, -0.02), (0.088, 0, 0)), 0.047),
    (((0, 0, -0.02), (0, 0, 0.066)), 0.041),
)


def fr3_mjcf(tool: str) -> str:
    """Return the MJCF sections of an FR3 that stands at the origin and holds ``tool``.

    Put them first inside ``<mujoco>``, so that the arm's joints and actuators come first, and use
    the ``implicitfast`` integrator with a step of at most 5 ms. They set angles to radians. Only
    the tool collides; its working point is the site ``tool``. Gravity is compensated within the
    torque limits, and joint friction is taken as compensated, as the robot's controller does both.
    """
    check_name("tool", tool, TOOLS)
    held = TOOLS[tool]
    chain = f"""
    <body name="tool" pos="0 0 {FLANGE + held.length}" euler="0 0 {MOUNT_ANGLE}" gravcomp="1">
      <inertial pos="0 0 {-held.length / 2}" mass="{held.mass}"
                diaginertia="{_words(held.mass * np.array([0.003, 0.0014, 0.0023]))}"/>
      <site name="tool" size="0.002" group="4"/>{held.parts}
    </body>"""
    for index in reversed(range(7)):
        chain = _link(index, chain)
    servos = "".join(
        f'<pid name="joint{index + 1}" joint="joint{index + 1}" input="pos vel ff" '
        f'kp="{_STIFFNESS[index]}" kv="{_DAMPING[index]}"/>\n'
        for index in range(7)
    )
    return f"""
    <compiler angle="radian"/>
    <default>
      <default class="link">
        <geom type="capsule" contype="0" conaffinity="0" rgba="0.93 0.93 0.93 1"/>
      </default>
    </default>
    <worldbody>
      <geom class="link" type="cylinder" size="0.085 0.06" pos="0 0 0.06" rgba="0.25 0.25 0.27 1"/>
      {chain}
    </worldbody>
    <actuator>{servos}</actuator>{held.sections}"""


def _link(index: int, child: str) -> str:
    alpha, (moments, axes), (points, radius) = DH_ALPHA[index], _INERTIA[index], _SHAPE[index]
    position = (DH_A[index], -np.sin(alpha) * DH_D[index], np.cos(alpha) * DH_D[index])
    capsules = "".join(
        f'<geom class="link" size="{radius}" fromto="{_words(points[k] + points[k + 1])}"/>'
        for k in range(len(points) - 1)
    )
    return f"""
    <body name="link{index + 1}" pos="{_words(position)}" euler="{alpha} 0 0" gravcomp="1">
      <inertial pos="{_words(_CENTRE[index])}" quat="{_words(axes)}" mass="{_MASS[index]}"
                diaginertia="{_words(moments)}"/>
      <joint name="joint{index + 1}" range="{LOWER[index]} {UPPER[index]}" damping="0.21"
             armature="{_ARMATURE[index]}" actuatorgravcomp="true"
             actuatorfrcrange="{-MAX_TORQUE[index]} {MAX_TORQUE[index]}"/>
      {capsules}{child}
    </body>"""


def _words(values: Iterable[float]) -> str:
    return " ".join(f"{value:.8g}" for value in values)
