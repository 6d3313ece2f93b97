"""A mesh-free Franka FR3, its tools, and a Cartesian pose controller for a batch of them."""

from spinfit.envs.arm.controller import Arms
from spinfit.envs.arm.fr3 import fr3_mjcf
from spinfit.envs.arm.tools import DOWN, GRIPPER_WIDTH, TOOLS

__all__ = ["DOWN", "GRIPPER_WIDTH", "TOOLS", "Arms", "fr3_mjcf"]
