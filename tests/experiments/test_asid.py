import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import spinfit
from spinfit.asid.methods import METHODS
from spinfit.cli.main import main
from spinfit.errors import SpinfitError
from spinfit.runs import RunFolder

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    out = tmp_path_factory.mktemp("explore")
    main(["explore", "sphere", "--effort", "0.25", "--seed", "70", "--out", str(out)])
    return RunFolder.open(out)


@pytest.fixture(scope="module")
def trials(policy, tmp_path_factory):
    out = tmp_path_factory.mktemp("asid")
    words = ["--policy", str(policy.path), "--trials", "2", "--seed", "70", "--workers", "1"]
    main(["asid", "sphere", *words, "--out", str(out)])
    return RunFolder.open(out)


def test_every_method_has_its_records_and_meets_the_same_worlds(trials):
    methods = trials.read_json("result.json")["methods"]
    assert list(methods) == list(METHODS)
    for own in methods.values():
        assert own["trials"] == len(own["records"]) == 2
        assert own["success"] == np.mean([record["success"] for record in own["records"]])
        assert own["interval"][0] <= own["success"] <= own["interval"][1]
        for record, told in zip(own["records"], methods["oracle"]["records"], strict=True):
            assert record["truth"] == told["estimate"]
            x, y = record["final_pose"][:2]
            assert not record["success"] or np.hypot(x - 0.5, y - 0.32) < 0.03
    assert methods["asid"]["success"] == methods["oracle"]["success"] == 1
    assert methods["asid"]["rmse"]["rolling"] < 3e-4
    assert "Prior and posterior" in trials.read_bytes("report.html").decode()


def test_the_stages_run_alone_from_files(policy, tmp_path, capsys):
    episode, fit, acted = (str(tmp_path / name) for name in ("episode", "fit", "act"))
    main(["collect", str(policy.path), "--robot", "stand-in", "--seed", "71", "--out", episode])
    assert "Next: spinfit identify" in capsys.readouterr().out
    main([*RunFolder.open(episode).read_json("result.json")["next"][1:], "--out", fit])
    main(["act", "sphere", fit, "--robot", "stand-in", "--seed", "71", "--out", acted])
    assert "On the stand-in it succeeded" in capsys.readouterr().out
    loaded = spinfit.load_policy(policy.path)
    assert loaded(np.zeros(loaded.actor.features.input_size)).shape == (2,)


def test_the_example_robot_is_explored_and_identified(tmp_path):
    spec = EXAMPLES / "nudged-box" / "spec.toml"
    policy = spinfit.explore(spec, effort=0.05, out=tmp_path / "policy")
    episode = spinfit.collect(policy, f"{EXAMPLES / 'my_robot.py'}:Robot", out=tmp_path / "log")
    fit = spinfit.identify(spec, episode.path / "log.csv", effort=0.3, out=tmp_path / "fit")
    found = fit.read_json("result.json")["parameters"]
    assert found["mass"]["estimate"] * found["friction"]["estimate"] == pytest.approx(0.21, rel=0.2)
    with pytest.raises(SpinfitError, match="only a built-in task has a stand-in"):
        spinfit.collect(policy, "stand-in", out=tmp_path / "none")
    with pytest.raises(SpinfitError, match="not trained by `explore rod`"):
        spinfit.run_asid("rod", policy=policy, out=tmp_path / "none")


def test_replay_films_the_exploration_and_the_shot(trials):
    try:
        video = spinfit.replay(trials, trial=1, width=96)
    except SpinfitError as error:
        if "needs OpenGL" not in str(error):
            raise
        pytest.skip(str(error))
    with Image.open(video) as frames:
        first = np.array(frames.convert("RGB"))
        frames.seek(frames.n_frames - 1)
        assert frames.size == (96, 72) and frames.n_frames > 30
        assert first.std() > 10 and (first != np.array(frames.convert("RGB"))).any()


def test_replay_says_what_to_install_without_opengl(trials):
    command = [sys.executable, "-m", "spinfit", "replay", str(trials.path), "--method", "oracle"]
    done = subprocess.run(
        command, env=os.environ | {"MUJOCO_GL": "off"}, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "apt install libegl1" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda **_: spinfit.run_asid("rod", trials=0), "trials must be at least 1"),
        (lambda **_: spinfit.run_asid("rod", effort=0), "effort must be above zero"),
        (lambda **_: spinfit.run_asid("rod", methods=["orcale"]), "Did you mean 'oracle'"),
        (lambda **_: spinfit.run_asid("laptop", methods=["oracle"]), "does not explore"),
        (lambda **_: spinfit.explore("rods"), "Did you mean 'rod'"),
        (lambda **_: spinfit.explore("rod", caution=0), "caution must be at least 1"),
        (lambda trials, **_: spinfit.collect(trials, "stand-in"), "Give one of `explore`"),
        (lambda policy, **_: spinfit.collect(policy, "stand-in", seed=-1), "at least 0"),
        (lambda policy, **_: spinfit.collect(policy, object), "has no reset or step or observe"),
        (lambda policy, **_: spinfit.collect(policy, "none.py:Robot"), "no robot file"),
        (lambda policy, **_: spinfit.replay(policy), "Give one of `asid`"),
        (lambda trials, **_: spinfit.replay(trials, trial=2), "trials are 0 to 1"),
        (lambda trials, **_: spinfit.replay(trials, out="a.mp4"), "Choose from: .gif, .webp"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(
    job, message, policy, trials, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SpinfitError, match=message):
        job(policy=policy, trials=trials)
    assert not list(tmp_path.iterdir())
