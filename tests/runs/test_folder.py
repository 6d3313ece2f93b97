import json

import numpy as np
import pytest

from spinfit import SpinfitError
from spinfit.runs import RunFolder


def test_what_is_written_reads_back(tmp_path):
    run = RunFolder.create(tmp_path / "a" / "run", "train", {"path": tmp_path, "sizes": (1, 2)})
    matrix = np.arange(6.0).reshape(2, 3).T
    run.write_arrays("deep/x.safetensors", {"matrix": matrix, "one": np.float32(1)})
    run.write_json("result.json", {"values": np.array([1.0, np.nan]), "count": np.int64(2)})
    again = RunFolder.open(run.path)
    assert again == run
    np.testing.assert_array_equal(again.read_arrays("deep/x.safetensors")["matrix"], matrix)
    assert again.read_arrays("deep/x.safetensors")["one"].shape == ()
    assert again.read_json("result.json") == {"values": [1.0, None], "count": 2}


def test_a_run_is_never_overwritten_unasked(tmp_path):
    RunFolder.create(tmp_path, "train", {"first": True})
    with pytest.raises(SpinfitError, match="--overwrite"):
        RunFolder.create(tmp_path, "train", {})
    assert RunFolder.open(tmp_path).config == {"first": True}


def test_overwriting_removes_the_run_and_spares_the_users_files(tmp_path):
    run = RunFolder.create(tmp_path, "train", {})
    run.write_text("old/policy.json", "{}")
    run.write_text("mixed/policy.json", "{}")
    (tmp_path / "mixed" / "notes.txt").write_text("mine")
    RunFolder.create(tmp_path, "compare", {}, overwrite=True)
    left = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("[!.]*")}
    assert left == {"config.json", "mixed", "mixed/notes.txt"}


def test_a_folder_that_is_not_a_run_is_refused_even_with_overwrite(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(SpinfitError, match="other files"):
        RunFolder.create(tmp_path, "train", {}, overwrite=True)
    assert (tmp_path / "config.json").read_text() == "mine"


def test_runs_started_in_the_same_second_get_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({RunFolder.create(None, "train", {}).path for _ in range(3)}) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "damaged"), ("[]", "damaged"), (json.dumps({"format": 99}), "Upgrade spinfit")],
)
def test_a_newer_or_damaged_run_gets_a_message(tmp_path, text, message):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(SpinfitError, match=message):
        RunFolder.open(tmp_path)
