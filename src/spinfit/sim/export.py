"""Put fitted values into a MuJoCo model, and save it as files that load from any folder."""

import copy
import math
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

import mujoco
import numpy as np

from spinfit.errors import SpinfitError
from spinfit.sim.fields import FIELDS, element_id, is_delay, load_model, resolve

MODEL_FILE = "model.xml"
# The fit changes one entry and derives nothing again, while the compiler derives inertia from
# geoms, damping from inertia and so on. So all of these are carried over, not just the entries.
_CARRIED = (
    *(array for arrays in FIELDS.values() for array in arrays.values()),
    *("body_quat", "body_iquat", "geom_quat", "site_quat", "cam_pos", "cam_quat", "light_pos"),
    *("key_qpos", "actuator_ctrlrange", "actuator_actrange", "tendon_lengthspring"),
)


@dataclass(frozen=True)
class Export:
    """``files`` by relative path, ``model.xml`` among them, and where they depart from the fit."""

    files: dict[str, bytes]
    notes: tuple[str, ...]


def apply_values(model: mujoco.MjModel, values: Mapping[str, float]) -> None:
    """Set each address, such as ``body.arm.mass``, to its value in a compiled model, in place.

    The model must have been compiled to take them, as an exported one is.
    """
    fields = {address: value for address, value in values.items() if not is_delay(address)}
    delays = _model_delays(model, values)
    for field in (field for address in fields for field in resolve(model, address)):
        if field.attribute == "ipos" and model.body(field.name).simple:
            raise SpinfitError(
                f"body {field.name!r} would ignore a new centre of mass. "
                f'Load the run\'s {MODEL_FILE}, or give the body simple="false".'
            )
    for (kind, index), seconds in delays.items():
        if seconds > getattr(model, f"{kind}_history")[index, 0] * model.opt.timestep:
            raise SpinfitError(
                f"{kind} {getattr(model, kind)(index).name!r} has no room for a delay of "
                f"{seconds:g} s. Load the run's {MODEL_FILE}, or raise its nsample."
            )
    _set_fields(model, fields)
    for (kind, index), seconds in delays.items():
        getattr(model, f"{kind}_delay")[index] = _possible_delay(seconds, model.opt.timestep)
    mujoco.mj_setConst(model, mujoco.MjData(model))


def export_model(path: Path, values: Mapping[str, float], longest_delay: float = 0.0) -> Export:
    """Return the model at ``path`` with each address set to its value, and the model's assets.

    Delays get room to be raised later, to ``longest_delay`` seconds.
    """
    spec, original = load_model(path)
    fields = {address: value for address, value in values.items() if not is_delay(address)}
    target = copy.copy(original)
    _set_fields(target, fields)
    notes = _make_inertias_possible(target, original)
    try:
        _prepare(spec, target, fields)
        # The first pass sets the values, and the second undoes what the compiler made of them.
        for _ in range(2):
            model = spec.compile()
            for name in _CARRIED:
                _carry(name, target, model)
            spec.copy_back(model)
        notes += _set_delays(spec, original, values, longest_delay)
        files = _bundle(spec)
        saved = mujoco.MjModel.from_xml_string(files[MODEL_FILE].decode(), files)
    except ValueError as error:
        raise SpinfitError(f"MuJoCo cannot express the fitted values: {error}") from error
    _check_same(saved, target)
    return Export(files, tuple(notes))


def _set_fields(model: mujoco.MjModel, values: Mapping[str, float]) -> None:
    for address, value in values.items():
        for field in resolve(model, address):
            array = _read(model, field.array)
            array.flat[list(field.entries)] = field.factor * value
            _write(model, field.array, array)


def _prepare(spec: mujoco.MjSpec, model: mujoco.MjModel, values: Mapping[str, float]) -> None:
    """Set what ``copy_back`` does not copy, and turn off what would overrule that which it does."""
    spec.compiler.settotalmass = -1
    if spec.compiler.inertiafromgeom == int(mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE):
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
    for field in (field for address in values for field in resolve(model, address)):
        if field.attribute == "gravcomp":
            spec.body(field.name).gravcomp = field.read(model)[0]
        elif field.attribute == "active":
            spec.equality(field.name).active = bool(field.read(model)[0])
        elif field.attribute == "range":
            for actuator in spec.actuators:
                if actuator.inheritrange and actuator.target == field.name:
                    actuator.inheritrange = 0
                    compiled = model.actuator(actuator.id)
                    actuator.ctrlrange, actuator.actrange = compiled.ctrlrange, compiled.actrange
        elif field.attribute == "ipos":
            body = spec.body(field.name)
            # Not being simple, the body also follows a centre of mass that is set later.
            body.simple = False
            for joint in body.joints:
                if joint.type == mujoco.mjtJoint.mjJNT_FREE:
                    joint.align = mujoco.mjtAlignFree.mjALIGNFREE_FALSE


def _carry(name: str, source: mujoco.MjModel, model: mujoco.MjModel) -> None:
    wanted, array = _read(source, name), _read(model, name)
    # What differs by rounding alone stays as its author wrote it.
    _write(model, name, np.where(np.isclose(array, wanted, rtol=1e-14, atol=1e-18), array, wanted))


def _read(model: mujoco.MjModel, name: str) -> np.ndarray:
    return np.array(attrgetter(name)(model))


def _write(model: mujoco.MjModel, name: str, array: np.ndarray) -> None:
    setattr(model.opt if name.startswith("opt.") else model, name.removeprefix("opt."), array[()])


def _make_inertias_possible(model: mujoco.MjModel, original: mujoco.MjModel) -> list[str]:
    """MuJoCo simulates any three moments, but loads only those that some solid could have."""
    notes = []
    for body, moments in enumerate(model.body_inertia):
        excess = 2 * moments.max() - moments.sum()
        if excess <= 0 or (moments == original.body_inertia[body]).all():
            continue
        fitted, kept = moments.copy(), moments == original.body_inertia[body]
        largest, smaller = moments.argmax(), np.argsort(moments)[:2]
        excess *= 1 + 1e-9
        if kept[largest]:
            moments[largest] -= excess
        else:
            raised = smaller[kept[smaller]] if kept[smaller].any() else smaller
            moments[raised] += excess / len(raised)
        notes.append(
            f"No solid has the fitted inertia of body {model.body(body).name!r}, "
            f"{_listed(fitted)}: one moment exceeds the sum of the others. MuJoCo refuses that, "
            f"so {MODEL_FILE} has {_listed(moments)}."
        )
    return notes


def _model_delays(
    model: mujoco.MjModel, values: Mapping[str, float]
) -> dict[tuple[str, int], float]:
    """Return the seconds by which each actuator and sensor, by its id, is delayed."""
    delays: dict[tuple[str, int], float] = {}
    for address, seconds in values.items():
        kind, _, name = address.removesuffix(".delay").partition(".")
        if address == "control.delay":
            delays |= {("actuator", index): seconds for index in range(len(model.actuator_delay))}
        elif is_delay(address) and kind in ("actuator", "sensor"):
            delays[kind, element_id(model, kind, name)] = seconds
    return delays


def _possible_delay(seconds: float, step: float) -> float:
    """MuJoCo stretches any delay to at least one step, so a very short one is better left out."""
    return max(seconds, step) if seconds >= step / 2 else 0.0


def _set_delays(
    spec: mujoco.MjSpec, model: mujoco.MjModel, values: Mapping[str, float], longest: float
) -> list[str]:
    step = model.opt.timestep
    for (kind, index), seconds in _model_delays(model, values).items():
        element = getattr(spec, f"{kind}s")[index]
        element.delay = _possible_delay(seconds, step)
        element.nsample = math.ceil(max(seconds, longest) / step) + 1
        element.interp = 1  # linear, which is what a fraction of a step needs
    notes = []
    for address in filter(is_delay, values):
        seconds = values[address]
        if not _model_delays(model, {address: seconds}):
            notes.append(
                f"{address} = {seconds:.3g} s is not in {MODEL_FILE}, because MuJoCo delays only "
                "actuators and sensors. Apply it where you read the simulation."
            )
        elif (stored := _possible_delay(seconds, step)) != seconds:
            notes.append(
                f"{address} = {seconds:.3g} s is {stored:g} s in {MODEL_FILE}, because MuJoCo's "
                "delays are zero or at least one time step."
            )
    return notes


def _bundle(spec: mujoco.MjSpec) -> dict[str, bytes]:
    """Return the model as it is written, which keeps every digit, and its assets."""
    spec.compiler.savecompiled = spec.compiler.savecanonical = False
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "model.mjz")
        spec.encode(str(archive), model=spec.compile())
        with zipfile.ZipFile(archive) as packed:
            return {name: packed.read(name) for name in packed.namelist()}


def _check_same(model: mujoco.MjModel, expected: mujoco.MjModel) -> None:
    for name in _CARRIED:
        found, wanted = _read(model, name), _read(expected, name)
        if found.shape != wanted.shape or not np.allclose(found, wanted, rtol=1e-9, atol=1e-13):
            raise SpinfitError(f"MuJoCo cannot express the fitted values: it changes {name}.")


def _listed(values: np.ndarray) -> str:
    return f"({', '.join(f'{value:.4g}' for value in values)})"
