"""The design and identify jobs, from files to run folders, through the command line and Python."""

import csv
import html
import re
import runpy
import shutil
from pathlib import Path

import mujoco
import numpy as np
import polars as pl
import pytest

import spinfit
from spinfit.cli.main import main
from spinfit.errors import SpinfitError
from spinfit.runs import RunFolder
from spinfit.sysid.logs import read_controls, read_log

ROOT = Path(__file__).parents[2]
MODEL = """<mujoco><option timestep="0.01"/><worldbody><body name="arm">
  <joint name="pivot" axis="0 1 0"/><site name="tip" euler="0 0 30"/>
  <inertial pos="0 0 -0.05" mass="1" diaginertia="0.05 0.05 0.05"/>
</body></worldbody><actuator><motor name="=motor" joint="pivot"/></actuator></mujoco>"""
ODD_NAME = "=<b>$mass$</b>"
SPEC = f"""model = "arm.xml"
[parameters]
"{ODD_NAME}" = {{ set = "body.arm.mass", range = [0.5, 3] }}
damping = {{ set = "joint.pivot.damping", range = [0, 0.2] }}
[log.controls]
"=motor" = "u"
[log.observe]
"joint.pivot.pos" = "angle"
"site.tip.quat" = {{ w = "qw", x = "qx", y = "qy", z = "qz" }}
[noise]
"joint.pivot.pos" = 0.002
"site.tip.quat" = 0.002
[experiment]
duration = 1
rate = 50
[experiment.controls]
"=motor" = {{ range = [-1, 1], max_rate = 10 }}
"""
TRUTH = {ODD_NAME: 1.6, "damping": 0.06}
QUICK = ["--effort", "0.05"]


def play(model, torques):
    data, rows = mujoco.MjData(model), []
    for torque in torques:
        mujoco.mj_forward(model, data)
        quaternion = np.empty(4)
        mujoco.mju_mat2Quat(quaternion, data.site_xmat[0])
        rows.append([data.time, torque, data.qpos[0], *quaternion])
        data.ctrl = torque
        mujoco.mj_step(model, data, 2)
    return np.array(rows)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A folder with a model, a spec and a log, in which the arm swings past pi."""
    folder = tmp_path_factory.mktemp("lab")
    (folder / "arm.xml").write_text(MODEL)
    (folder / "spec.toml").write_text(SPEC)
    robot = MODEL.replace('mass="1"', 'mass="1.6"').replace("<joint", '<joint damping="0.06"')
    rows = play(mujoco.MjModel.from_xml_string(robot), np.cos(np.arange(80) / 40))
    rows[:, 2:] += np.random.default_rng(0).normal(0, [0.002, *[0.001] * 4], (80, 5))
    assert rows[:, 2].max() > np.pi
    (folder / "logs").mkdir()
    names = ["time", "u", "angle", "qw", "qx", "qy", "qz"]
    pl.DataFrame(rows.round(6), names, orient="row").write_csv(folder / "logs/swing.csv")
    return folder


@pytest.fixture(scope="module")
def fit(lab):
    return spinfit.identify(lab / "spec.toml", lab / "logs", out=lab / "fit")


def command(*words):
    main([str(word) for word in words])


def test_the_result_has_the_documented_keys_and_holds_the_truth(fit):
    parameters = fit.read_json("result.json")["parameters"]
    for name, truth in TRUTH.items():
        own = parameters[name]
        assert own["identified"] is True
        assert own["low"] < own["estimate"] < own["high"]
        assert own["estimate"] == pytest.approx(truth, abs=own["high"] - own["low"])
    assert RunFolder.open(fit.path).config["spec"]["parameters"]["damping"]["range"] == [0, 0.2]


def test_the_calibrated_model_replays_the_log(fit, lab):
    log = read_log(lab / "logs/swing.csv", spinfit.load_spec(lab / "spec.toml"))
    model = mujoco.MjModel.from_xml_path(str(fit.path / "model.xml"))
    assert model.dof_damping[0] == fit.read_json("result.json")["parameters"]["damping"]["estimate"]
    replayed = play(model, log.controls["=motor"])[:, 2]
    np.testing.assert_allclose(replayed, log.observed["joint.pivot.pos"][:, 0], atol=0.03)


def test_a_messy_log_gives_the_same_fit(fit, lab, tmp_path):
    clean = pl.read_csv(lab / "logs/swing.csv")
    messy = clean.with_columns(
        (pl.col("^q.$") * np.random.default_rng(1).choice([-1, 1], len(clean))),
        time=(pl.col("time") * 1000).round().cast(pl.Int64) + 1_738_367_999_000,
        angle=(pl.col("angle").degrees() + 180) % 360 - 180,
    ).rename({"angle": " Angle [deg]"})
    header, *rows = messy.write_csv(separator=";", decimal_comma=True).splitlines()
    lines = ["\ufeffSwing test", "", f"# {header}", *rows[:50], header, *rows[40:], rows[-1][:30]]
    (tmp_path / "messy.csv").write_text("\r\n".join(lines), encoding="utf-8")

    again = spinfit.identify(lab / "spec.toml", tmp_path / "messy.csv", out=tmp_path / "fit")
    for name, own in fit.read_json("result.json")["parameters"].items():
        found = again.read_json("result.json")["parameters"][name]
        assert found["estimate"] == pytest.approx(
            own["estimate"], abs=(own["high"] - own["low"]) / 50
        )
    assert "is cut off" in again.read_bytes("report.html").decode()


def test_posterior_samples_apply_to_the_moved_model(fit, tmp_path):
    moved = shutil.copytree(fit.path, tmp_path / "moved")
    posterior = spinfit.load_posterior(moved)
    model = mujoco.MjModel.from_xml_path(str(moved / "model.xml"))
    values = posterior.draw(np.random.default_rng(0))
    posterior.apply(model, values)
    assert list(values.values()) in posterior.samples.tolist()
    assert (model.body_subtreemass[0], model.dof_damping[0]) == tuple(values.values())
    with pytest.raises(SpinfitError, match="Did you mean 'damping'"):
        posterior.apply(model, {"dampng": 0.1})


def test_names_stay_text_in_the_table_and_the_report(fit):
    header, *rows = csv.reader(fit.read_bytes("posterior.csv").decode().splitlines())
    assert header == ["'" + ODD_NAME, "damping"]
    np.testing.assert_array_equal(np.array(rows, float), spinfit.load_posterior(fit).samples)
    page = fit.read_bytes("report.html").decode()
    assert html.escape(ODD_NAME) in page
    assert "<b>" not in page


def test_planned_controls_read_back_and_score_the_same(lab, tmp_path, capsys):
    spec, plan = lab / "spec.toml", tmp_path / "plan"
    command("design", spec, "--out", plan, *QUICK)
    assert ODD_NAME in capsys.readouterr().out
    controls = read_controls(plan / "controls.csv", spinfit.load_spec(spec))
    assert 0 < np.abs(controls.controls["=motor"]).max() <= 1
    scored = spinfit.design(spec, controls=plan / "controls.csv", out=tmp_path / "scored")
    planned = RunFolder.open(plan).read_json("result.json")
    assert scored.read_json("result.json")["parameters"] == planned["parameters"]
    with pytest.raises(SpinfitError, match="Give one of `identify`"):
        spinfit.load_posterior(plan)


def test_a_second_experiment_starts_from_the_first_result(fit, lab, tmp_path):
    log = lab / "logs/swing.csv"
    command("design", lab / "spec.toml", "--controls", log, "--prior", fit.path, "--out", tmp_path)
    predicted = RunFolder.open(tmp_path).read_json("result.json")["parameters"]["damping"]
    spread = spinfit.load_posterior(fit).samples[:, 1].std()
    assert predicted["prior"] == pytest.approx(spread, rel=0.05)
    assert predicted["predicted"] < predicted["prior"]
    with pytest.raises(SpinfitError, match="would count twice"):
        spinfit.identify(lab / "spec.toml", log, prior=fit)


def test_controls_beyond_their_range_are_named(lab, tmp_path):
    (tmp_path / "mine.csv").write_text("time,=motor\n0,2\n0.2,0\n")
    run = spinfit.design(lab / "spec.toml", controls=tmp_path / "mine.csv", out=tmp_path / "run")
    assert "leaves its range, -1 to 1" in run.read_json("result.json")["findings"][-1]["message"]


def test_from_init_to_identify_on_the_command_line(lab, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("init", lab / "arm.xml", lab / "logs")
    command("identify", "spec.toml", lab / "logs", *QUICK)
    (run,) = Path("runs").iterdir()
    assert str(run / "model.xml") in capsys.readouterr().out
    estimate = RunFolder.open(run).read_json("result.json")["parameters"]["arm_mass"]["estimate"]
    assert estimate == pytest.approx(1.6, rel=0.05)


@pytest.mark.parametrize("job", ["design", "identify"])
def test_the_folder_is_checked_before_the_work(job, fit, lab, monkeypatch):
    monkeypatch.setattr(f"spinfit.sysid.{job}", lambda *_, **__: pytest.fail("the work began"))
    inputs = [lab / "spec.toml", lab / "logs"][: 1 + (job == "identify")]
    for out, cause in ((fit.path, "--overwrite"), (lab / "arm.xml/run", "can be written to")):
        with pytest.raises(SpinfitError, match=cause):
            getattr(spinfit, job)(*inputs, out=out)


def test_bad_input_leaves_the_run_that_was_to_be_overwritten(fit, lab):
    with pytest.raises(SpinfitError, match="does not exist"):
        spinfit.identify(lab / "spec.toml", lab / "none.csv", out=fit.path, overwrite=True)
    assert fit.has("model.xml")


def test_the_fit_survives_a_model_that_cannot_be_saved(lab, tmp_path):
    # The compiler raises any lighter body to `boundmass`.
    (tmp_path / "arm.xml").write_text(MODEL.replace("<option", '<compiler boundmass="2"/><option'))
    spec = shutil.copy(lab / "spec.toml", tmp_path)
    with pytest.raises(SpinfitError, match=r"model\.xml was not written.*body_mass"):
        spinfit.identify(spec, lab / "logs", effort=0.05, out=tmp_path / "fit")
    assert RunFolder.open(tmp_path / "fit").has("report.html")


def test_the_manuals_examples_run(lab, tmp_path, monkeypatch):
    def blocks(page, language):
        return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)

    monkeypatch.chdir(tmp_path)
    Path("arm.xml").write_text(MODEL.replace("=motor", "motor"))
    Path("spec.toml").write_text(blocks("spec.md", "toml")[0])
    pl.read_csv(lab / "logs/swing.csv").with_columns(
        t=1000 * pl.col("time"), torque="u", encoder=pl.col("angle").degrees()
    ).write_csv("log.csv")
    names = {}
    for block in reversed(blocks("calibration.md", "python")):
        exec(block, names)
    assert names["model"].body("arm").mass == pytest.approx(1.6, rel=0.05)


def test_the_example_simulator_is_calibrated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(ROOT / "examples/my_simulator.py"))
    example["main"]()
    (path,) = Path("runs").glob("identify-*")
    run = RunFolder.open(path)
    found = {
        name: own["estimate"] for name, own in run.read_json("result.json")["parameters"].items()
    }
    assert found == pytest.approx(example["TRUTH"], rel=0.1)
    assert not run.has("model.xml")
