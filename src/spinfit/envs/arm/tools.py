"""What the arm can carry.

A tool's frame has its origin at the working point and z pointing away from the flange. The paddle's
faces and the gripper's fingers are along its y axis.
"""

from dataclasses import dataclass

import numpy as np

# The tool pointing at the table with its x axis along the world's, as an xyzw quaternion.
DOWN = np.array([1.0, 0.0, 0.0, 0.0])
GRIPPER_WIDTH = 0.08


@dataclass(frozen=True)
class Tool:
    """A tool, as MJCF.

    Attributes:
        length: From the flange to the working point, in metres.
        mass: In kilograms, taken to sit half way along.
        parts: Geoms and bodies, in the tool's frame.
        sections: Top-level sections that the parts need.
    """

    length: float
    mass: float
    parts: str
    sections: str = ""


def _finger(name: str, side: int) -> str:
    return f"""
    <body name="{name}" gravcomp="1">
      <joint name="{name}" type="slide" axis="0 {side} 0" range="0 {GRIPPER_WIDTH / 2}"
             armature="0.5"/>
      <geom name="{name}" type="box" size="0.009 0.005 0.026" pos="0 {side * 0.005} -0.017"
            mass="0.015" friction="1" priority="2" solref="0.01" solimp="0.95 0.99 0.001"
            rgba="0.2 0.2 0.22 1"/>
    </body>"""


_STEM = """<geom type="cylinder" size="0.012" fromto="0 0 -0.04 0 0 -0.14" contype="0"
                 conaffinity="0" mass="0" rgba="0.2 0.2 0.22 1"/>"""

# A padded face, which does not bounce.
PADDED = 'solref="0.01 6" solimp="0.99 0.99 0.001"'
# The second contact bit lets a scene have geoms that meet the tool and not the table.
_PUSHER = f'{PADDED} priority="3" contype="3" mass="0" rgba="0.85 0.45 0.15 1"'

TOOLS = {
    "peg": Tool(
        0.14,
        0.2,
        f"""<geom name="peg" type="capsule" size="0.008" fromto="0 0 0 0 0 -0.13" friction="0.1"
                  {_PUSHER}/>""",
    ),
    "paddle": Tool(
        0.14,
        0.3,
        _STEM
        + f"""<geom name="paddle" type="box" size="0.07 0.005 0.025" pos="0 0 -0.015"
                    friction="0.1" {_PUSHER}/>""",
    ),
    # The Franka Hand's length, mass, stroke and continuous grip force.
    "gripper": Tool(
        0.1034,
        0.73,
        """<geom name="palm" type="box" size="0.025 0.095 0.03" pos="0 0 -0.073" mass="0"
                 rgba="0.93 0.93 0.93 1"/>"""
        + _finger("finger_left", 1)
        + _finger("finger_right", -1),
        f"""
        <contact><exclude body1="finger_left" body2="finger_right"/></contact>
        <equality><joint joint1="finger_left" joint2="finger_right" solref="0.008"
                         solimp="0.99 0.999 0.001"/></equality>
        <tendon>
          <fixed name="grip">
            <joint joint="finger_left" coef="1"/><joint joint="finger_right" coef="1"/>
          </fixed>
        </tendon>
        <actuator>
          <position name="grip" tendon="grip" kp="1200" kv="35" ctrlrange="0 {GRIPPER_WIDTH}"
                    forcerange="-70 70"/>
        </actuator>""",
    ),
}
