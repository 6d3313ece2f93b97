from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from spinfit.errors import SpinfitError

START = datetime(2025, 1, 31, 23, 59, 59, 800_000, tzinfo=UTC)
QUATERNION = {"controls": {}, "observe": {"body.arm.quat": dict(zip("wxyz", "abcd", strict=True))}}


def stamp(row):
    return START + timedelta(milliseconds=10 * row)


def with_column(lines, index, name, cells):
    rows = [line.split(",") for line in lines]
    for row, cell in zip(rows, [name, *cells], strict=True):
        row[index] = str(cell)
    return [",".join(row) for row in rows]


TIMES = {
    "from 1000 s": ("time", lambda i: f"{1000 + i / 100:.2f}", {}),
    "negative": ("time", lambda i: f"{i / 100 - 0.2:.2f}", {}),
    "Unix seconds": ("time", lambda i: f"1738367999.{i:02d}3456789", {}),
    "Unix milliseconds": ("time", lambda i: 1738367999123 + 10 * i, {}),
    "Unix nanoseconds": ("time", lambda i: 1738367999123456789 + 10**7 * i, {}),
    "ms by the spec": ("time", lambda i: 10 * i, {"time": "ms"}),
    "ms by the header": ("Time (ms)", lambda i: 10 * i, {}),
    "microseconds by the header": ("time [µs]", lambda i: 10_000 * i, {}),
    "ISO": ("time", lambda i: stamp(i).isoformat(), {}),
    "ISO with Z": ("time", lambda i: f"{stamp(i):%Y-%m-%dT%H:%M:%S.%f}Z", {}),
    "ISO without a zone": ("time", lambda i: stamp(i).replace(tzinfo=None), {}),
    "ISO as clocks change": (
        "time",
        lambda i: stamp(i).astimezone(timezone(timedelta(hours=i // 30))).isoformat(),
        {},
    ),
    "clock across midnight": ("time", lambda i: stamp(i).time(), {}),
}


@pytest.mark.parametrize("form", TIMES)
def test_any_clock_gives_the_same_times(form, lines, read, assert_clean):
    name, cell, units = TIMES[form]
    assert_clean(read(with_column(lines, 0, name, map(cell, range(40))), units=units), atol=1e-12)


@pytest.mark.parametrize(("step", "unit"), [(10, "ms"), (10**4, "us"), (10**7, "ns")])
def test_time_in_an_unstated_unit_is_refused(step, unit, lines, read):
    with pytest.raises(SpinfitError, match=f"column 'time'.*not look like seconds.*\"{unit}\""):
        read(with_column(lines, 0, "time", step * np.arange(40)))


def test_a_row_from_before_the_clock_was_set_is_left_out(lines, read, assert_clean):
    header, *rows = with_column(lines, 0, "time", 1738367999 + np.arange(40) / 100)
    log = read([header, "0,0,0,0", *rows])
    assert_clean(log, atol=1e-6)
    assert log.notes == ("Rows left out as their time is far from all others: 1.",)


def test_a_slow_log_is_read_once_its_unit_is_stated(read):
    log = read(["time,u,angle,speed", "0,0,0,0", "60,0,0,0"], units={"time": "s"})
    assert log.time.tolist() == [0, 60]


def test_a_date_in_another_form_is_refused(lines, read):
    dates = (f"01/02/2025 10:00:00.{i:02d}" for i in range(40))
    with pytest.raises(SpinfitError, match=r"column 'time', line 2.*ISO 8601"):
        read(with_column(lines, 0, "time", dates))


@pytest.mark.parametrize(
    ("header", "name", "units"),
    [
        ("angle", "angle", {"angle": "deg"}),
        ("angle [°]", "angle", {}),
        ("Angle (Degrees)", "angle", {}),
        ("angle [deg]", "angle [deg]", {"angle [deg]": "deg"}),
        ("angle_deg", "angle_deg", {}),
        ("angle [rad]", "angle", {"angle": "deg"}),
    ],
)
def test_degrees_become_radians(header, name, units, lines, columns, read, assert_clean):
    degrees = with_column(lines, 2, header, np.degrees(columns["angle"]))
    observe = {"joint.arm.pos": name, "joint.arm.vel": "speed"}
    assert_clean(read(degrees, observe=observe, units=units))


def test_a_row_of_units_is_obeyed(lines, columns, read, assert_clean):
    header, *rows = with_column(lines, 2, "angle", np.degrees(columns["angle"]))
    assert_clean(read([header, "[s],-,[deg],[rad/s]", *rows]))
    assert_clean(read([f"# {header}", "# s, Nm, deg, rad/s", *rows]))


def test_a_word_in_brackets_is_not_taken_for_a_unit(lines, read, assert_clean):
    assert_clean(read(["time (UTC),u (min),angle (filtered),speed", *lines[1:]]))
    with pytest.raises(SpinfitError, match=r"column 'u \(in\)': 'in' may or may not be a unit"):
        read(["time,u (in),angle,speed", *lines[1:]])


def test_unstated_degrees_show_against_the_velocity(lines, columns, read):
    with pytest.raises(SpinfitError, match=r"column 'angle': it changes 57\.3 times as fast"):
        read(with_column(lines, 2, "angle", np.degrees(columns["angle"])))


def test_quaternions_come_out_xyzw_and_dropouts_are_counted(read):
    rows = ["0.0,0.8,0.6,0,0", "0.1,0,0,0,0", "0.2,-0.8,-0.6,0,0", "0.3,0.8,,0,0"]
    log = read(["time,a,b,c,d", *rows], **QUATERNION)
    missing = [np.nan] * 4
    expected = [[0.6, 0, 0, 0.8], missing, [-0.6, 0, 0, -0.8], missing]
    np.testing.assert_array_equal(log.observed["body.arm.quat"], expected)
    assert "not unit quaternions: 1" in log.notes[1]


def test_columns_that_are_no_quaternion_are_refused(read):
    with pytest.raises(SpinfitError, match=r"'b', 'c', 'd', 'a'.*length 1, and theirs is 2"):
        read(["time,a,b,c,d", "0,1,1,1,1", "0.1,1,1,1,1"], **QUATERNION)
