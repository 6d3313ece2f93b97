"""Connect a model's actuators and observable parts to a log's columns."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import mujoco

from spinfit.sim.fields import element_names
from spinfit.sysid.starter import columns as vocabulary
from spinfit.sysid.starter.columns import ORIENTATION, POSITION, VELOCITY, Columns
from spinfit.sysid.starter.entries import Entry
from spinfit.sysid.starter.unknowns import driven_joint, is_servo, owners

_FREE, _BALL = int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_BALL)
_BY_NUMBER = "matched by number, in the model's order"
_NOT_FOUND = "no such column was found: name the right one, or delete this line"


def controls(model: mujoco.MjModel, names: Sequence[str], log: Columns | None) -> list[Entry]:
    """Return a line for each control. One without a column stays active, so that `identify`
    stops at it and does not fit a robot that was never driven."""
    if log is None:
        return [Entry(name, name) for name in names]
    joint_names = element_names(model, "joint")
    found: dict[str, Entry] = {}
    for name, actuator in zip(names, owners(model), strict=True):
        kinds = _control_words(model, actuator)
        joint = driven_joint(model, actuator)
        spellings = [name, name if joint is None else model.joint(joint).name or name]
        # The column of the only control need not name it.
        for owner in [*spellings, ""] if len(names) == 1 else spellings:
            # A column with just a joint's name is more likely to be its position.
            bare = owner == name and name not in joint_names
            column = log.named(owner, kinds, bare=bare) or _target(model, actuator, owner, log)
            if column:
                found[name] = Entry(name, column)
                log.take([column])
                break
    if names and not found:
        family = log.numbered("", _control_words(model, 0), len(names)) or []
        found = {n: Entry(n, c, doubt=_BY_NUMBER) for n, c in zip(names, family, strict=False)}
        log.take(family)
    return [found.get(name, Entry(name, f"{name}_command", doubt=_NOT_FOUND)) for name in names]


def observations(model: mujoco.MjModel, log: Columns | None) -> list[Entry]:
    """Return a line for each thing that can be observed; those that the log has are active."""
    entries = [*_joints(model, log), *_frames(model, log), *_sensors(model, log)]
    if entries and not any(entry.active for entry in entries):
        entries[0] = replace(entries[0], active=True, doubt="" if log is None else _NOT_FOUND)
    return entries


def _control_words(model: mujoco.MjModel, actuator: int) -> set[str]:
    return vocabulary.COMMAND | (
        vocabulary.TARGET if is_servo(model, actuator) else vocabulary.FORCE
    )


def _target(model: mujoco.MjModel, actuator: int, owner: str, log: Columns) -> str | None:
    """Return a servo's column such as ``elbow_pos_target``."""
    targets = sorted(vocabulary.TARGET) if is_servo(model, actuator) else []
    found = (log.named(f"{owner} {word}", POSITION, bare=False) for word in targets)
    return next(filter(None, found), None)


def _joints(model: mujoco.MjModel, log: Columns | None) -> Iterator[Entry]:
    joints = [model.joint(name) for name in element_names(model, "joint")]
    names = [joint.name for joint in joints if joint.type[0] not in (_FREE, _BALL)]
    # Where something can turn freely, four columns q0 to q3 may be its quaternion.
    unclear = {"q"} if len(names) == 4 and model.nq > model.nv else set()
    for quantity, kinds in (("pos", POSITION), ("vel", VELOCITY)):
        found, doubt = {}, ""
        for name in names if log else ():
            assert log is not None
            column = log.named(name, kinds, bare=quantity == "pos")
            if column := column or (log.named("", kinds, bare=False) if model.njnt == 1 else None):
                found[name] = column
                log.take([column])
        if log and not found and (family := log.numbered("", kinds - unclear, len(names))):
            found, doubt = dict(zip(names, family, strict=True)), _BY_NUMBER
            log.take(family)
        for name in names:
            column = found.get(name, f"{name}_{quantity}")
            yield Entry(f"joint.{name}.{quantity}", column, log is None or name in found, "", doubt)
    for joint in joints:
        if joint.type[0] == _BALL:
            yield from _quaternion(f"joint.{joint.name}.pos", [joint.name], log, log is None)


def _frames(model: mujoco.MjModel, log: Columns | None) -> Iterator[Entry]:
    free = [model.body(body).name for body in model.jnt_bodyid[model.jnt_type == _FREE]]
    moving = [name for name in element_names(model, "body") if model.body(name).weldid[0]]
    frames = [("body", name) for name in moving] + [
        ("site", n) for n in element_names(model, "site")
    ]
    for kind, name in frames:
        is_free = kind == "body" and name in free
        # Columns need not name the body if only one is free.
        spellings = [name, ""] if is_free and len(free) == 1 else [name]
        stem, expected = f"{kind}.{name}", is_free and log is None
        entries = [
            *_quaternion(f"{stem}.quat", spellings, log, expected),
            _vector(f"{stem}.pos", spellings, POSITION, f"{name}_", log, expected),
        ]
        # Of an arm's many links, list only those that the log has, and the last.
        if is_free or (kind, name) == frames[-1] or any(entry.active for entry in entries):
            yield from (entries[-1], *entries[:-1])
        if is_free:
            for quantity, kinds, letter in (
                ("linvel_world", {"v", "vel", "velocity", "linear", "linvel"}, "v"),
                ("angvel_body", {"w", "omega", "angvel", "angular", "gyro"}, "w"),
            ):
                entry = _vector(
                    f"{stem}.{quantity}", spellings, kinds, f"{name}_{letter}", log, False
                )
                remark = "_world or _body: say which frame it is in"
                yield replace(entry, active=False, remark=remark, doubt=remark * entry.active)


def _sensors(model: mujoco.MjModel, log: Columns | None) -> Iterator[Entry]:
    for name in element_names(model, "sensor"):
        sensor, channel = model.sensor(name), f"sensor.{name}"
        size = int(sensor.dim[0])
        if sensor.datatype[0] == int(mujoco.mjtDataType.mjDATATYPE_QUATERNION):
            yield from _quaternion(channel, [name], log, False)
        elif size == 1:
            column = log.named(name, (), bare=True) if log else None
            yield Entry(channel, column or name, column is not None)
        else:
            found = log and log.vector(name, (), "xyz", bare=True) if size == 3 else None
            found = found or (log and log.numbered(name, (), size))
            yield Entry(channel, found or [f"{name}_{i}" for i in range(size)], bool(found))


def _vector(
    channel: str,
    spellings: Sequence[str],
    kinds: Collection[str],
    prefix: str,
    log: Columns | None,
    expected: bool,
) -> Entry:
    is_position = kinds is POSITION
    for owner in spellings if log else ():
        assert log is not None
        for axes, index in (("xyz", ""), ("xy", "[0:2]")):
            # `q` starts a joint's position, but beside an axis it is a quaternion.
            if found := log.vector(owner, set(kinds) - {"q"}, axes, bare=is_position):
                log.take(found)
                return Entry(channel + index, found)
    return Entry(channel, [prefix + axis for axis in "xyz"], expected)


def _quaternion(
    channel: str, spellings: Sequence[str], log: Columns | None, expected: bool
) -> list[Entry]:
    """Only the letters w, x, y and z settle the order. Numbered columns are left to the user."""
    for owner in spellings if log else ():
        assert log is not None
        # A body's plain x, y and z are its position.
        if found := log.vector(owner, ORIENTATION, "wxyz", bare=not channel.endswith(".quat")):
            log.take(found)
            return [Entry(channel, dict(zip("wxyz", found, strict=True)))]
        if found := log.numbered(owner, ORIENTATION, 4):
            log.take(found)
            return [
                Entry(channel, dict(zip(order, found, strict=True)), False, doubt=doubt)
                for order, doubt in (
                    ("wxyz", "use this line if the scalar comes first, as in MuJoCo"),
                    ("xyzw", "or this one if it comes last, as in ROS and SciPy"),
                )
            ]
    return [Entry(channel, {axis: f"{spellings[0]}_q{axis}" for axis in "wxyz"}, expected)]
