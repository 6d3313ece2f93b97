"""Why a MuJoCo field may have no effect on a simulation."""

import mujoco
import numpy as np

from spinfit.sim.fields import Field, element_id

# The entries of a geom's friction, and the contact dimension at which each starts to act.
_FRICTIONS = (("sliding", 3), ("torsional", 4), ("rolling", 6))


def explain_no_effect(model: mujoco.MjModel, field: Field) -> str | None:
    """Return a sentence on how the model hides ``field``, or None if it does not seem to."""
    if field.kind == "geom" and field.attribute in ("friction", "solref", "solimp"):
        return _contact_cause(model, field)
    if field.kind == "body" and field.attribute in ("mass", "ipos", "inertia"):
        if model.body_weldid[element_id(model, "body", field.name)] == 0:
            return f"Body {field.name} is fixed to the world."
        if field.attribute != "mass":
            return f"Body {field.name} may never turn about an axis on which this acts."
        return (
            "A mass cancels out of motion under gravity and friction alone; it shows only when "
            "a known force acts on it."
        )
    if field.kind == "joint":
        return f"Joint {field.name} may never move."
    if field.kind == "actuator":
        return f"Actuator {field.name} may never be driven."
    return None


def _contact_cause(model: mujoco.MjModel, field: Field) -> str:
    geom = element_id(model, "geom", field.name)
    paired = (model.pair_geom1 == geom) | (model.pair_geom2 == geom)
    if paired.any():
        return f"A <pair> with geom {field.name} overrides the geom's own {field.attribute}."
    masks_meet = (model.geom_contype & model.geom_conaffinity[geom]) | (
        model.geom_conaffinity & model.geom_contype[geom]
    )
    welds = model.body_weldid[model.geom_bodyid]
    others = np.flatnonzero((masks_meet != 0) & (welds != welds[geom]))
    if not others.size:
        return f"Geom {field.name} collides with nothing: see its contype and conaffinity."
    rank = model.geom_priority[others] - model.geom_priority[geom]
    remedy = f'Give geom {field.name} a higher priority (priority="N"), or set both geoms.'
    if field.attribute == "friction":
        entry = field.components[0]
        name, needed = _FRICTIONS[entry]
        if model.geom_condim[[geom, *others[rank >= 0]]].max() < needed:
            return f'{name.capitalize()} friction acts only in contacts with condim="{needed}".'
        peers = others[rank == 0]
        larger = peers[model.geom_friction[peers, entry] >= model.geom_friction[geom, entry]]
        if larger.size:
            other, friction = _label(model, larger[0]), model.geom_friction[larger[0], entry]
            rule = "A contact uses the larger friction of its two geoms"
            return f"{rule}, and {other} has {friction:g}. {remedy}"
    if (rank >= 0).all() and (rank > 0).any():
        winner = _label(model, others[rank > 0][0])
        return f"Contacts use the settings of {winner}, which has a higher priority. {remedy}"
    return f"Geom {field.name} may never slide on or strike anything."


def _label(model: mujoco.MjModel, geom: int) -> str:
    return f"geom {model.geom(geom).name or f'number {geom}'}"
