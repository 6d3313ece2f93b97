"""The published scores of the cube and pendulum data, in plain MuJoCo and apart from the fit."""

from pathlib import Path

import mujoco
import numpy as np
import polars as pl
from scipy.spatial.transform import Rotation

from spinfit.sim.export import apply_values
from spinfit.sim.fields import load_model
from spinfit.sysid import Spec

CUBE_WIDTH = 0.1048
PENDULUM_WINDOW = 125


def calibrated(spec: Spec, values: dict[str, float]) -> mujoco.MjModel:
    """Return the spec's model with the values written into it."""
    assert spec.model is not None
    model = load_model(spec.model)[1]
    fields = {a: value for name, value in values.items() for a in spec.parameters[name].set}
    apply_values(model, fields)
    return model


def cube_score(model: mujoco.MjModel, files: list[Path]) -> tuple[float, float]:
    """Return the mean error of whole tosses: position in % of the width, rotation in degrees."""
    data, errors = mujoco.MjData(model), []
    for file in files:
        log = pl.read_csv(file)
        poses = log.select("x", "y", "z", "qw", "qx", "qy", "qz").to_numpy()
        mujoco.mj_resetData(model, data)
        data.qpos = poses[0]
        data.qvel = log.select("vx", "vy", "vz", "wx", "wy", "wz").row(0)
        path = [data.qpos.copy()]
        for steps in np.diff(np.rint(log["time"].to_numpy() / model.opt.timestep)):
            mujoco.mj_step(model, data, int(steps))
            path.append(data.qpos.copy())
        simulated = np.array(path)
        ours, theirs = (Rotation.from_quat(x[:, 3:], scalar_first=True) for x in (simulated, poses))
        distance = np.linalg.norm(simulated[:, :3] - poses[:, :3], axis=1)
        errors.append([distance.mean(), (ours.inv() * theirs).magnitude().mean()])
    position, rotation = np.mean(errors, axis=0)
    return float(100 * position / CUBE_WIDTH), float(np.degrees(rotation))


def pendulum_score(model: mujoco.MjModel, files: list[Path], offset: int = 0) -> float:
    """Return the joint-angle RMSE in radians over windows started from the measured state.

    The windows are 125 rows (0.25 s) long, and the first starts at row ``offset``.
    """
    data, step, errors = mujoco.MjData(model), model.opt.timestep, []
    for file in files:
        log = pl.read_csv(file)
        time = log["time"].to_numpy()
        angles, speeds, torques = (
            log.select(f"{name}_meas1", f"{name}_meas2").to_numpy()
            for name in ("pos", "vel", "tau")
        )
        for first in range(offset, len(time) - PENDULUM_WINDOW, PENDULUM_WINDOW):
            mujoco.mj_resetData(model, data)
            data.qpos, data.qvel = angles[first], speeds[first]
            clock = time[first] + step * np.arange(PENDULUM_WINDOW)
            path = []
            for torque in torques[np.searchsorted(time, clock + step / 2) - 1]:
                data.ctrl = torque
                mujoco.mj_step(model, data)
                path.append(data.qpos.copy())
            measured = np.column_stack([np.interp(clock + step, time, own) for own in angles.T])
            errors.append(np.array(path) - measured)
    return float(np.sqrt(np.mean(np.square(errors))))
