"""The wrappers as users meet them: the example, the docs, other trainers and lean installs."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from spinfit import RotationAction
from spinfit.wrappers import declared_slots, probe

ROOT = Path(__file__).parents[2]


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
@pytest.mark.parametrize("factory", ["make", "make_flat"])
def test_the_example_is_a_valid_env_that_its_declaration_is_enough_to_solve(example, factory):
    env = getattr(example, factory)(RotationAction("global-6d"))
    check_env(env, skip_render_check=True)
    assert probe(env, steps=60)
    (slot,), gripper = declared_slots(env), env.unwrapped
    observation, _ = env.reset(seed=0)
    for _ in range(50):
        turn = slot.action.encode(slot.goal.read(observation), slot.orientation.read(observation))
        gap = gripper.goal - gripper.pose
        observation, reward, _, truncated, info = env.step([*20 * gap[:3], *turn, 5 * gap[7]])
    assert truncated
    assert info["is_success"]
    assert reward > -1e-4


@pytest.mark.parametrize("algo", ["PPO", "SAC", "SAC+HER"])
def test_stable_baselines3_trains_through_the_wrappers(example, algo):
    sb3 = pytest.importorskip("stable_baselines3")
    action, options = RotationAction("delta-quat"), {"seed": 0, "policy_kwargs": {"net_arch": [16]}}
    if algo == "PPO":
        model = sb3.PPO("MlpPolicy", example.make_flat(action), n_steps=64, n_epochs=2, **options)
    else:
        buffer = sb3.HerReplayBuffer if algo == "SAC+HER" else None
        env = example.make(action)
        model = sb3.SAC(
            "MultiInputPolicy", env, buffer_size=200, replay_buffer_class=buffer, **options
        )
    before = model.policy.parameters_to_vector()
    after = model.learn(120).policy.parameters_to_vector()
    assert np.isfinite(after).all()
    assert (after != before).mean() > 0.3
    if algo == "SAC+HER":
        # Some relabelled goals are the pose just reached, whose reward is 0.
        rewards = model.replay_buffer.sample(500).rewards
        assert rewards.max() == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("page", ["rotations.md", "wrapping.md"])
def test_the_examples_in_the_docs_run(page, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_so3_actions_and_wrappers_need_only_numpy_and_gymnasium():
    script = """
import runpy, sys
import spinfit
env = runpy.run_path(sys.argv[1])["make"](spinfit.RotationAction("global-matrix"))
assert spinfit.wrappers.probe(env, steps=40)
print(*{"jax", "mujoco", "scipy", "torch"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, ROOT / "examples" / "my_env.py"]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip() == ""
