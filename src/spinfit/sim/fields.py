"""Addresses of MuJoCo model fields, such as ``geom.cube.friction[0]``."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from spinfit.errors import SpinfitError, check_name

_CONTACT = ("friction", "solref", "solimp", "margin", "gap")
_SPRING = ("damping", "frictionloss", "armature", "stiffness")

# kind -> attribute, as MjSpec names it -> the MjModel array that holds it
FIELDS: dict[str, dict[str, str]] = {
    "body": {name: f"body_{name}" for name in ("mass", "ipos", "inertia", "pos", "gravcomp")},
    "geom": {name: f"geom_{name}" for name in (*_CONTACT, "size", "pos")},
    "pair": {name: f"pair_{name}" for name in _CONTACT},
    "site": {"pos": "site_pos"},
    "joint": {
        **{name: f"dof_{name}" for name in _SPRING},
        "stiffness": "jnt_stiffness",
        "springref": "qpos_spring",
        "range": "jnt_range",
    },
    "tendon": {name: f"tendon_{name}" for name in _SPRING},
    "actuator": {
        name: f"actuator_{name}" for name in ("gainprm", "biasprm", "dynprm", "gear", "forcerange")
    },
    "equality": {"active": "eq_active0", "solref": "eq_solref", "solimp": "eq_solimp"},
    "option": {
        name: f"opt.{name}" for name in ("gravity", "wind", "density", "viscosity", "impratio")
    },
}
_ALIASES = {("body", "com"): "ipos", ("joint", "friction"): "frictionloss"}
_ACTUATOR_SHORTHANDS = ("gain", "kp", "kv", "timeconst")
# Without an index these mean their first entry, or all entries. Other vectors need an index.
_FIRST_ENTRY = ("friction", "gear", "gainprm", "dynprm")
_ALL_ENTRIES = ("size", "inertia")
_INDEX = re.compile(r"(?P<base>.*?)\s*\[\s*(?P<first>\d*)\s*(?P<colon>:)?\s*(?P<last>\d*)\s*\]")


@dataclass(frozen=True)
class Field:
    """Entries of one attribute of one element, which a parameter sets to ``factor`` times itself.

    In an ``MjSpec`` that is ``spec.<kind>(name).<attribute>[components]`` (``spec.option`` has
    no name); ``components`` is ``(0,)`` for a scalar. In an ``MjModel`` it is the ``entries`` of
    the flattened ``array``. Values are those of the *compiled* model: radians whatever the
    compiler's angle unit, inertia along the principal axes, and nothing else is derived again,
    so a new geom size leaves its body's mass and inertia as they were.
    """

    kind: str
    name: str
    attribute: str
    components: tuple[int, ...]
    array: str
    entries: tuple[int, ...]
    factor: float = 1.0

    def read(self, model: mujoco.MjModel) -> np.ndarray:
        """Return the parameter value that each entry of ``model`` stands for."""
        return _array(model, self.array).ravel()[list(self.entries)] / self.factor


def load_model(path: Path) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    """Parse and compile an MJCF or URDF file."""
    if not path.is_file():
        raise SpinfitError(f"there is no model file {path}")
    try:
        spec = mujoco.MjSpec.from_file(str(path))
        return spec, spec.compile()
    except ValueError as error:
        raise SpinfitError(f"MuJoCo cannot load {path}: {error}") from error


def element_names(model: mujoco.MjModel, kind: str) -> list[str]:
    """Return the names of the model's named elements of a kind, such as ``"body"``."""
    return [name for name in _all_names(model, kind) if name]


def element_id(model: mujoco.MjModel, kind: str, name: str) -> int:
    """Return an element's id, or raise an error that lists the near names."""
    check_name(kind, name, element_names(model, kind))
    return _all_names(model, kind).index(name)


def is_delay(address: str) -> bool:
    """Whether an address in a parameter's ``set`` is a delay, and not a field of the model."""
    return address.endswith(".delay")


def split_index(address: str) -> tuple[str, slice | None]:
    """Split ``name[1]`` or ``name[0:2]`` into the name and the slice, if there is one."""
    match = _INDEX.fullmatch(address.strip())
    if not match or not (match["first"] or match["colon"]):
        return address.strip(), None
    first = int(match["first"] or 0)
    last = (int(match["last"]) if match["last"] else None) if match["colon"] else first + 1
    return match["base"], slice(first, last)


def pick(address: str, index: slice, width: int) -> tuple[int, ...]:
    """Return the components that ``index`` selects from ``width``, which must all exist."""
    components = tuple(range(width)[index])
    if not components or (index.stop or 0) > width:
        raise SpinfitError(f"{address!r} is out of range: the indices run from 0 to {width - 1}")
    return components


def resolve(model: mujoco.MjModel, address: str) -> list[Field]:
    """Return the fields that an address sets: one, or two for a servo's gain.

    An address is ``kind.name.attribute`` or ``option.attribute``, with ``[i]`` or ``[i:j]`` for
    part of a vector. :data:`FIELDS` lists them; an actuator also has ``gain``, ``kp``, ``kv``
    and ``timeconst``, and ``com`` is another name for a body's ``ipos``.
    """
    base, index = split_index(address)
    kind, _, rest = base.partition(".")
    check_name("kind of element", kind, FIELDS)
    name, _, attribute = rest.rpartition(".")
    if (kind == "option") != (not name):
        form = "option.FIELD" if kind == "option" else f"{kind}.NAME.FIELD"
        raise SpinfitError(f"{address!r} must have the form {form}")
    row = 0 if kind == "option" else element_id(model, kind, name)
    if kind == "actuator" and attribute in _ACTUATOR_SHORTHANDS:
        return [
            _field(model, address, kind, name, row, attribute, slice(entry, entry + 1), factor)
            for attribute, entry, factor in _actuator_entries(model, row, attribute)
        ]
    attribute = _ALIASES.get((kind, attribute), attribute)
    shorthands = (*_ACTUATOR_SHORTHANDS, "delay") if kind == "actuator" else ()
    check_name(f"{kind} field", attribute, [*FIELDS[kind], *shorthands])
    return [_field(model, address, kind, name, row, attribute, index, 1.0)]


def check_distinct(names: Sequence[str], fields: Sequence[Sequence[Field]]) -> None:
    """Raise an error if two parameters set the same entry."""
    owners: dict[tuple[str, int], str] = {}
    for name, own in zip(names, fields, strict=True):
        for field in own:
            for entry in field.entries:
                if (other := owners.setdefault((field.array, entry), name)) != name:
                    raise SpinfitError(
                        f"parameters {other!r} and {name!r} both set the same {field.attribute} "
                        f"of {field.kind} {field.name}".rstrip()
                    )


def _field(
    model: mujoco.MjModel,
    address: str,
    kind: str,
    name: str,
    row: int,
    attribute: str,
    index: slice | None,
    factor: float,
) -> Field:
    array = FIELDS[kind][attribute]
    values = _array(model, array)
    width = values.size if kind == "option" else values[0].size
    if index is None:
        if width > 1 and attribute not in (*_FIRST_ENTRY, *_ALL_ENTRIES):
            raise SpinfitError(f"{address!r} has {width} entries: name one, as in {address}[0]")
        # A pair lists its sliding friction twice, once for each tangent direction.
        first = 2 if (kind, attribute) == ("pair", "friction") else 1
        index = slice(first) if attribute in _FIRST_ENTRY else slice(width)
    components = pick(address, index, width)
    rows = [row]
    if array.startswith("dof_"):
        rows = np.flatnonzero(model.dof_jntid == row).tolist()
    elif array == "qpos_spring":
        rows = [int(model.jnt_qposadr[row])]
    entries = tuple(row * width + component for row in rows for component in components)
    return Field(kind, name, attribute, components, array, entries, factor)


def _actuator_entries(model: mujoco.MjModel, row: int, name: str) -> list[tuple[str, int, float]]:
    """A servo holds its gain twice: on the command, and negated on what it feeds back."""
    if name == "timeconst":
        return [("dynprm", 0, 1.0)]
    gain, bias = model.actuator_gainprm[row, 0], model.actuator_biasprm[row]
    affine = model.actuator_biastype[row] == int(mujoco.mjtBias.mjBIAS_AFFINE)
    position = affine and bias[1] == -gain
    velocity = affine and not position and bias[2] == -gain
    if position:
        return [("biasprm", 2, -1.0)] if name == "kv" else [("gainprm", 0, 1), ("biasprm", 1, -1)]
    if velocity and name != "kp":
        return [("gainprm", 0, 1.0), ("biasprm", 2, -1.0)]
    if name != "gain":
        actuator = model.actuator(row).name
        raise SpinfitError(f"actuator {actuator!r} is not a servo with a {name}; set its gain")
    return [("gainprm", 0, 1.0)]


def _array(model: mujoco.MjModel, name: str) -> np.ndarray:
    owner = model.opt if name.startswith("opt.") else model
    return np.atleast_1d(getattr(owner, name.removeprefix("opt.")))


def _all_names(model: mujoco.MjModel, kind: str) -> list[str]:
    count = getattr(model, {"joint": "njnt", "equality": "neq"}.get(kind, f"n{kind}"))
    code = getattr(mujoco.mjtObj, f"mjOBJ_{kind.upper()}")
    return [mujoco.mj_id2name(model, code, index) or "" for index in range(count)]
