"""Which of a model's numbers are worth fitting first, and what `design` may ask of it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import mujoco
import numpy as np

from spinfit.sysid.starter.entries import Entry

_FREE, _SLIDE = int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_SLIDE)
_GRAVITY = 9.81
_MOST_MASSES = 3


def parameters(model: mujoco.MjModel, observed: Collection[str]) -> list[list[Entry]]:
    """Return groups of parameters. A few that the ``observed`` channels show are active."""
    joints = [j for j in range(model.njnt) if model.jnt_type[j] != _FREE and model.joint(j).name]
    watched = [
        j for j in joints if any(c.startswith(f"joint.{model.joint(j).name}.") for c in observed)
    ]
    is_free = (model.jnt_type == _FREE).any()
    watched = watched if watched or is_free else joints
    # Without a known force, scaling every mass changes nothing.
    weighed = {model.jnt_bodyid[j] for j in watched} if model.nu else set()
    weighed = weighed if len(weighed) <= _MOST_MASSES else set()
    groups = [
        list(_contact(model)),
        [entry for j in joints for entry in _joint(model, j, j in watched)],
        [entry for b in range(model.nbody) for entry in _body(model, b, b in weighed)],
        list(_drive(model)),
    ]
    groups = _with_distinct_names([group for group in groups if group])
    if not any(entry.active for group in groups for entry in group):
        groups[0][0] = replace(groups[0][0], active=True)
    return groups


def control_limits(model: mujoco.MjModel, names: Sequence[str]) -> list[Entry]:
    """Return cautious limits for each control: half of the model's range, around its rest."""
    entries = []
    for index, (name, actuator) in enumerate(zip(names, owners(model), strict=True)):
        low, high = model.actuator_ctrlrange[index]
        if model.actuator_ctrllimited[index]:
            rest = np.clip(0.0, low, high)
            low, high = (low + rest) / 2, (high + rest) / 2
        else:
            high = _modest_control(model, actuator)
            low = -high
        entries.append(Entry(name, {"range": (low, high), "max_rate": 4 * (high - low)}))
    return entries


def owners(model: mujoco.MjModel) -> np.ndarray:
    """Return the actuator of each control."""
    return np.repeat(np.arange(len(model.actuator_ctrlnum)), model.actuator_ctrlnum)


def driven_joint(model: mujoco.MjModel, actuator: int) -> int | None:
    """Return the joint that an actuator drives directly, if there is one."""
    is_direct = model.actuator_trntype[actuator] == int(mujoco.mjtTrn.mjTRN_JOINT)
    return int(model.actuator_trnid[actuator, 0]) if is_direct else None


def is_servo(model: mujoco.MjModel, actuator: int) -> bool:
    """Say whether an actuator's control is a target, and not a force."""
    return bool(model.actuator_biasprm[actuator, 1:3].any())


def _modest_control(model: mujoco.MjModel, actuator: int) -> float:
    joint = driven_joint(model, actuator)
    if joint is None:
        return 1.0
    if is_servo(model, actuator):
        return 0.1 if model.jnt_type[joint] == _SLIDE else 0.5
    gain = abs(model.actuator_gainprm[actuator, 0] * model.actuator_gear[actuator, 0])
    return 0.5 * _weight(model, joint) / (gain or 1.0)


def _weight(model: mujoco.MjModel, joint: int) -> float:
    """Return the force or torque with which gravity could load a joint."""
    mass = model.body_subtreemass[model.jnt_bodyid[joint]]
    return float(_GRAVITY * np.sqrt(mass * model.dof_M0[model.jnt_dofadr[joint]]))


def _unknown(name: str, field: str | list[str], low: float, high: float, active: bool) -> Entry:
    return Entry(name, {"set": field, "range": (low, high)}, active)


def _joint(model: mujoco.MjModel, joint: int, active: bool) -> Iterator[Entry]:
    name, dof = model.joint(joint).name, model.jnt_dofadr[joint]
    for field, now, plausible, wanted in (
        ("damping", model.dof_damping[dof], 5 * model.dof_M0[dof], active),
        ("friction", model.dof_frictionloss[dof], 0.15 * _weight(model, joint), active),
        ("armature", model.dof_armature[dof], 0.5 * model.dof_M0[dof], False),
    ):
        yield _unknown(
            f"{name}_{field}", f"joint.{name}.{field}", 0, max(5 * now, plausible), wanted
        )


def _body(model: mujoco.MjModel, body: int, active: bool) -> Iterator[Entry]:
    name, mass, inertia = model.body(body).name, model.body_mass[body], model.body_inertia[body]
    if not name or not mass or not model.body_weldid[body]:
        return
    yield _unknown(f"{name}_mass", f"body.{name}.mass", mass / 2, 2 * mass, active)
    reach = np.sqrt(inertia.max() / mass) or 0.01
    for axis, centre in enumerate(model.body_ipos[body]):
        field = f"body.{name}.com[{axis}]"
        yield _unknown(f"{name}_com_{'xyz'[axis]}", field, centre - reach, centre + reach, False)


def _contact(model: mujoco.MjModel) -> Iterator[Entry]:
    """A contact takes the friction of the geom with priority, or else the larger of the two."""
    solid = np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist()
    ground = [geom for geom in solid if not model.body_weldid[model.geom_bodyid[geom]]]
    top = max(model.geom_priority[ground], default=-1)
    rivals: list[int] = []
    for body in model.jnt_bodyid[model.jnt_type == _FREE]:
        own = [g for g in solid if model.body_rootid[model.geom_bodyid[g]] == body]
        if own and min(model.geom_priority[own]) > top:
            yield from _surface(model, f"{model.body(body).name or 'contact'}_", own)
        else:
            rivals += own
    if rivals:
        yield from _surface(model, "", rivals + ground)


def _surface(model: mujoco.MjModel, prefix: str, geoms: list[int]) -> Iterator[Entry]:
    names = [name for geom in geoms if (name := model.geom(geom).name)]
    if not names:
        return
    remark = "" if len(names) == len(geoms) else "geoms without a name keep their own friction"
    for label, field, low, high, active in (
        ("friction", "friction[0]", 0.05, max(1.5, *model.geom_friction[geoms, 0]), True),
        (
            "contact_time",
            "solref[0]",
            2 * model.opt.timestep,
            max(0.05, 9 * model.opt.timestep),
            False,
        ),
        ("contact_damping", "solref[1]", 0.1, 2.0, False),
    ):
        fields = [f"geom.{name}.{field}" for name in names]
        entry = _unknown(prefix + label, fields if fields[1:] else fields[0], low, high, active)
        yield replace(entry, doubt=remark if active else "")


def _drive(model: mujoco.MjModel) -> Iterator[Entry]:
    for actuator, gain in enumerate(model.actuator_gainprm[:, 0]):
        if (name := model.actuator(actuator).name) and gain > 0:
            yield _unknown(f"{name}_gain", f"actuator.{name}.gain", gain / 2, 2 * gain, False)
    if model.nu:
        yield _unknown("control_delay", "control.delay", 0, 0.05, False)
    gravity = model.opt.gravity[2]
    yield _unknown("gravity", "option.gravity[2]", gravity - 0.5, gravity + 0.5, False)


def _with_distinct_names(groups: list[list[Entry]]) -> list[list[Entry]]:
    used: set[str] = set()
    for group in groups:
        for index, entry in enumerate(group):
            while entry.key in used:
                entry = group[index] = replace(entry, key=entry.key + "_")
            used.add(entry.key)
    return groups
