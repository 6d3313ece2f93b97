"""Training as users run it: from the command line and from Python, to a policy that works."""

import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import spinfit
from spinfit import RotationAction, SpinfitError
from spinfit.cli.main import main
from spinfit.envs.registry import load_task
from spinfit.experiments.presets import preset_settings
from spinfit.learn.settings import make_settings

EXAMPLE = Path(__file__).parents[2] / "examples" / "my_env.py"

FAULTY = """
import gymnasium
import numpy as np

def make(action):
    env = gymnasium.make("spinfit/Rotation-v0", action=action)
    broken = action.name == "global-euler"
    return gymnasium.wrappers.TransformReward(env, lambda reward: np.nan if broken else reward)

def ignores(action):
    return gymnasium.make("spinfit/Rotation-v0")

def raises(action):
    return {}["robot"]
"""


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "<b>run"
    words = "compare rotation --algo td3 --actions global-euler delta-tangent --reward sparse"
    main([*words.split(), "--steps", "16000", "--seeds", "2", "--seed", "5", "--out", str(out)])
    return out


@pytest.fixture
def faulty(tmp_path):
    (tmp_path / "<i>env.py").write_text(FAULTY)
    return tmp_path / "<i>env.py"


def failure(capsys, *words):
    with pytest.raises(SystemExit) as stop:
        main([str(word) for word in words])
    assert stop.value.code == 1
    message = capsys.readouterr().err
    assert len(message.splitlines()) <= 2
    return message


def test_result_has_each_seed_and_a_ranking(comparison):
    result = json.loads((comparison / "result.json").read_text())
    cell = result["cells"][1]
    names = [cell[key] for key in ("algo", "action", "reward", "steps", "seeds")]
    assert names == ["td3", "delta-tangent", "sparse", 16000, [5, 6]]
    assert min(cell["returns"]) > -10
    assert min(cell["success"]) > 0.95
    assert cell["returns"][0] != cell["returns"][1]
    assert [curve[-1] for curve in cell["curves"]] == pytest.approx(cell["returns"])
    assert result["ranking"][0]["action"] == "delta-tangent"
    assert result["optimum"] == pytest.approx(-6.21, abs=0.005)


def test_the_loaded_policy_solves_the_gymnasium_env(comparison):
    policy = spinfit.load_policy(comparison, seed=1)
    assert policy.action == RotationAction("delta-tangent")
    env = gymnasium.make("spinfit/Rotation-v0", action=policy.action)
    observation, _ = env.reset(seed=0)
    batch = policy({key: np.stack([value] * 20) for key, value in observation.items()})
    np.testing.assert_allclose(batch, [policy(observation)] * 20, atol=1e-5)
    for _ in range(50):
        action = policy(observation)
        assert env.action_space.contains(action)
        observation, *_, info = env.step(action)
    assert info["is_success"]


def test_a_policy_loads_and_runs_without_jax_or_mujoco(comparison):
    script = (
        "import sys, gymnasium, spinfit\n"
        "policy = spinfit.load_policy(sys.argv[1], action='global-euler')\n"
        "policy(gymnasium.make('spinfit/Rotation-v0').reset()[0])\n"
        "assert not {'jax', 'mujoco', 'scipy', 'pydantic', 'matplotlib'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, comparison]).returncode == 0


def test_a_policy_refuses_what_it_cannot_answer(comparison):
    policy, good = spinfit.load_policy(comparison), np.eye(3).ravel()
    for observation, message in [
        (good, "dict observation with desired_goal"),
        ({"observation": good[:4], "desired_goal": good}, "needs 9 numbers"),
        ({"observation": good * np.nan, "desired_goal": good}, "NaN"),
        ({"observation": [good] * 2, "desired_goal": [good] * 3}, "batch sizes"),
    ]:
        with pytest.raises(SpinfitError, match=message):
            policy(observation)
    with pytest.raises(SpinfitError, match="from 0 to 1"):
        spinfit.load_policy(comparison, seed=5)


def test_eval_scores_new_episodes_and_leaves_the_run(comparison, tmp_path, capsys):
    before = (comparison / "result.json").read_text()
    main(["eval", str(comparison), "--action", "delta-tangent", "--out", str(tmp_path)])
    assert "delta-tangent reached" in capsys.readouterr().out
    (new,) = json.loads((tmp_path / "result.json").read_text())["cells"]
    old = json.loads(before)["cells"][1]
    assert new["returns"] != old["returns"]
    assert new["returns"] == pytest.approx(old["returns"], abs=0.5)
    assert (comparison / "result.json").read_text() == before
    assert (tmp_path / "report.html").exists()
    assert "holds the policies" in failure(capsys, "eval", comparison, "--out", comparison)


def test_report_is_written_again_from_the_folder(comparison):
    page = (comparison / "report.html").read_text()
    (comparison / "report.html").unlink()
    main(["report", str(comparison)])
    assert (comparison / "report.html").read_text() == page
    assert "the optimum is -6.21" in page
    assert "<b>" not in page
    assert "http:" not in page
    assert "https:" not in page


def test_an_existing_run_is_not_overwritten(comparison, capsys):
    assert "already holds a run" in failure(capsys, "train", "rotation", "--out", comparison)


def test_a_users_goal_env_learns_position_rotation_and_gripper(tmp_path):
    run = spinfit.train(f"{EXAMPLE}:make", steps=12_000, episodes=40, out=tmp_path)
    assert run.read_json("result.json")["cells"][0]["success"][0] > 0.8
    assert "Hindsight relabelling was on" in (tmp_path / "report.html").read_text()


def test_a_factory_given_as_a_function_with_a_flat_observation(tmp_path):
    def make(action):
        env = gymnasium.make("spinfit/Rotation-v0", action=action).unwrapped
        del env.rotation_slots
        return gymnasium.wrappers.FlattenObservation(gymnasium.wrappers.TimeLimit(env, 5))

    spinfit.train(make, "delta-6d", algo="ppo", steps=200, out=tmp_path)
    assert spinfit.load_policy(tmp_path)(np.zeros(27)).shape == (6,)
    assert "plain Box env" in (tmp_path / "report.html").read_text()
    assert len(spinfit.evaluate(tmp_path, env=make, episodes=3)["cells"][0]["returns"]) == 1
    with pytest.raises(SpinfitError, match="<function make>, which cannot be imported"):
        spinfit.evaluate(tmp_path)


def test_a_nan_from_the_env_fails_the_command_and_keeps_the_other_seeds(faulty, tmp_path, capsys):
    words = "--algo ppo --actions global-euler delta-tangent --steps 200 --seeds 1 --episodes 8"
    out = tmp_path / "run"
    message = failure(capsys, "compare", f"{faulty}:make", *words.split(), "--out", out)
    assert "global-euler, seed 0: the env returned NaN in its reward" in message
    assert spinfit.load_policy(out).action.name == "delta-tangent"
    with pytest.raises(SpinfitError, match="did not finish"):
        spinfit.load_policy(out, action="global-euler")
    page = (out / "report.html").read_text()
    assert "returned NaN" in page
    assert "<i>" not in page


def test_a_diverged_seed_says_so(tmp_path, capsys):
    words = "train Pendulum-v1 --algo td3 --steps 400 --set critic_rate=1e30 hidden=8,8"
    assert "seed 0: training diverged" in failure(capsys, *words.split(), "--out", tmp_path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train rotaton", "Did you mean 'rotation'"),
        ("train rotation --action delta-tangnet", "Did you mean 'delta-tangent'"),
        ("train rotation --set discout=0.9", "Did you mean 'discount'"),
        ("train rotation --set discount=2", "discount = '2'"),
        ("train rotation --steps 0", "steps = 0"),
        ("train rotation --seeds 0", "seeds must be at least 1"),
        ("train rotation --max-angle 18", "radians"),
        ("compare rotation --actions delta-quat delta-quat", "each action once"),
        ("compare Pendulum-v1 --actions delta-tangent delta-euler", "nothing to compare"),
        ("train nowhere.py:make", "no file"),
        ("train no_such_module:make", "no module 'no_such_module'"),
        ("train ENV", "name the factory"),
        ("train ENV:maek", "Did you mean 'make'"),
        ("train ENV:make --reward sparse", "its own reward"),
        ("train ENV:raises", "KeyError: 'robot' (<i>env.py, line 14)"),
        ("train ENV:ignores --max-angle 0.05", "asked for max_angle 0.05 but uses 0.314"),
        ("train ENV:ignores --action global-euler", "must pass on the RotationAction"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(faulty, tmp_path, capsys, words, message):
    words = [word.replace("ENV", str(faulty)) for word in words.split()]
    assert message in failure(capsys, *words, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("algo", "steps", "updates"), [("sac", 128_000, 25_600), ("td3", 128_000, 12_800)]
)
@pytest.mark.parametrize("preset", ["paper", "paper-cpu"])
def test_the_paper_presets_keep_the_published_budgets(preset, algo, steps, updates):
    values = preset_settings(preset, "rotation", algo, RotationAction(), "sparse")
    settings = make_settings(algo, values)
    assert settings.rounds * settings.round_steps == steps
    assert settings.rounds * settings.updates == updates
    assert not (settings.geometric or settings.on_manifold)


def test_a_factory_is_found_in_a_module_of_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "lab_envs.py").write_text(FAULTY)
    monkeypatch.chdir(tmp_path)
    assert load_task("lab_envs:make", RotationAction("delta-quat"), None).spec.action_size == 4


def test_a_factory_may_choose_options_that_the_user_left_alone():
    def make(action):
        return gymnasium.make("spinfit/Rotation-v0", action=action, max_angle=0.2)

    assert load_task(make, RotationAction(), None).action.max_angle == 0.2


def test_an_asynchronous_vector_env_from_a_file_in_a_package(tmp_path, capfd):
    (package := tmp_path / "lab").mkdir()
    (package / "__init__.py").write_text("NAME = 'Pendulum-v1'")
    (package / "task.py").write_text(
        "import gymnasium\nfrom . import NAME\n"
        "def one():\n    return gymnasium.make(NAME, max_episode_steps=5)\n"
        "def make(action):\n    return gymnasium.vector.AsyncVectorEnv([one, one])\n"
    )
    words = "--algo ppo --steps 1999 --episodes 2"
    command = [sys.executable, "-m", "spinfit", "train", package / "task.py:make", *words.split()]
    subprocess.run([*command, "--out", tmp_path / "run"], check=True)
    (cell,) = json.loads((tmp_path / "run" / "result.json").read_text())["cells"]
    assert 1960 <= cell["steps_taken"] == cell["curve_steps"][-1] <= 1999
    assert cell["curve_steps"] == sorted(set(cell["curve_steps"]))
    assert capfd.readouterr().err == ""
