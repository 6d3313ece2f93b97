import numpy as np
import polars as pl
import pytest

from spinfit.errors import SpinfitError
from spinfit.sysid.logs import find_logs, read_log
from spinfit.sysid.logs.formats import read_table

NANOSECONDS = 1738367999123456789 + 10**7 * np.arange(40)
CLOCKS = {
    "seconds": np.arange(40) / 100,
    "Unix nanoseconds": NANOSECONDS,
    "datetimes": NANOSECONDS.astype("datetime64[ns]"),
    "durations": (10 * np.arange(40)).astype("timedelta64[ms]"),
}


def save(path, columns):
    if path.suffix == ".npz":
        np.savez(path, **columns)
    else:
        pl.DataFrame(columns).write_parquet(path)
    return path


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("name", ["log [1].parquet", "log.npz"])
def test_binary_files_give_the_same_log(name, clock, tmp_path, columns, make_spec, assert_clean):
    path = save(tmp_path / name, columns | {"time": CLOCKS[clock]})
    assert_clean(read_log(path, make_spec()))


@pytest.mark.parametrize("name", ["log.parquet", "log.npz"])
def test_a_column_of_vectors_is_indexed(name, tmp_path, columns, make_spec, assert_clean):
    state = np.column_stack([columns["angle"], columns["speed"]])
    path = save(tmp_path / name, {"time": columns["time"], "u": columns["u"][:, None], "q": state})
    spec = make_spec(observe={"joint.arm.pos": "q[0]", "joint.arm.vel": "q[1]"})
    assert_clean(read_log(path, spec))


def test_records_are_read_by_field(tmp_path, columns, make_spec, assert_clean):
    records = np.rec.fromarrays(list(columns.values()), names=list(columns))
    assert_clean(read_log(save(tmp_path / "log.npz", {"log": records}), make_spec()))
    path = tmp_path / "log.parquet"
    pl.DataFrame(columns).select("time", "u", arm=pl.struct("angle", "speed")).write_parquet(path)
    spec = make_spec(observe={"joint.arm.pos": "arm.angle", "joint.arm.vel": "arm.speed"})
    assert_clean(read_log(path, spec))


def test_pickled_arrays_are_never_loaded(tmp_path, columns, make_spec, assert_clean):
    extras = {"settings": np.array({"rate": 100}), "rate": 100, "gains": np.ones(3)}
    assert_clean(read_log(save(tmp_path / "log.npz", columns | extras), make_spec()))
    path = save(tmp_path / "log.npz", columns | {"u": columns["u"].astype(object)})
    with pytest.raises(SpinfitError, match=r"array 'u'.*array of numbers"):
        read_log(path, make_spec())


def test_arrays_of_other_lengths_are_named(tmp_path, columns, make_spec):
    path = save(tmp_path / "log.npz", columns | {"u": columns["u"][:-1]})
    with pytest.raises(SpinfitError, match="column 'u': it has 39 values, and 'time' has 40"):
        read_log(path, make_spec())


@pytest.mark.parametrize("name", ["log.parquet", "log.npz"])
def test_a_damaged_or_missing_file_is_named(name, tmp_path, columns, make_spec):
    with pytest.raises(SpinfitError, match=f"{name} does not exist"):
        read_log(tmp_path / name, make_spec())
    path = save(tmp_path / name, columns)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(SpinfitError, match=f"{name} is damaged"):
        read_log(path, make_spec())


def test_a_folder_gives_each_log_once(tmp_path):
    for name in ("b.CSV", "a.npz", "notes.md", "._a.npz"):
        (tmp_path / name).touch()
    found = find_logs([tmp_path, tmp_path / "a.npz"])
    assert [path.name for path in found] == ["a.npz", "b.CSV"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(SpinfitError, match="holds no"):
        find_logs([tmp_path / "empty"])


@pytest.mark.parametrize(
    "top", [[], ["A title of four words"], ["Group,,,"], ["rate,100", "# a, comment"]]
)
def test_the_header_is_found_without_a_spec(top, tmp_path, lines):
    path = tmp_path / "log.csv"
    path.write_text("\n".join([*top, lines[0], "s,Nm,rad,rad/s", *lines[1:]]))
    assert read_table(path).names == ["time", "u", "angle", "speed"]
