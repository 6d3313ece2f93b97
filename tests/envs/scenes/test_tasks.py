import numpy as np
import pytest

from spinfit import so3
from spinfit.asid.explorer import RandomExplorer
from spinfit.asid.tasks import task_arena
from spinfit.asid.world import World
from spinfit.envs.scenes import TASKS, get_task
from spinfit.envs.scenes.build import TOOL_PLACE
from spinfit.envs.scenes.task import Findings
from spinfit.errors import SpinfitError


@pytest.mark.parametrize("name", TASKS)
def test_nothing_moves_until_it_is_touched(name):
    world = World(name)
    for seed in range(4):
        world.begin((seed,))
        world.reset(False)
        for _ in range(30):
            world.step([0, 0])
        assert np.ptp(world.episode().qpos, axis=0).max() < 2e-3


@pytest.mark.parametrize("name", TASKS)
def test_the_arm_follows_what_exploration_may_command(name):
    arena, rng, world = task_arena(name, threads=1), np.random.default_rng(0), World(name)
    rollouts = arena.start(3, rng, alone=True)[1]
    rollouts.run(RandomExplorer(arena.limits, rng))
    for seed, commands in enumerate(rollouts.commands):
        world.begin((seed,))
        world.reset(False)
        for command in commands:
            world.step(command.tolist())
        path = world.episode().motion[TOOL_PLACE][1 + world._latency :] - TASKS[name].home[:2]
        assert np.median(np.abs(path - commands[: len(path)])) < 2e-3


def test_a_rod_that_fell_and_lies_level_has_not_balanced():
    angles = np.concatenate([np.zeros(100), np.linspace(0, 0.5, 50), np.zeros(100)])
    motion = {"body.rod.quat": so3.exp(np.outer(angles, [1, 0, 0]))}
    fallen = TASKS["rod"].skill.judge(motion | {"body.rod.pos": np.array([[0, 0, 0.02]])}, 0)
    assert fallen == (False, {"tilt": pytest.approx(0.5)})
    assert TASKS["rod"].skill.judge(motion | {"body.rod.pos": np.array([[0, 0, 0.08]])}, 0).success


@pytest.mark.parametrize(
    ("name", "goal", "across", "along", "speed", "success"),
    [
        ("shuffleboard", 0.9, 0.1, 0.049, 0, True),
        ("shuffleboard", 0.6, 0, -0.051, 0, False),
        ("sphere", 0.5, 0.02, 0.02, 0, True),
        ("sphere", 0.5, 0.025, 0.025, 0, False),
        ("sphere", 0.5, 0, 0, 0.02, False),
    ],
)
def test_a_shot_must_come_to_rest_in_its_goal(name, goal, across, along, speed, success):
    skill = TASKS[name].skill
    path = np.array([0.5 + across, skill.line + goal + along, 0.03]) - np.outer(
        np.arange(9, -1, -1) / 100, [0, speed, 0]
    )
    assert goal in skill.goals.values()
    assert skill.judge({f"body.{skill.body}.pos": path}, goal).success == success


def test_a_lucky_guess_about_an_untouched_lid_does_not_count():
    still = {"joint.lid.pos": np.ones((5, 1)), "body.laptop.pos": np.zeros((5, 3))}
    for truth, moved in ((0.05, "joint.lid.pos"), (50.0, "body.laptop.pos")):
        right, judge = {"hinge_friction": truth}, TASKS["laptop"].goal
        pushed = still | {moved: still[moved] + np.linspace(0, 0.2, 5)[:, None]}
        assert not judge(Findings(still, right, right, frozenset())).success
        assert judge(Findings(pushed, right, right, frozenset())).success
        assert not judge(Findings(pushed, right, {"hinge_friction": 1.0}, frozenset())).success


def test_the_right_sphere_must_be_the_first_to_move():
    def first(starts):
        names = ("unknown", "known1", "known2", "known3")
        paths = np.maximum(np.arange(20)[None] - np.array(starts)[:, None], 0) * 0.02
        motion = {
            f"body.{n}.pos": np.outer(p, [1, 0, 0]) for n, p in zip(names, paths, strict=True)
        }
        return TASKS["distractors"].goal(Findings(motion, {}, {}, frozenset())).success

    assert first([3, 8, 99, 99])
    assert not first([8, 99, 3, 99])
    assert not first([99] * 4)


def test_every_patch_must_be_both_claimed_and_right():
    truth, judge = dict.fromkeys(("first", "second", "third"), 0.003), TASKS["patches"].goal
    assert judge(Findings({}, truth, truth | {"third": 0.0033}, frozenset(truth))).success
    assert not judge(Findings({}, truth, truth | {"third": 0.0035}, frozenset(truth))).success
    assert not judge(Findings({}, truth, truth, frozenset({"first", "second"}))).success


def test_a_misspelt_task_lists_the_near_name():
    with pytest.raises(SpinfitError, match="Did you mean 'shuffleboard'"):
        get_task("shufleboard")
