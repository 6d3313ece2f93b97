import gc
import types

import mujoco
import numpy as np
import pytest

from spinfit import so3
from spinfit.asid.explorer import RandomExplorer, collect
from spinfit.asid.methods import Learned, from_fit
from spinfit.asid.stand_in import StandIn
from spinfit.asid.tasks import task_arena, task_spec
from spinfit.asid.trials import Referee
from spinfit.asid.world import World
from spinfit.envs.scenes import TASKS
from spinfit.envs.scenes.build import TOOL_PLACE, arm_scene, model_scene
from spinfit.errors import SpinfitError


@pytest.fixture(scope="module")
def sphere():
    with StandIn("sphere") as stand_in:
        yield stand_in


def reachable(root):
    """Every object that attributes, containers and closures lead to, short of whole modules."""
    seen, waiting = {}, [root]
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type | types.ModuleType):
            seen[id(item)] = item
            is_function = isinstance(item, types.FunctionType)
            waiting += list(item.__closure__ or ()) if is_function else gc.get_referents(item)
    return list(seen.values())


def test_the_robot_leads_to_no_simulation_no_parameter_and_no_key(sphere):
    sphere.begin(4, 2)
    robot = sphere.robot()
    robot.reset()
    robot.step(np.zeros(2))
    found = reachable(robot)
    assert not [item for item in found if isinstance(item, World | StandIn | mujoco.MjModel)]
    assert not [item for item in found if isinstance(item, np.ndarray)]
    assert sphere.truth()["rolling"] not in [item for item in found if isinstance(item, float)]
    assert sphere._key not in [item for item in found if isinstance(item, str)]
    assert sphere._key in [item for item in reachable(sphere) if isinstance(item, str)]


@pytest.mark.parametrize("call", ["truth", "episode", "begin", "__getattribute__"])
def test_the_robots_line_refuses_the_hidden_calls(sphere, call):
    with pytest.raises(SpinfitError, match="cannot be asked"):
        sphere.robot()._line.call(call)


def test_a_trials_estimate_follows_from_the_recorded_readings_alone(sphere, monkeypatch):
    fits = []

    def recorded(*arguments):
        fits.append(arguments)
        return from_fit(*arguments)

    monkeypatch.setattr("spinfit.asid.trials.from_fit", recorded)
    with task_spec("sphere") as spec:
        referee = Referee("sphere", spec, sphere, Learned({}, {}), threads=1)
        record = referee.trial(["random-exploration"], 50, 1)["random-exploration"].record
        sphere.begin(51, 0)
        assert from_fit(*fits[0]).estimate["rolling"] == record["estimate"]["rolling"]
    assert record["estimate"] != record["truth"]


def test_a_seed_decides_the_whole_trial(sphere):
    limits = task_arena("sphere").limits

    def log(*seed):
        sphere.begin(*seed)
        explorer = RandomExplorer(limits, np.random.default_rng(0))
        return collect(explorer, sphere.robot()).observed["body.ball.pos"]

    assert np.array_equal(log(1, 0), log(1, 0))
    assert not np.allclose(log(1, 0), log(1, 1), atol=0.005)


def test_a_command_of_the_wrong_size_is_refused(sphere):
    sphere.begin(0)
    sphere.robot().reset()
    with pytest.raises(SpinfitError, match="takes 2 controls"):
        sphere.robot().step(np.zeros(5))


@pytest.mark.parametrize("name", TASKS)
def test_the_stand_in_has_another_step_and_cone_than_the_model(name):
    real = mujoco.MjModel.from_xml_string(arm_scene(TASKS[name], acting=False))
    model = mujoco.MjModel.from_xml_string(model_scene(TASKS[name]))
    assert real.opt.timestep != model.opt.timestep
    assert real.opt.cone != model.opt.cone


def test_the_sensors_have_2_mm_and_a_hundredth_of_a_radian_of_noise():
    world = World("rod")
    world.begin((0,))
    world.reset(False)
    readings = [world.observe() for _ in range(500)]
    assert np.std([own["body.rod.pos"] for own in readings], 0) == pytest.approx(0.002, rel=0.1)
    facings = np.array([own["body.rod.quat"] for own in readings])
    assert so3.difference(facings[0], facings).std(0) == pytest.approx(0.01, rel=0.1)


def test_commands_arrive_late_and_masses_are_off():
    world, waits, masses = World("rod"), set(), []
    for seed in range(12):
        world.begin((seed,))
        world.reset(False)
        masses.append(world._arms.batch.body("rod").mass.item())
        for _ in range(6):
            world.step([0.003, 0])
        x = world.episode().motion[TOOL_PLACE][:, 0]
        waits.add(int(np.argmax(x - x[0] > 2e-4)) - 1)
    assert waits == {1, 2, 3}
    assert 0.2 <= min(masses) < 0.24 and 0.26 < max(masses) <= 0.3


def test_both_frictions_of_the_board_drift_by_two_per_cent_a_shot():
    world, ratios = World("shuffleboard"), []
    for seed in range(600):
        world.begin((seed,))
        ratios.append(np.divide(*([*world.truth(acting).values()] for acting in (True, False))))
    assert np.std(ratios, axis=0) == pytest.approx(0.02, rel=0.1)
