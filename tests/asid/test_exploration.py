import numpy as np
import pytest

from spinfit import Spec
from spinfit.asid.estimator import train_estimator
from spinfit.asid.exploration import Arena, InformationEnv, train_explorer
from spinfit.asid.explorer import RandomExplorer, collect
from spinfit.asid.steering import Limits, Steering
from spinfit.errors import SpinfitError
from spinfit.sysid.objective import OBJECTIVES
from spinfit.sysid.schedule import Schedule


class Wall:
    """A probe on a line feels a spring wall of unknown stiffness, 0.3 to one side or the other."""

    timestep, controls = 0.02, ("target",)

    def __init__(self):
        self.start = {"probe": 0.0, "side": 0.0, "force": 0.0}

    def step(self, parameters, state, controls):
        depth = np.maximum(controls * np.sign(state["side"]) - 0.3, 0)
        return state | {"probe": controls, "force": parameters["stiffness"][:, None] * depth}


def wall(workspace=None, max_rate=1.5, **parameters):
    return Spec(
        simulator=Wall,
        parameters={"stiffness": {"range": (1, 3)}} | parameters,
        log={"controls": {"target": "u"}, "observe": {name: name for name in Wall().start}},
        noise={"probe": 0.01, "side": 0.01, "force": 0.1},
        start={"spread": {"side": 1.0}},
        experiment={
            "duration": 1.0,
            "rate": 25,
            "controls": {"target": {"range": (-1, 1), "max_rate": max_rate}},
            "workspace": workspace or {},
        },
    )


class WallRobot:
    def __init__(self, stiffness=2.0, side=-0.7, blind=()):
        self.stiffness, self.side, self.blind = np.array([stiffness]), side, blind

    def reset(self):
        self.state = {name: np.zeros((1, 1)) for name in Wall().start}
        self.state["side"] += self.side
        self.sent = []

    def step(self, controls):
        self.sent.append(controls)
        self.state = Wall().step({"stiffness": self.stiffness}, self.state, controls[None])

    def observe(self):
        return self.state | ({"side": np.nan} if len(self.sent) in self.blind else {})


@pytest.fixture(scope="module")
def trained():
    arena = Arena(wall({"probe": {"low": -0.7, "high": 0.7}}))
    return arena, train_explorer(arena, effort=0.4).explorer


def test_the_policy_goes_where_it_sees_the_wall_and_stays_in_the_workspace(trained):
    arena, explorer = trained
    random = RandomExplorer(arena.limits, np.random.default_rng(0))
    learned, chance = (
        arena.assess(own, 200, np.random.default_rng(1)) for own in (explorer, random)
    )
    assert learned.score < chance.score / 3
    assert learned.strayed.mean() < 0.05
    for side in (-0.7, 0.7):
        assert (
            0.4
            < (collect(explorer, WallRobot(side=side)).controls["target"] * np.sign(side)).max()
            < 0.7
        )


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_objective_rewards_touching_the_wall_and_punishes_leaving(objective):
    env = InformationEnv(Arena(wall({"probe": {"low": -0.9, "high": 0.9}}), objective), 8)

    def returns(speed):
        env.reset(0)
        side = np.sign(env.probes.starts[:, 0, 1:2])
        return sum(env.step(speed * side)[0].reward for _ in range(env.arena.limits.decisions))

    assert returns(0) == pytest.approx(0, abs=1e-6)
    assert (returns(0.5) > 1).all()
    assert (returns(1) < 0).all()


def test_a_closed_loop_episode_is_what_a_fit_replays_delays_included():
    delays = {
        "late": {"set": "control.delay", "range": (0, 0.1)},
        "slow": {"set": "observation.delay", "range": (0, 0.05)},
    }
    arena, rng = Arena(wall(**delays)), np.random.default_rng(0)
    probes, rollouts = arena.start(3, rng)
    rows = rollouts.run(RandomExplorer(arena.limits, rng))
    time = np.arange(arena.limits.ticks) / arena.limits.rate
    for index, commands in enumerate(rollouts.commands):
        schedule = Schedule(time, time, commands)
        replayed = arena.system.observe(probes.values[index], probes.starts[index], schedule)
        assert rows[index] == pytest.approx(replayed, abs=1e-9)


@pytest.mark.parametrize("max_rate", [1.5, None])
def test_any_actions_keep_the_controls_within_their_limits(max_rate):
    limits = Arena(wall(max_rate=max_rate)).limits
    assert Limits.from_dict(limits.to_dict()) == limits
    steering, rng = Steering(limits, np.zeros((200, 3))), np.random.default_rng(0)
    actions = np.clip(rng.normal(rng.normal(size=(200, 1)), 1, (limits.decisions, 200, 1)), -1, 1)
    commands = np.concatenate([steering.commands(action) for action in actions], axis=1)
    assert commands.shape == (200, 25, 1)
    assert np.abs(commands).max() == pytest.approx(1)
    if max_rate:
        assert np.abs(np.diff(commands, axis=1, prepend=0)).max() <= max_rate / 25 + 1e-12


def test_a_missed_reading_stays_missing_in_the_log_and_does_not_stop_the_policy(trained):
    log = collect(trained[1], WallRobot(blind=range(3, 12)))
    assert np.flatnonzero(np.isnan(log.observed["side"])).tolist() == list(range(3, 12))
    assert log.controls["target"] == pytest.approx(
        collect(trained[1], WallRobot()).controls["target"]
    )


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({"probe": 0, "side": np.nan, "force": 0}, "cannot see side"),
        ({"probe": 0, "force": 0}, "gave probe, force, but no side"),
        ({"probe": [0, 0], "side": 0, "force": 0}, "2 numbers for probe"),
    ],
)
def test_a_robot_with_a_bad_first_reading_is_not_moved(trained, reading, message):
    robot = WallRobot()
    robot.observe = lambda: reading
    with pytest.raises(SpinfitError, match=message):
        collect(trained[1], robot)
    assert not robot.sent


@pytest.mark.parametrize("with_policy", [True, False])
def test_the_estimator_baselines_learn_on_as_many_steps_as_the_policy(trained, with_policy):
    like, arena = trained[0], Arena(wall())
    given = trained[1] if with_policy else None
    explorer, estimator = train_estimator(arena, given, like, effort=0.25, seed=0)
    assert arena.system.steps == like.rounds(0.25) * like.simulations * 50
    for truth in (1.4, 2.6):
        log = collect(explorer, WallRobot(truth))
        estimate, posterior = estimator.posterior(log, np.random.default_rng(0))
        assert estimate == pytest.approx([truth], abs=0.25)
        assert posterior.samples.std() < 0.3
