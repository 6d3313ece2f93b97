"""Connect a robot: three methods, in the names and units of the spec.

    spinfit explore examples/nudged-box/spec.toml --out runs/policy
    spinfit collect runs/policy --robot examples/my_robot.py:Robot --out runs/episode
    spinfit identify examples/nudged-box/spec.toml runs/episode/log.csv

``Hardware`` stands where your vendor's driver and your tracker would.
"""

import time
from pathlib import Path

import mujoco
import numpy as np

from spinfit import so3

RATE = 50  # the spec's experiment.rate


class Robot:
    """The finger and the box of nudged-box/spec.toml."""

    def __init__(self) -> None:
        self.hardware = Hardware()

    def reset(self) -> None:
        """Return once everything is at rest. You might wait here for a person to place the box."""
        self.hardware.home()
        self.due = time.monotonic()

    def step(self, controls: np.ndarray) -> None:
        """Send the spec's experiment.controls, in their order, and wait for the next tick."""
        reach, sweep = controls
        self.hardware.move_finger(reach, sweep)
        # Counting from the reset keeps a late tick from making every later one late.
        self.due += 1 / RATE
        time.sleep(max(0.0, self.due - time.monotonic()))

    def observe(self) -> dict[str, np.ndarray]:
        """Return the spec's log.observe in SI units, with quaternions as xyzw and NaN if unseen."""
        millimetres, wxyz = self.hardware.box_pose()
        finger_x, finger_y = self.hardware.encoders()
        return {
            "body.box.pos[0:2]": millimetres / 1000,
            "body.box.quat": so3.from_wxyz(wxyz),
            "joint.finger_x.pos": finger_x,
            "joint.finger_y.pos": finger_y,
        }


class Hardware:
    """A simulated box of 0.7 kg, with a friction of 0.3 and its weight off centre."""

    def __init__(self) -> None:
        scene = mujoco.MjSpec.from_file(str(Path(__file__).parent / "nudged-box" / "box.xml"))
        scene.body("box").mass, scene.body("box").ipos = 0.7, [0.015, -0.01, 0]
        scene.geom("box").friction[0] = 0.3
        self.model = scene.compile()
        self.data, self.rng = mujoco.MjData(self.model), np.random.default_rng(0)

    def home(self) -> None:
        mujoco.mj_resetData(self.model, self.data)

    def move_finger(self, x: float, y: float) -> None:
        self.data.ctrl = x, y
        mujoco.mj_step(self.model, self.data, round(1 / RATE / self.model.opt.timestep))

    def box_pose(self) -> tuple[np.ndarray, np.ndarray]:
        pose = self.data.qpos[:7]
        return self.rng.normal(1000 * pose[:2], 2), self.rng.normal(pose[3:], 0.0075)

    def encoders(self) -> np.ndarray:
        return self.rng.normal(self.data.qpos[7:], 0.001)
