import math

import pytest

from spinfit.errors import SpinfitError
from spinfit.sysid import load_spec
from spinfit.sysid.system import System

SPEC = """
model = "arm.xml"
[parameters]
mass = { set = ["body.a.mass", "body.b.mass"], range = [1, 2] }
[log.observe]
body.a.quat = { w = "qw", x = "qx", y = "qy", z = "qz" }
"joint.j.pos" = "angle"
[log.units]
angle = "deg"
[noise]
joint.j.pos = 0.01
"""


def load(tmp_path, text):
    (tmp_path / "spec.toml").write_text(text)
    return load_spec(tmp_path / "spec.toml")


@pytest.mark.parametrize(
    ("name", "size"), [("cube-toss", 6), ("double-pendulum", 11), ("pushed-rod", 2)]
)
def test_the_measured_examples_load_unchanged(robot_data, name, size):
    assert len(System(load_spec(robot_data / name / "spec.toml")).space) == size


def test_paths_units_and_keys_without_quotes(tmp_path):
    spec = load(tmp_path, SPEC)
    assert spec.model == tmp_path / "arm.xml"
    assert spec.log.columns("body.a.quat") == ("qx", "qy", "qz", "qw")
    assert (spec.log.to_si("angle"), spec.log.to_si("qw")) == (math.pi / 180, 1.0)
    assert spec.noise == {"joint.j.pos": 0.01}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("range", "rnage", "parameters.mass: unknown key 'rnage'. Did you mean 'range'"),
        ("[1, 2]", "[2, 1]", "from a lower value to a higher one"),
        ("[1, 2]", "[1, nan]", "finite"),
        ("[1, 2]", '[0, 2], scale = "log"', "above zero"),
        ('"deg"', '"degs"', "or 'deg' or"),
        ('angle = "deg"', 'angel = "deg"', "Did you mean 'angle'"),
        (', z = "qz"', "", "four keys"),
        ("joint.j.pos = 0.01", "joint.j.poss = 0.01", "Did you mean 'joint.j.pos'"),
        ("= 0.01", "= 0", "greater than 0"),
        ('model = "arm.xml"', "", "give either model"),
        ("[noise]", "[noise", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(SpinfitError, match=message):
        load(tmp_path, SPEC.replace(old, new))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observe": {"body.arm.quat": list("abcd")}}, "name its columns"),
        ({"observe": {"body.arm.pos": list("ab")}}, r"body.arm.pos\[0:2\]"),
        ({"start": {"spread": {"joint.hing.pos": 0.1}}}, "Did you mean 'joint.hinge.pos'"),
        ({"parameters": {"d": {"set": "control.delay", "range": [-1, 1]}}}, "below zero"),
        ({"parameters": {"d": {"set": "controls.delay", "range": [0, 1]}}}, "mean 'control'"),
    ],
)
def test_a_spec_that_does_not_match_its_model_is_named(pendulum, changes, message):
    with pytest.raises(SpinfitError, match=message):
        System(pendulum.spec(**changes))
