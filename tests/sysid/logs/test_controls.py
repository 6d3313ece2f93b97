import csv

import numpy as np
import pytest

from spinfit.errors import SpinfitError
from spinfit.sysid.log import Log
from spinfit.sysid.logs import controls_csv, read_controls
from spinfit.sysid.spec import Spec


@pytest.mark.parametrize(
    "name",
    ["=1+1", "+x", "-x", "@x", "'x", "'=x", " =x", "a,b", 'a"b', "a;b;c", "#x", "Time", "7", "é"],
)
def test_names_stay_text_and_read_back_exactly(name, tmp_path, make_spec):
    values = np.random.default_rng(0).normal(size=(2, 30))
    written = Log("plan", np.arange(30) / 30, {name: values[0], "x": values[1]})
    path = tmp_path / "controls.csv"
    path.write_text(controls_csv(written), encoding="utf-8")

    header = next(csv.reader(controls_csv(written).splitlines()))
    assert not any(cell.strip().startswith(tuple("=+-@")) for cell in header)
    read = read_controls(path, make_spec(controls={name: "u"}), ["x"])
    np.testing.assert_array_equal(read.time, written.time)
    np.testing.assert_array_equal([read.controls[name], read.controls["x"]], values)


def test_a_name_that_looks_like_a_unit_is_not_converted(tmp_path, make_spec):
    path = tmp_path / "controls.csv"
    path.write_text(controls_csv(Log("plan", np.array([0, 0.1]), {"fan_rpm": np.array([1, 2.0])})))
    read = read_controls(path, make_spec(controls={"fan_rpm": "u"}))
    assert read.controls["fan_rpm"].tolist() == [1, 2]


def test_a_log_has_the_specs_units_and_a_control_file_has_si(tmp_path, make_spec):
    spec = make_spec(controls={"u": "u"}, units={"time": "ms", "u": "mNm"})
    path = tmp_path / "file.csv"
    for text in ("time,u\n0,1\n0.5,2\n", "time,u,angle,speed\n0,1000,0,0\n500,2000,0,0\n"):
        path.write_text(text)
        read = read_controls(path, spec)
        assert (read.time.tolist(), read.controls["u"].tolist()) == ([0, 0.5], [1, 2])


def test_typed_controls_may_be_seconds_apart(tmp_path, make_spec):
    path = tmp_path / "controls.csv"
    path.write_text("Time; Motor\n0; 0\n2; 0,5\n4; 0")
    read = read_controls(path, make_spec())
    assert (read.time.tolist(), read.controls["motor"].tolist()) == ([0, 2, 4], [0, 0.5, 0])


def test_held_controls_get_the_rows_that_the_log_will_have(tmp_path, make_spec):
    experiment = {"duration": 1, "rate": 10, "controls": {"motor": {"range": (-1, 1)}}}
    path = tmp_path / "controls.csv"
    path.write_text("time,motor\n0,1\n0.3,2\n0.55,3\n")
    read = read_controls(path, Spec(**make_spec().model_dump() | {"experiment": experiment}))
    np.testing.assert_allclose(read.time, [0, 0.1, 0.2, 0.3, 0.4, 0.55])
    assert read.controls["motor"].tolist() == [1, 1, 1, 2, 2, 3]


def test_a_misspelt_actuator_lists_the_near_names(tmp_path, make_spec):
    path = tmp_path / "controls.csv"
    path.write_text("time,motr\n0,0\n0.1,1\n")
    with pytest.raises(SpinfitError, match=r"unknown column 'motor'\. Did you mean 'motr'"):
        read_controls(path, make_spec())
