"""A Cartesian pose controller for a batch of simulated FR3s."""

import mujoco
import numpy as np
from mujoco.batch import Batch
from numpy.typing import ArrayLike

from spinfit.envs.arm import kinematics
from spinfit.envs.arm.fr3 import FLANGE, MAX_SPEED
from spinfit.envs.arm.tools import GRIPPER_WIDTH
from spinfit.errors import SpinfitError

# Seconds over which one command's joint velocity gives way to the next one's.
_BLEND = 0.01
# Radians by which a setpoint may lead its joint. The servo is at its torque limit by then, and more
# would only make a joint that was held back race to catch up.
_LEAD = 0.02
_ROWS, _COLUMNS = np.tril_indices(7)


class Arms:
    """``count`` copies of a scene that starts with :func:`fr3_mjcf`, each under pose control.

    A command is turned into joint angles, and the joint servos follow a smooth path to them within
    the FR3's speed and torque limits. Positions are ``(count, 3)`` metres and orientations
    ``(count, 4)`` xyzw, in the world frame; a single pose is broadcast.

    Attributes:
        batch: The simulations, for reading and writing the rest of the scene.
    """

    def __init__(self, model: mujoco.MjModel, count: int = 1, threads: int = 1) -> None:
        self.batch = Batch(model, count, threads)
        self._reach = float(model.body("tool").pos[2]) - FLANGE
        self._has_gripper = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_ACTUATOR, "grip") >= 0
        self._qpos, self._ctrl, self._mass = map(self.batch.bind, ("qpos", "ctrl", "M"))
        self._bias, self._weight = map(self.batch.bind, ("qfrc_bias", "qfrc_gravcomp"))
        self._goal, self._setpoint, self._velocity = np.zeros((3, count, 7))

    def reset(
        self, position: ArrayLike, quaternion: ArrayLike, ids: np.ndarray | None = None
    ) -> None:
        """Restart the scenes ``ids`` (sorted; all by default), at rest with the tool at a pose.

        The gripper is open, and everything else is where the model puts it.
        """
        rows = np.arange(self.batch.nsim) if ids is None else ids
        position, quaternion = _poses(position, quaternion, len(rows))
        joints, reached = kinematics.solve(position, quaternion, self._reach)
        if not reached.all():
            raise SpinfitError(
                f"the arm cannot reach {position[~reached][0].round(3).tolist()} with the "
                f"orientation {quaternion[~reached][0].round(3).tolist()} (xyzw)."
            )
        self.batch.reset(ids=ids)
        self._qpos[rows, :7] = self._goal[rows] = self._setpoint[rows] = joints
        self._velocity[rows] = 0
        if self._has_gripper:
            self._qpos[rows, 7:9] = GRIPPER_WIDTH / 2
            self._ctrl[rows, 21] = GRIPPER_WIDTH
        self.batch.forward(ids=ids)

    def move(
        self,
        position: ArrayLike,
        quaternion: ArrayLike,
        seconds: float,
        width: ArrayLike | None = None,
    ) -> None:
        """Simulate ``seconds`` (whole time steps), in which the tool goes to a pose.

        It gets as far as the limits allow. ``width`` is the gripper's opening in metres; left out,
        the last one stands.
        """
        pose = _poses(position, quaternion, self.batch.nsim)
        ahead = self._setpoint - self._qpos[:, :7]
        excess = ahead - np.clip(ahead, -_LEAD, _LEAD)
        self._setpoint -= excess
        self._goal -= excess
        goal = kinematics.approach(self._goal, *pose, self._reach, steps=6)
        step = self.batch.model.opt.timestep
        count = max(round(seconds / step), 1)
        velocity = (goal - self._goal) / (count * step)
        # Slowing all joints alike keeps the tool on its line.
        velocity /= np.maximum(np.abs(velocity / MAX_SPEED).max(-1, keepdims=True), 1)
        self._goal += velocity * count * step
        if width is not None and self._has_gripper:
            self._ctrl[:, 21] = width

        blended = np.minimum(np.arange(count + 1) * step / min(_BLEND, count * step), 1)[:, None]
        change = (velocity - self._velocity)[:, None]
        speeds = self._velocity[:, None] + blended * change
        angles = self._setpoint[:, None] + step * (np.cumsum(speeds, 1) - speeds[:, :1])
        inertia = np.empty((len(goal), 7, 7))
        inertia[:, _ROWS, _COLUMNS] = inertia[:, _COLUMNS, _ROWS] = self._mass[:, : len(_ROWS)]

        controls = np.repeat(self._ctrl[:, None], count, 1)
        controls[..., 0:21:3] = angles[:, :-1]
        # The servos' damping is integrated implicitly, so it acts on the speed after the step.
        controls[..., 1:21:3] = speeds[:, 1:]
        coriolis = self._bias[:, None, :7] - self._weight[:, None, :7]
        controls[..., 2:21:3] = (blended[1:] - blended[:-1]) / step * (change @ inertia) + coriolis
        self.batch.rollout(count, controls, record=())
        self._setpoint, self._velocity = angles[:, -1], velocity

    def pose(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the tool's position and orientation now."""
        return kinematics.forward(self._qpos[:, :7], self._reach)[:2]


def _poses(position: ArrayLike, quaternion: ArrayLike, count: int) -> tuple[np.ndarray, np.ndarray]:
    poses = np.empty((count, 7))
    poses[:, :3], poses[:, 3:] = position, quaternion
    if not np.isfinite(poses).all():
        raise SpinfitError("the arm was sent a pose that is not finite.")
    return poses[:, :3], poses[:, 3:]
