"""Small scenes, and a stand-in robot in plain MuJoCo that shares no code with the fit."""

import functools
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spinfit.sysid import Log, Spec

PENDULUM = """
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <worldbody>
    <body name="arm" pos="0 0 1">
      <joint name="hinge" axis="0 1 0" damping="{damping}"/>
      <inertial pos="0 0 {com}" mass="{mass}" diaginertia="{inertia} {inertia} {inertia}"/>
      <site name="tip" pos="0 0 -0.5"/>
    </body>
  </worldbody>
  <actuator><motor name="motor" joint="hinge" gear="{gear}"/></actuator>
  <sensor><accelerometer name="imu" site="tip"/></sensor>
</mujoco>
"""
SLIDER = """
<mujoco>
  <option timestep="0.005" integrator="implicitfast"/>
  <worldbody>
    <geom name="table" type="plane" size="2 2 0.1" friction="{table}"/>
    <body name="block" pos="0 0 0.02">
      <freejoint/>
      <inertial pos="0 {com} 0" mass="0.3" diaginertia="0.0008 0.0002 0.0009"/>
      <geom name="block" type="box" size="0.04 0.09 0.02" friction="{friction}"/>
    </body>
    <body name="peg" pos="-0.08 0 0.02">
      <joint name="x" type="slide" axis="1 0 0"/>
      <geom type="sphere" size="0.01" mass="0.5" friction="0.2" priority="1"/>
    </body>
  </worldbody>
  <actuator><position name="push" joint="x" kp="1000" kv="45"/></actuator>
</mujoco>
"""
QUATERNION = {"w": "qw", "x": "qx", "y": "qy", "z": "qz"}


@dataclass
class Scene:
    """``template`` with ``nominal`` is the user's model; with other values it is the robot."""

    folder: Path
    template: str
    nominal: dict
    actuator: str
    default_spec: dict

    def spec(self, model=None, observe=None, **changes):
        """``model`` changes the user's model, and ``observe`` the logged channels."""
        values = self.nominal | (model or {})
        path = self.folder / f"model{len(list(self.folder.iterdir()))}.xml"
        path.write_text(self.template.format(**values))
        fields = self.default_spec | changes
        log = {"controls": {self.actuator: "u"}, "observe": observe or fields.pop("channels")}
        fields.pop("channels", None)
        return Spec(model=path, log=log, **fields)

    def run(self, controls, read, *, start=None, late=0, every=4, **truth):
        """Hold each control for ``every`` steps, ``late`` steps late; ``read(data)`` is a row."""
        model = mujoco.MjModel.from_xml_string(self.template.format(**self.nominal | truth))
        data = mujoco.MjData(model)
        if start:
            start(data)
        per_step = np.concatenate([np.full(late, controls[0]), np.repeat(controls, every)])
        rows = []
        for step in range(len(controls) * every):
            data.ctrl = per_step[step]
            if step % every == 0:
                mujoco.mj_forward(model, data)
                rows.append(np.array(read(data)))
            mujoco.mj_step(model, data)
        return np.arange(len(controls)) * every * model.opt.timestep, np.array(rows)


@pytest.fixture(scope="session")
def pendulum(tmp_path_factory):
    return Scene(
        tmp_path_factory.mktemp("pendulum"),
        PENDULUM,
        {"damping": 0.05, "com": -0.3, "mass": 1.0, "inertia": 0.01, "gear": 1.0},
        "motor",
        {
            "parameters": {
                "mass": {"set": "body.arm.mass", "range": [0.5, 2.0]},
                "damping": {"set": "joint.hinge.damping", "range": [0.01, 0.5], "scale": "log"},
            },
            "channels": {"joint.hinge.pos": "q", "joint.hinge.vel": "v"},
        },
    )


@pytest.fixture(scope="session")
def swing(pendulum):
    """Makes a noisy log of the pendulum, by default with mass 1.3 and damping 0.12."""

    def make(seconds=2.0, seed=0, noise=0.01, torque=1.5, angle=0.0, speed=0.0, **options):
        time = np.arange(round(seconds * 50) + 1) / 50
        controls = torque * (np.sin(4 * time) + 0.6 * np.sin(11 * time))

        def start(data):
            data.qpos, data.qvel = angle, speed

        options = {"mass": 1.3, "damping": 0.12} | options
        time, rows = pendulum.run(controls, lambda d: [*d.qpos, *d.qvel], start=start, **options)
        rows += np.random.default_rng(seed).normal(size=rows.shape) * [noise, 5 * noise]
        observed = {"joint.hinge.pos": rows[:, 0], "joint.hinge.vel": rows[:, 1]}
        return Log("swing", time, {"motor": controls}, observed)

    return make


@pytest.fixture(scope="session")
def slider(tmp_path_factory):
    return Scene(
        tmp_path_factory.mktemp("slider"),
        SLIDER,
        {"table": 0.05, "friction": 0.5, "com": 0.0},
        "push",
        {
            "parameters": {
                "friction": {"set": "geom.block.friction", "range": [0.15, 0.6]},
                "com": {"set": "body.block.com[1]", "range": [-0.04, 0.04]},
            },
            "channels": {"body.block.pos": ["x", "y", "z"], "body.block.quat": QUATERNION},
            "noise": {"body.block.pos": 0.001, "body.block.quat": 0.01},
            "experiment": {
                "duration": 0.8,
                "rate": 50,
                "controls": {"push": {"range": [-0.05, 0.25], "max_rate": 1.0}},
            },
        },
    )


@pytest.fixture(scope="session")
def shove(slider):
    """Makes a noisy log of the block, misplaced and struck once: friction 0.3, centre 0.015."""

    @functools.cache
    def make(reach=0.14, seed=0, **truth):
        controls = np.sign(reach) * np.clip(np.arange(-4, 37) / 50, 0, abs(reach))

        def start(data):
            data.qpos[:2] = 0.006, -0.008
            data.qpos[3:7] = Rotation.from_euler("z", 0.07).as_quat(scalar_first=True)

        truth = {"friction": 0.3, "com": 0.015} | truth
        time, rows = slider.run(controls, lambda data: data.qpos[:7], start=start, **truth)
        noise = np.random.default_rng(seed).normal(size=(2, len(time), 3))
        turn = Rotation.from_rotvec(0.01 * noise[0]) * Rotation.from_quat(rows[:, [4, 5, 6, 3]])
        observed = {
            "body.block.pos": rows[:, :3] + 0.001 * noise[1],
            "body.block.quat": turn.as_quat(),
        }
        return Log("shove", time, {"push": controls}, observed)

    return make


@pytest.fixture(scope="session")
def assert_recovers():
    """Asserts that each truth is found to ``share`` of its range, and is near its interval."""

    def check(result, share=0.05, **truth):
        for name, value in truth.items():
            found = result.parameters[name]
            assert found.identified, (name, found, result.findings)
            assert abs(found.estimate - value) < share * np.ptp(found.range), (name, found)
            margin = 0.25 * (found.high - found.low)
            assert found.low - margin <= value <= found.high + margin, (name, found)

    return check
