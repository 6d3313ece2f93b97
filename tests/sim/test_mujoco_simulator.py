import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spinfit.errors import SpinfitError
from spinfit.sim.mujoco_simulator import MujocoSimulator

MODEL = """
<mujoco>
  <option timestep="0.004" integrator="implicitfast" gravity="0 0 {gravity}" density="{density}"/>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1"/>
    <body name="brick" pos="0 0 0.06" euler="20 10 30">
      <freejoint name="loose"/>
      <inertial pos="{com} 0 0" mass="{mass}" diaginertia="{inertia} {inertia} 0.001"/>
      <geom name="brick" type="box" size="{size} {size} {size}" friction="{friction}"
            solref="0.02 {bounce}" priority="1"/>
    </body>
    <body name="arm" pos="0.5 0 0.5">
      <joint name="hinge" axis="0 1 0" damping="{damping}" frictionloss="{loss}"
             armature="{armature}" stiffness="{stiffness}"/>
      <geom size="0.03" pos="0.2 0 0" mass="0.3" contype="0" conaffinity="0"/>
      <site name="tip" pos="{tip} 0 0"/>
    </body>
  </worldbody>
  <equality><joint name="lock" joint1="hinge" active="{locked}"/></equality>
  <actuator><position name="servo" joint="hinge" kp="{kp}" kv="{kv}"/></actuator>
</mujoco>
"""
# placeholder -> its address, the model's value and another
FIELDS = {
    "gravity": ("option.gravity[2]", -9.81, -7.0),
    "density": ("option.density", 0.0, 50.0),
    "com": ("body.brick.com[0]", 0.0, 0.01),
    "mass": ("body.brick.mass", 0.4, 0.9),
    "inertia": ("body.brick.inertia[0:2]", 0.001, 0.002),
    "size": ("geom.brick.size", 0.03, 0.036),
    "friction": ("geom.brick.friction", 0.6, 0.1),
    "bounce": ("geom.brick.solref[1]", 1.0, 0.4),
    "damping": ("joint.hinge.damping", 0.0, 0.2),
    "loss": ("joint.hinge.friction", 0.0, 0.1),
    "armature": ("joint.hinge.armature", 0.0, 0.02),
    "stiffness": ("joint.hinge.stiffness", 0.0, 2.0),
    "tip": ("site.tip.pos[0]", 0.2, 0.3),
    "kp": ("actuator.servo.gain", 5.0, 9.0),
    "kv": ("actuator.servo.kv", 0.1, 0.4),
    "locked": ("equality.lock.active", 0, 1),
}
CHANNELS = ["body.brick.pos", "body.brick.quat", "body.brick.angvel_body", "site.tip.pos[0:3]"]
CONTROLS = np.sin(np.arange(80) / 9)[None, :, None]


def xml(**changes):
    values = {name: value for name, (_, value, _) in FIELDS.items()} | changes
    return MODEL.format(**values | {"locked": str(bool(values["locked"])).lower()})


def simulator(parameters, observe=CHANNELS):
    return MujocoSimulator(mujoco.MjSpec.from_string(xml()), parameters, observe)


def plain_mujoco(**changes):
    model = mujoco.MjModel.from_xml_string(xml(**changes))
    data, rows = mujoco.MjData(model), []
    for control in CONTROLS[0]:
        data.ctrl = control
        mujoco.mj_kinematics(model, data)
        turn = Rotation.from_quat(data.qpos[3:7], scalar_first=True).as_quat()
        rows.append([*data.qpos[:3], *turn, *data.qvel[3:6], *data.site("tip").xpos])
        mujoco.mj_step(model, data)
    return np.array(rows)


@pytest.mark.parametrize("name", FIELDS)
def test_a_parameter_acts_as_editing_the_file_does(name):
    address, nominal, other = FIELDS[name]
    own = simulator({name: [address]})
    assert own.nominal == pytest.approx([nominal])
    values, starts = np.array([[nominal], [other]], float), np.tile(own.start, (2, 1))
    before, after = own.rollout(values, starts, CONTROLS.repeat(2, axis=0)).observations
    np.testing.assert_allclose(before, plain_mujoco(), atol=1e-6)
    np.testing.assert_allclose(after, plain_mujoco(**{name: other}), atol=1e-6)
    assert np.abs(after - before).max() > 1e-5


def test_ticks_continue_exactly_as_one_rollout():
    own, values = simulator({"mass": ["body.brick.mass"]}), np.array([[0.7]])
    whole = own.rollout(values, own.start[None], np.full((1, 41, 1), 0.5)).observations
    states = own.start[None]
    for tick in range(1, 9):
        states, seen = own.advance(values, states, np.array([[0.5]]), 5)
        np.testing.assert_array_equal(seen, whole[:, 5 * tick])


def test_a_blow_up_is_nan_quiet_and_spares_the_others(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    own = simulator({"k": ["joint.hinge.stiffness"]})
    result = own.rollout(
        np.array([[1e9], [0.0]]), np.tile(own.start, (2, 1)), CONTROLS.repeat(2, 0)
    )
    assert np.isnan(result.observations[0]).all()
    assert np.isnan(result.states[0]).all()
    np.testing.assert_allclose(result.observations[1], plain_mujoco(), atol=1e-6)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("body.brik.mass", "Did you mean 'brick'"),
        ("body.brick.mas", "Did you mean 'mass'"),
        ("bdy.brick.mass", "Did you mean 'body'"),
        ("body.brick.com", "has 3 entries"),
        ("geom.brick.friction[3]", "from 0 to 2"),
        ("body.mass", "body.NAME.FIELD"),
    ],
)
def test_a_bad_address_is_explained(address, message):
    with pytest.raises(SpinfitError, match=message):
        simulator({"p": [address]})


def test_two_parameters_cannot_share_a_field():
    with pytest.raises(SpinfitError, match="'a' and 'b' both set"):
        simulator({"a": ["geom.brick.size"], "b": ["geom.brick.size[1]"]})


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        ("site.tipp.pos", "Did you mean 'tip'"),
        ("body.brick.linvel", "linvel_body"),
        ("joint.loose.pos", "observe body.brick.pos"),
        ("body.brick.quat[0:2]", "only be observed whole"),
    ],
)
def test_a_bad_channel_is_explained(channel, message):
    with pytest.raises(SpinfitError, match=message):
        simulator({"p": ["body.brick.mass"]}, [channel])


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("geom.floor.friction", "geom brick, which has a higher priority"),
        ("geom.brick.friction[2]", 'condim="6"'),
    ],
)
def test_a_hidden_field_has_a_cause(address, cause):
    assert cause in simulator({"p": [address]}).explain_no_effect(0)
