import re

import numpy as np
import pytest

from spinfit.errors import SpinfitError
from spinfit.sysid import load_spec
from spinfit.sysid.logs import read_log
from spinfit.sysid.spec import QuaternionColumns
from spinfit.sysid.starter import write_starter
from spinfit.sysid.system import System

ARM = """<mujoco><worldbody>
  <body name="upper"><joint name="{0}" axis="0 1 0"/>
    <geom size="0.02" fromto="0 0 0 0.3 0 0" type="capsule"/>
    <body name="lower" pos="0.3 0 0"><joint name="elbow" axis="0 1 0"/>
      <geom size="0.05" pos="0.2 0 0"/><site name="imu"/></body></body></worldbody>
  <actuator><motor name="{0}" joint="{0}" ctrlrange="-4 8"/>
    <position name="servo" joint="elbow"/></actuator>
  <sensor><gyro name="gyro" site="imu"/>
    <framequat name="tilt" objtype="site" objname="imu"/></sensor>
</mujoco>"""
PUCK = """<mujoco><worldbody><geom name="floor" type="plane" size="1 1 1"/>
  <body name="puck" pos="0 0 0.1"><freejoint/><geom name="puck" size="0.1"/></body>
</worldbody></mujoco>"""


def start(folder, model, header=None, step=0.01):
    """Write a starter, check that it builds, and return it with its spec."""
    (folder / "robot.xml").write_text(model, encoding="utf-8")
    log = None
    if header:
        log = folder / "log.csv"
        rows = [f"{step * i}" + ",0.5" * header.count(",") for i in range(5)]
        log.write_text("\n".join([header, *rows, ""]), encoding="utf-8")
    starter = write_starter(folder / "robot.xml", log, folder / "specs")
    spec = load_spec(starter.path)
    System(spec, threads=1)
    return starter, spec


@pytest.mark.parametrize("model", [ARM.format("shoulder"), PUCK], ids=["arm", "puck"])
def test_every_suggestion_works_once_its_hash_is_removed(model, tmp_path):
    starter, spec = start(tmp_path, model)
    text = re.sub(r"(?m)^# (\S+ = [\[{\"\d])", r"\1", starter.path.read_text())
    starter.path.write_text(text)
    full = load_spec(starter.path)
    assert len(full.parameters) > len(spec.parameters)
    system = System(full, threads=1)
    assert (system.space.low <= system.nominal).all()
    assert (system.nominal <= system.space.high).all()


@pytest.mark.parametrize("name", ["a &quot;b&quot; \\c", "é.x = 1 # y", "a&#10;[log]", "left/1"])
def test_names_stay_text(name, tmp_path):
    _, spec = start(tmp_path, ARM.format(name))
    plain = name.replace("&quot;", '"').replace("&#10;", "\n")
    assert spec.parameters[f"{plain}_damping"].set == (f"joint.{plain}.damping",)
    assert plain in spec.log.controls


def test_columns_are_found_by_name(tmp_path):
    header = (
        "Time (s),elbow_pos_target,elbowAngle [deg],shoulder,shoulder.vel,tau_shoulder,"
        "gyro_x,gyro_y,gyro_z,tilt.x,tilt.y,tilt.z,tilt.w"
    )
    starter, spec = start(tmp_path, ARM.format("shoulder"), header)
    assert spec.log.controls == {"shoulder": "tau_shoulder", "servo": "elbow_pos_target"}
    assert spec.log.observe == {
        "joint.shoulder.pos": "shoulder",
        "joint.elbow.pos": "elbowAngle [deg]",
        "joint.shoulder.vel": "shoulder.vel",
        "sensor.gyro": ("gyro_x", "gyro_y", "gyro_z"),
        "sensor.tilt": QuaternionColumns(**{axis: f"tilt.{axis}" for axis in "wxyz"}),
    }
    assert not starter.doubts
    log = read_log(tmp_path / "log.csv", spec)
    np.testing.assert_allclose(log.observed["joint.elbow.pos"], np.radians(0.5))


def test_guesses_are_marked(tmp_path):
    starter, spec = start(tmp_path, ARM.format("shoulder"), "t,q2,q1,u1,u2", step=10)
    assert spec.log.observe == {"joint.shoulder.pos": "q1", "joint.elbow.pos": "q2"}
    assert spec.log.units == {"t": "ms"}
    assert len(starter.doubts) == 5


def test_a_control_without_a_column_stops_the_fit(tmp_path):
    starter, spec = start(tmp_path, ARM.format("shoulder"), "time,shoulder,elbow,servo")
    assert "shoulder_command" in starter.doubts[0]
    with pytest.raises(SpinfitError, match="unknown column 'shoulder_command'"):
        read_log(tmp_path / "log.csv", spec)


def test_a_quaternions_order_is_never_guessed(tmp_path):
    starter, spec = start(tmp_path, PUCK, "time,x,y,z,q0,q1,q2,q3")
    assert list(spec.log.observe) == ["body.puck.pos"]
    assert '{ w = "q0"' in starter.doubts[0]
    assert 'w = "q3" }' in starter.doubts[1]


def test_friction_is_set_on_both_sides_of_a_contact(tmp_path):
    _, spec = start(tmp_path, PUCK, "time,qx,qy,qz,qw,x,y")
    assert spec.parameters["friction"].set == ("geom.puck.friction[0]", "geom.floor.friction[0]")
    assert spec.log.columns("body.puck.quat") == ("qx", "qy", "qz", "qw")
    assert spec.log.columns("body.puck.pos[0:2]") == ("x", "y")


def test_an_existing_spec_is_kept_unless_asked(tmp_path):
    starter, _ = start(tmp_path, PUCK)
    starter.path.write_text("mine")
    with pytest.raises(SpinfitError, match="--overwrite"):
        write_starter(tmp_path / "robot.xml", out=starter.path)
    assert starter.path.read_text() == "mine"
    write_starter(tmp_path / "robot.xml", out=starter.path, overwrite=True)
    assert load_spec(starter.path).model.samefile(tmp_path / "robot.xml")


def test_a_model_without_names_gets_a_message(tmp_path):
    model = '<mujoco><worldbody><body><joint/><geom size="1"/></body></worldbody></mujoco>'
    with pytest.raises(SpinfitError, match="needs a named joint"):
        start(tmp_path, model)
    assert not (tmp_path / "specs").exists()
