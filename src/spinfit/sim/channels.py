"""What can be observed in a MuJoCo model, and the names of the parts of its state."""

import dataclasses
from collections.abc import Sequence

import mujoco
import numpy as np

from spinfit import so3
from spinfit.errors import SpinfitError, check_name
from spinfit.sim.fields import element_id, pick, split_index
from spinfit.sim.simulator import Channel

_Sensor = mujoco.mjtSensor
_FREE, _BALL, _SLIDE, _HINGE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{name}")) for name in ("FREE", "BALL", "SLIDE", "HINGE")
)
_FRAME_SENSORS = {
    "pos": _Sensor.mjSENS_FRAMEPOS,
    "quat": _Sensor.mjSENS_FRAMEQUAT,
    "linvel_world": _Sensor.mjSENS_FRAMELINVEL,
    "angvel_world": _Sensor.mjSENS_FRAMEANGVEL,
    "linvel_body": _Sensor.mjSENS_VELOCIMETER,
    "angvel_body": _Sensor.mjSENS_GYRO,
}
_JOINT_SENSORS = {"pos": _Sensor.mjSENS_JOINTPOS, "vel": _Sensor.mjSENS_JOINTVEL}
_BALL_SENSORS = {"pos": _Sensor.mjSENS_BALLQUAT, "vel": _Sensor.mjSENS_BALLANGVEL}
_UNITS = {
    int(getattr(_Sensor, f"mjSENS_{sensor}")): unit
    for unit, sensors in {
        "m": "FRAMEPOS SUBTREECOM RANGEFINDER TENDONPOS",
        "rad": "FRAMEQUAT BALLQUAT",
        "m/s": "FRAMELINVEL VELOCIMETER SUBTREELINVEL TENDONVEL",
        "rad/s": "FRAMEANGVEL GYRO BALLANGVEL",
        "m/s^2": "ACCELEROMETER FRAMELINACC",
        "rad/s^2": "FRAMEANGACC",
        "N": "FORCE TOUCH",
        "Nm": "TORQUE",
    }.items()
    for sensor in sensors.split()
}
_FORCES_BEFORE_THE_SOLVER = (int(_Sensor.mjSENS_ACTUATORFRC), int(_Sensor.mjSENS_JOINTACTFRC))


def add_sensors(spec: mujoco.MjSpec, model: mujoco.MjModel, names: Sequence[str]) -> None:
    """Give each channel a sensor in ``spec``, so that a rollout records one array."""
    for base in dict.fromkeys(split_index(name)[0] for name in names):
        kind, _, rest = base.partition(".")
        check_name("kind of observation", kind, ("joint", "body", "site", "sensor"))
        if kind == "sensor":
            element_id(model, kind, rest)
            continue
        name, _, quantity = rest.rpartition(".")
        if not name:
            raise SpinfitError(f"{base!r} must have the form {kind}.NAME.pos")
        index = element_id(model, kind, name)
        sensors, target = _FRAME_SENSORS, mujoco.mjtObj.mjOBJ_SITE
        if kind == "joint":
            if model.jnt_type[index] == _FREE:
                body = model.body(model.jnt_bodyid[index]).name or "NAME"
                raise SpinfitError(f"{name} is a free joint: observe body.{body}.pos and .quat")
            sensors = _BALL_SENSORS if model.jnt_type[index] == _BALL else _JOINT_SENSORS
            target = mujoco.mjtObj.mjOBJ_JOINT
        check_name(f"{kind} observation", quantity, sensors)
        if kind == "body":
            name = spec.body(name).add_site(name=_sensor_name(base)).name
        spec.add_sensor(
            name=_sensor_name(base), type=sensors[quantity], objtype=target, objname=name
        )


def centre_body_sites(model: mujoco.MjModel) -> None:
    """Put the sites that :func:`add_sensors` added on their bodies' compiled frames.

    ``alignfree`` moves a body's frame and leaves its sites behind, while the state, ``xpos`` and
    the saved model all go with the frame.
    """
    for site in map(model.site, range(model.nsite)):
        if site.name.startswith(_sensor_name("body.")):
            site.pos, site.quat = 0.0, (1.0, 0.0, 0.0, 0.0)
            site.sameframe = int(mujoco.mjtSameFrame.mjSAMEFRAME_BODY)


def observed_channel(model: mujoco.MjModel, name: str) -> tuple[Channel, np.ndarray]:
    """Return a channel of a model that :func:`add_sensors` prepared, and its sensor columns."""
    base, index = split_index(name)
    sensor = model.sensor(_sensor_name(base))
    columns = sensor.adr[0] + np.arange(sensor.dim[0])
    sensor_type = int(sensor.type[0])
    kinematic = (
        sensor.needstage[0] < int(mujoco.mjtStage.mjSTAGE_ACC)
        and sensor_type not in _FORCES_BEFORE_THE_SOLVER
    )
    channel = Channel(name, len(columns), "linear", _UNITS.get(sensor_type, ""), bool(kinematic))
    if sensor_type in map(int, _JOINT_SENSORS.values()):
        position, velocity = _joint_channels(model, sensor.objid[0])
        channel = position if sensor_type == int(_Sensor.mjSENS_JOINTPOS) else velocity
        channel = dataclasses.replace(channel, name=name)
    if sensor.datatype[0] == int(mujoco.mjtDataType.mjDATATYPE_QUATERNION):
        if index is not None:
            raise SpinfitError(f"{name!r}: a quaternion can only be observed whole")
        return dataclasses.replace(channel, kind="quat"), _xyzw(columns)
    if index is not None:
        columns = columns[list(pick(name, index, len(columns)))]
    return dataclasses.replace(channel, size=len(columns)), columns


def state_channels(model: mujoco.MjModel) -> tuple[list[Channel], np.ndarray]:
    """Return the named parts of the state, and their columns in ``[qpos, qvel, act]``."""
    positions: list[Channel] = []
    velocities: list[Channel] = []
    for joint in range(model.njnt):
        for channel in _joint_channels(model, joint):
            (velocities if channel.unit.endswith("/s") else positions).append(channel)
    channels = positions + velocities + ([Channel("act", model.na)] if model.na else [])
    columns = np.arange(model.nq + model.nv + model.na)
    first = 0
    for channel in positions:
        if channel.kind == "quat":
            columns[first : first + 4] = _xyzw(columns[first : first + 4])
        first += channel.size
    return channels, columns


def _joint_channels(model: mujoco.MjModel, joint: int) -> list[Channel]:
    name = f"joint.{model.joint(joint).name or joint}"
    low, high = model.jnt_range[joint].tolist()
    limits = (low, high) if model.jnt_limited[joint] else None
    if model.jnt_type[joint] == _FREE:
        body = model.body(model.jnt_bodyid[joint])
        name = f"body.{body.name or body.id}"
        return [
            Channel(f"{name}.pos", 3, unit="m"),
            Channel(f"{name}.quat", 4, "quat", "rad"),
            Channel(f"{name}.linvel_world", 3, unit="m/s"),
            Channel(f"{name}.angvel_body", 3, unit="rad/s"),
        ]
    position = {
        _BALL: Channel(f"{name}.pos", 4, "quat", "rad"),
        _SLIDE: Channel(f"{name}.pos", 1, unit="m", limits=limits),
        _HINGE: Channel(f"{name}.pos", 1, "angle", "rad", limits=limits),
    }[int(model.jnt_type[joint])]
    return [position, Channel(f"{name}.vel", position.freedoms, unit=f"{position.unit}/s")]


def _sensor_name(channel: str) -> str:
    own = channel.removeprefix("sensor.")
    return own if own != channel else f"spinfit:{channel}"


def _xyzw(columns: np.ndarray) -> np.ndarray:
    return columns[so3.from_wxyz(np.arange(4.0)).astype(int)]
