import numpy as np
import pytest

from spinfit.errors import SpinfitError
from spinfit.sysid.logs import read_log


def each(lines, change):
    return [change(line) for line in lines]


FORMS = {
    "as it is": lambda ls: ls,
    "byte-order mark": lambda ls: ["\ufeff" + ls[0], *ls[1:]],
    "Windows line ends": lambda ls: "\r\n".join(ls) + "\r\n",
    "old Mac line ends": lambda ls: "\r".join(ls) + "\r",
    "no last line end": "\n".join,
    "tabs": lambda ls: each(ls, lambda s: s.replace(",", "\t")),
    "aligned with spaces": lambda ls: each(ls, lambda s: "  " + s.replace(",", "   ")),
    "spaces after commas": lambda ls: each(ls, lambda s: s.replace(",", ", ")),
    "decimal commas": lambda ls: each(ls, lambda s: s.replace(",", ";").replace(".", ",")),
    "quoted decimal commas": lambda ls: each(
        ls, lambda s: '"' + s.replace(",", '","').replace(".", ",") + '"'
    ),
    "title": lambda ls: ["Arm test, time and angle; 100 Hz", "", "rate,100", *ls],
    "comments": lambda ls: ["# robot: arm", *ls[:5], "# paused, briefly", *ls[5:]],
    "# before the header": lambda ls: ["# " + ls[0], *ls[1:]],
    "% before the header": lambda ls: ["%" + ls[0], *ls[1:]],
    "numpy.savetxt": lambda ls: ["# " + ls[0], *each(ls[1:], lambda s: s.replace(",", " "))],
    "separator line": lambda ls: ["sep=,", *ls],
    "row of units": lambda ls: [ls[0], "s,Nm,rad,rad/s", *ls[1:]],
    "units in the header": lambda ls: ["time [s],u (Nm),angle [rad],speed [rad/s]", *ls[1:]],
    "letter case and spaces": lambda ls: [" Time,U ,ANGLE , Speed", *ls[1:]],
    "empty rows": lambda ls: [*ls[:4], "", "  ", ",,,", *ls[4:], ",,,", ""],
    "trailing separator": lambda ls: each(ls, lambda s: s + ","),
    "trailing separator on rows": lambda ls: [ls[0], *each(ls[1:], lambda s: s + ",")],
    "index column": lambda ls: ["," + ls[0], *(f"{i},{s}" for i, s in enumerate(ls[1:]))],
    "text column": lambda ls: ["note," + ls[0], *each(ls[1:], lambda s: '"a,\nb",' + s)],
    "repeated rows": lambda ls: [*ls[:9], *ls[6:], ls[-1]],
    "repeated header": lambda ls: ["Arm", *ls[:9], "Arm", "\ufeff" + ls[0], *ls[9:]],
    "repeated header without its #": lambda ls: ["# " + ls[0], *ls[1:9], ls[0], *ls[9:]],
    "swapped rows": lambda ls: [*ls[:5], ls[6], ls[5], *ls[7:]],
    "reversed": lambda ls: [ls[0], *ls[:0:-1]],
    "shuffled": lambda ls: [ls[0], *np.random.default_rng(0).permutation(ls[1:])],
    "halves swapped": lambda ls: [ls[0], *ls[20:], *ls[1:20]],
    "typographic minus": lambda ls: each(ls, lambda s: s.replace("-", "\u2212")),
    "closing message": lambda ls: [*ls, "Logging stopped"],
    "zeros after a power cut": lambda ls: "\n".join(ls) + "\n" + "\0" * 64,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_log(form, lines, read, assert_clean):
    assert_clean(read(FORMS[form](lines)))


@pytest.mark.parametrize("form", ["{:.6f}", "{:.12e}", '"{:.6f}"'])
def test_a_last_line_cut_anywhere_is_left_out(form, columns, read, assert_clean):
    rows = [",".join(map(form.format, row)) for row in zip(*columns.values(), strict=True)]
    whole = "\n".join([",".join(columns), *rows[:-1], ""])
    for length in range(2, len(rows[-1])):
        log = read(whole + rows[-1][:length])
        assert_clean(log, slice(-1))
        assert log.notes == ("Line 41 is cut off, and was left out.",)


def test_a_cut_in_a_number_of_varying_length_does_no_harm(columns, read):
    columns = {**columns, "speed": 1e-7 * np.cos(columns["time"] + 1), "angle": np.zeros(40)}
    rows = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
    text = "\n".join([",".join(columns), *rows])
    assert len(read(text).time) == 40
    for lost in range(1, len(rows[-1])):
        assert len(read(text[:-lost]).time) == 39


def test_a_line_cut_in_the_middle_of_the_file_is_left_out(lines, read, assert_clean):
    lines[10] = lines[10][:12]
    log = read(lines)
    assert_clean(log, np.arange(40) != 9)
    assert "Line 11" in log.notes[0]


@pytest.mark.parametrize("cell", ["", "NaN", "-nan", "inf", "n/a", "NULL", "#DIV/0!", " "])
def test_an_empty_or_nan_cell_is_left_out_and_counted(cell, lines, read, columns):
    time, u, _, speed = lines[4].split(",")
    lines[4] = ",".join([time, u, cell, speed])
    log = read(lines)
    columns["angle"][3] = np.nan
    np.testing.assert_array_equal(log.observed["joint.arm.pos"][:, 0], columns["angle"])
    assert log.notes == ("Empty or NaN cells left out: 1 in 'angle'.",)


def test_sensors_that_write_a_row_each_share_one(lines, read, assert_clean):
    cells = [line.split(",") for line in lines[1:]]
    rows = [row for t, u, a, s in cells for row in (f"{t},{u},{a},", f"{t},,,{s}")]
    log = read([lines[0], *rows])
    assert_clean(log)
    assert not log.notes


def test_one_time_with_two_values_is_left_out(lines, read):
    time, u, _, speed = lines[4].split(",")
    log = read([*lines[:5], f"{time},{u},0.9,{speed}", *lines[5:]])
    assert np.flatnonzero(np.isnan(log.observed["joint.arm.pos"])).tolist() == [3]
    assert "two different values: 1" in log.notes[0]


AMBIGUOUS = {
    "is empty": lambda ls: "",
    "header and no rows": lambda ls: ls[:1],
    "has no header": lambda ls: ls[1:],
    "at least two rows": lambda ls: ls[:2],
    "unknown column 'angle'. Did you mean 'angel'": lambda ls: ["time,u,angel,speed", *ls[1:]],
    "column 'u', line 3: 'about 1' is not a number": lambda ls: [*ls[:2], "0.01,about 1,0,0"],
    "line 2: it has 8 cells under 4 names": lambda ls: each(ls, lambda s: s.replace(".", ",")),
    "'u', line 3: the ',' in '1,500' could mark": lambda ls: [*ls[:2], '0.01,"1,500",0.5,0.5'],
    "'angle' could be any of": lambda ls: [ls[0] + ",angle", *each(ls[1:], lambda s: s + ",1")],
    "column 'u': it has no values": lambda ls: [ls[0], "0,,1,1", "0.1,,1,1"],
    "line 42: the time starts again": lambda ls: [
        *ls,
        *(f"{i / 100 + 0.005},2,3,4" for i in range(40)),
    ],
    "one time and different values": lambda ls: [ls[0], *(s[:3] + s[8:] for s in ls[1:])],
    "quote on line 3 is never closed": lambda ls: [*ls[:2], '"' + ls[2], *ls[3:]],
}


@pytest.mark.parametrize("cause", AMBIGUOUS)
def test_an_ambiguous_file_gets_a_message_with_its_name_and_the_cause(cause, lines, read):
    with pytest.raises(SpinfitError, match=r"log\.csv.*" + cause):
        read(AMBIGUOUS[cause](lines))


def test_other_encodings_are_read_or_named(tmp_path, lines, make_spec, assert_clean):
    path = tmp_path / "log.csv"
    path.write_text("\n".join(["Prüfstand, 20 °C", *lines]), encoding="cp1252")
    assert_clean(read_log(path, make_spec()))
    path.write_text("\n".join(lines), encoding="utf-16")
    with pytest.raises(SpinfitError, match="not UTF-8"):
        read_log(path, make_spec())


def test_names_that_differ_in_case_alone_stay_apart(read):
    observe = {"sensor.a": "q", "sensor.b": "Q"}
    log = read(["time,u,Q,q", "0,0,1,2", "0.1,0,1,2"], observe=observe)
    assert (log.observed["sensor.a"][0], log.observed["sensor.b"][0]) == (2, 1)
    with pytest.raises(SpinfitError, match="unknown column 'Q'"):
        read(["time,u,q", "0,0,2", "0.1,0,2"], observe=observe)
