import shutil

import mujoco
import numpy as np
import pytest
from matplotlib.image import imsave

from spinfit.errors import SpinfitError
from spinfit.sim.export import apply_values, export_model
from spinfit.sim.fields import FIELDS, load_model, resolve
from spinfit.sim.mujoco_simulator import MujocoSimulator

# Degrees, default classes, fromto, a frame, inertia from geoms and in full, and derived gains.
SCENE = """
<mujoco>
  <compiler {compiler}/>
  <option timestep="0.00212345678912" density="1" viscosity="0.001" cone="elliptic"/>
  <default>
    <joint damping="0.05"/>
    <default class="link"><geom type="capsule" size="0.02" contype="0" conaffinity="0"/></default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 0.1" friction="0.2"/>
    <body name="box" pos="0.5 0 0.06" euler="5 10 20">
      <freejoint/>
      <geom name="box" type="box" size="0.05 0.04 0.03" friction="0.5"/>
      <site name="mark" pos="0.05 0.04 0"/>
      <geom name="knob" size="0.01" pos="0.02 0 0.03"/>
    </body>
    <body name="ball" pos="-0.5 0 0.05"><freejoint/><geom name="ball" size="0.05"/></body>
    <frame pos="0 0.1 0" euler="0 0 30">
      <body name="upper" pos="0 0 1" childclass="link" gravcomp="0.1">
        <joint name="shoulder" axis="0 1 0" range="-20 20" stiffness="1" springref="10"/>
        <geom name="upper" fromto="0 0 0 0.3 0 0"/>
        <body name="lower" pos="0.3 0 0">
          <joint name="elbow" axis="0 1 0" springdamper="0.2 0.5"/>
          <inertial pos="0.1 0 0" mass="0.4" fullinertia="0.003 0.004 0.005 0.0002 0 0.0001"/>
          <geom fromto="0 0 0 0.2 0 0"/>
          <site name="tip" pos="0.2 0 0"/>
          <body name="hand" pos="0.2 0 0">
            <joint name="wrist" type="ball"/>
            <geom size="0.02 0.03" pos="0.04 0 0"/>
          </body>
        </body>
      </body>
    </frame>
  </worldbody>
  <contact><pair name="roll" geom1="floor" geom2="ball"/></contact>
  <equality><joint name="link" joint1="elbow" joint2="shoulder" solref="0.2 1"/></equality>
  <tendon><fixed name="cable"><joint joint="elbow" coef="1"/></fixed></tendon>
  <actuator>
    <position name="servo" joint="shoulder" kp="5" dampratio="1" inheritrange="1"/>
    <motor name="motor" joint="elbow" forcerange="-1 1"/>
    <position name="lagged" joint="elbow" kp="1" timeconst="0.05"/>
  </actuator>
  <sensor><jointpos name="encoder" joint="elbow"/></sensor>
  <keyframe><key name="thrown" qvel="1 0 0 0 0 3  1 0 0 0 0 0  0 0 1 0 1"/></keyframe>
</mujoco>
"""
VALUES = {
    "body.box.mass": 0.7,
    "body.upper.mass": 0.3,
    "body.lower.mass": 0.9,
    "body.ball.com[0]": 0.02,
    "body.box.com[1]": 0.01,
    "body.lower.com[0]": 0.15,
    "body.lower.inertia[1]": 0.0045,
    "body.ball.inertia": 0.002,
    "body.upper.pos[0]": 0.05,
    "body.upper.gravcomp": 0.5,
    "geom.box.friction": 0.3,
    "geom.box.solref[0]": 0.05,
    "geom.box.solimp[0]": 0.5,
    "geom.box.margin": 0.004,
    "geom.box.gap": 0.002,
    "geom.box.size": 0.035,
    "geom.knob.size[0]": 0.02,
    "geom.upper.size[0]": 0.03,
    "geom.upper.size[1]": 0.1,
    "geom.box.pos[2]": 0.005,
    "pair.roll.friction": 0.05,
    "pair.roll.solref[0]": 0.05,
    "pair.roll.solimp[1]": 0.99,
    "pair.roll.margin": 0.003,
    "pair.roll.gap": 0.001,
    "site.tip.pos[0]": 0.25,
    "joint.shoulder.damping": 0.3,
    "joint.elbow.damping": 0.3,
    "joint.wrist.damping": 0.01,
    "joint.shoulder.friction": 0.2,
    "joint.shoulder.armature": 0.05,
    "joint.shoulder.stiffness": 3.0,
    "joint.shoulder.springref": -0.4,
    "joint.shoulder.range[1]": 0.05,
    "tendon.cable.damping": 0.2,
    "tendon.cable.frictionloss": 0.1,
    "tendon.cable.armature": 0.01,
    "tendon.cable.stiffness": 2.0,
    "actuator.servo.kp": 9.0,
    "actuator.servo.kv": 0.2,
    "actuator.motor.gain": 1.5,
    "actuator.motor.gear": 2.0,
    "actuator.motor.forcerange[1]": 0.1,
    "actuator.lagged.timeconst": 0.1,
    "equality.link.active": 0.0,
    "equality.link.solref[0]": 0.05,
    "equality.link.solimp[0]": 0.5,
    "option.gravity[2]": -9.6,
    "option.wind[0]": 3.0,
    "option.density": 30.0,
    "option.viscosity": 0.1,
    "option.impratio": 5.0,
}
OBSERVED = ["site.mark.pos", "site.mark.quat", "body.ball.pos", "site.tip.pos", "body.hand.quat"]
CONTROLS = 0.3 * np.sin(np.arange(150)[:, None] / [20, 30, 40])


def write_scene(folder, compiler=""):
    path = folder / "scene.xml"
    path.write_text(SCENE.format(compiler=compiler))
    return path


def save(export, folder):
    for name, data in export.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder / "model.xml"


def simulate(path, values):
    parameters = {address: [address] for address in values}
    simulator = MujocoSimulator(
        load_model(path)[0], parameters, OBSERVED, keyframe="thrown", threads=1
    )
    row = np.array([list(values.values())])
    return simulator.rollout(row, simulator.start[None], CONTROLS[None]).observations[0]


def assert_simulates_the_fit(path, values):
    # Digits that a rounded file would lose.
    values = {address: value * (1 + 1e-7 / 3) for address, value in values.items()}
    export = export_model(path, values)
    exported = simulate(save(export, path.parent / "run"), {})
    assert np.isfinite(exported).all()
    assert not export.notes
    np.testing.assert_allclose(exported, simulate(path, values), rtol=0, atol=1e-10)


def test_the_scene_has_every_kind_of_field(tmp_path):
    model = load_model(write_scene(tmp_path))[1]
    covered = {field.array for address in VALUES for field in resolve(model, address)}
    assert covered == {array for arrays in FIELDS.values() for array in arrays.values()}


@pytest.mark.parametrize("address", VALUES)
def test_the_saved_model_simulates_what_the_fit_did(address, tmp_path):
    assert_simulates_the_fit(write_scene(tmp_path), {address: VALUES[address]})


@pytest.mark.filterwarnings("ignore:.*settotalmass")
@pytest.mark.parametrize(
    "compiler",
    ["", 'inertiafromgeom="true"', 'settotalmass="3"', 'alignfree="true"', 'fusestatic="true"'],
)
def test_all_fields_at_once_whatever_the_compiler_derives(compiler, tmp_path):
    values = {
        address.removesuffix("[1]") if "inertia" in address else address: value
        for address, value in VALUES.items()
    }
    assert_simulates_the_fit(write_scene(tmp_path, compiler), values)


def test_values_applied_in_place_act_like_saved_ones(tmp_path):
    def final_state(model):
        data = mujoco.MjData(model)
        mujoco.mj_resetDataKeyframe(model, data, 0)
        for data.ctrl in CONTROLS:
            mujoco.mj_step(model, data)
        return data.qpos

    def saved(values):
        export = export_model(write_scene(tmp_path), values, longest_delay=0.02)
        return load_model(save(export, tmp_path / "run"))[1]

    values = VALUES | {"control.delay": 0.015}
    model = saved({address: 0.95 * value for address, value in values.items()})
    apply_values(model, values)
    np.testing.assert_allclose(final_state(model), final_state(saved(values)), atol=1e-10)


@pytest.mark.parametrize(
    ("address", "cause"), [("body.ball.com[0]", "simple"), ("control.delay", "nsample")]
)
def test_a_model_that_would_ignore_a_value_is_refused(address, cause, tmp_path):
    with pytest.raises(SpinfitError, match=cause):
        apply_values(load_model(write_scene(tmp_path))[1], {address: 0.01})


def test_the_rest_of_the_file_stays_as_it_was_written(tmp_path):
    text = export_model(write_scene(tmp_path), {"joint.shoulder.range[1]": np.pi / 4}).files
    for written in (b'euler="5 10 20"', b'fromto="0 0 0 0.3 0 0"', b'range="-20 45"'):
        assert written in text["model.xml"]


def test_an_impossible_inertia_is_mended_and_named(tmp_path):
    export = export_model(write_scene(tmp_path), {"body.ball.inertia[0]": 0.01})
    model = mujoco.MjModel.from_xml_path(str(save(export, tmp_path / "run")))
    np.testing.assert_allclose(model.body("ball").inertia, [0.01, 0.005, 0.005])
    assert "inertia of body 'ball'" in export.notes[0]


def test_delays_become_mujocos_own(tmp_path):
    path = write_scene(tmp_path)
    step = load_model(path)[1].opt.timestep
    steps = {"actuator.motor": 2.25, "sensor.encoder": 3, "actuator.servo": 0.1, "observation": 1}
    export = export_model(path, {f"{name}.delay": count * step for name, count in steps.items()})
    model = mujoco.MjModel.from_xml_path(str(save(export, tmp_path / "run")))
    data = mujoco.MjData(model)
    forces, angles, readings = [], [], []
    for _ in range(6):
        data.ctrl[1] = 1
        angles.append(data.joint("elbow").qpos[0])
        mujoco.mj_step(model, data)
        forces.append(data.actuator_force[1])
        readings.append(data.sensordata[0])
    np.testing.assert_allclose(forces, [0, 0, 0.75, 1, 1, 1], atol=1e-12)
    np.testing.assert_allclose(readings[3:], angles[:3], atol=1e-12)
    assert "is 0 s in model.xml" in export.notes[0]
    assert "is not in model.xml" in export.notes[1]


def test_assets_includes_and_attached_models_travel_with_the_run(tmp_path, monkeypatch):
    source = tmp_path / "source"
    faces = "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    files = {
        name: f"v 0 0 0\nv {size} 0 0\nv 0 {size} 0\nv 0 0 {size}\n{faces}"
        for name, size in {"meshes/a.obj": 0.1, "hand/cad/a.obj": 0.2, "b.obj": 0.3}.items()
    }
    files["hand/hand.xml"] = """<mujoco><compiler meshdir="cad" angle="radian"/>
        <asset><mesh file="a.obj"/></asset><worldbody><body name="palm" euler="0 1 0">
        <joint range="0 1"/><geom type="mesh" mesh="a"/></body></worldbody></mujoco>"""
    files["robot/more.xml"] = f'<mujoco><asset><mesh file="{source}/b.obj"/></asset></mujoco>'
    files["robot/robot.xml"] = """<mujoco><compiler assetdir="../meshes"/><include file="more.xml"/>
        <asset><mesh file="a.obj"/><hfield name="hill" file="grey.png" size="1 1 1 1"/>
        <texture type="2d" file="grey.png"/><model name="hand" file="../hand/hand.xml"/></asset>
        <worldbody><geom type="hfield" hfield="hill"/><body name="arm"><joint/>
        <geom type="mesh" mesh="a"/><geom type="mesh" mesh="b"/>
        <attach model="hand" body="palm" prefix="left/"/></body></worldbody></mujoco>"""
    for name, text in files.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text)
    imsave(source / "meshes/grey.png", np.arange(16).reshape(4, 4), cmap="gray")
    original = load_model(source / "robot/robot.xml")[1]

    save(export_model(source / "robot/robot.xml", {"body.left/palm.mass": 2.5}), tmp_path / "run")
    shutil.rmtree(source)
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    monkeypatch.chdir("/")
    model = mujoco.MjModel.from_xml_path(str(moved / "model.xml"))
    assert model.body("left/palm").mass == 2.5
    for name in ("mesh_vert", "hfield_data", "tex_data", "jnt_range", "body_quat", "body_inertia"):
        np.testing.assert_allclose(getattr(model, name), getattr(original, name), atol=1e-14)


def test_a_urdf_is_saved_as_mjcf(tmp_path):
    path = tmp_path / "arm.urdf"
    path.write_text("""<robot name="arm"><link name="base"/><link name="arm"><inertial>
        <mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>
        </inertial></link>
        <joint name="j" type="continuous"><parent link="base"/><child link="arm"/></joint></robot>
    """)
    model = load_model(save(export_model(path, {"body.arm.mass": 2}), tmp_path / "run"))[1]
    assert model.body("arm").mass == 2


@pytest.mark.parametrize("values", [{}, {"body.box.com[1]": 0.01}])
def test_an_aligned_body_is_observed_where_mujoco_says_it_is(values, tmp_path):
    path = write_scene(tmp_path, 'alignfree="true"')
    parameters = {address: [address] for address in values}
    simulator = MujocoSimulator(
        load_model(path)[0], parameters, ["body.box.pos", "body.box.quat"], keyframe="thrown"
    )
    row = np.array([list(values.values())])
    seen = simulator.rollout(row, simulator.start[None], CONTROLS[None, :21]).observations[0, -1]

    model = load_model(save(export_model(path, values), tmp_path / "run"))[1]
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    for data.ctrl in CONTROLS[:21]:
        mujoco.mj_step(model, data)
    box = data.body("box")
    np.testing.assert_allclose(seen, [*box.xpos, *np.roll(box.xquat, -1)], atol=1e-9)
