import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spinfit.errors import SpinfitError
from spinfit.sim.parameters import Parameter, ParameterSpace
from spinfit.sim.python import PythonSimulator, load_simulator
from spinfit.sim.simulator import Channel, Layout

LAYOUT = Layout([Channel("x", 2), Channel("q", 4, "quat"), Channel("a", 1, "angle")])
SPACE = ParameterSpace([Parameter("rate", 0.1, 10, log=True), Parameter("on", 2, 5, binary=True)])


def test_differences_go_the_short_way_in_the_world_frame():
    rng = np.random.default_rng(0)
    first, turn = Rotation.random(20, rng=rng), rng.uniform(-1, 1, (20, 3))
    start = np.column_stack([np.zeros((20, 2)), first.as_quat(), np.full(20, 3.1)])
    last = -(Rotation.from_rotvec(turn) * first).as_quat()
    end = np.column_stack([np.ones((20, 2)), last, np.full(20, -3.1)])
    expected = np.column_stack([np.ones((20, 2)), turn, np.full(20, 2 * np.pi - 6.2)])
    np.testing.assert_allclose(LAYOUT.difference(start, end), expected, atol=1e-12)
    np.testing.assert_allclose(
        LAYOUT.difference(LAYOUT.displace(start, expected), end), 0, atol=1e-12
    )


def test_the_unit_cube_follows_each_scale():
    values = SPACE.from_unit(np.array([[0.5, 0.49], [2.0, 0.5]]))
    np.testing.assert_allclose(values, [[1, 2], [10, 5]])
    np.testing.assert_allclose(SPACE.to_unit(values), [[0.5, 0], [1, 1]])


class Growth:
    timestep, controls, start = 0.1, (), {"size": [1.0, 2.0]}

    def step(self, parameters, state, controls):
        return {"size": state["size"] * parameters["rate"][:, None]}

    def observe(self, parameters, state, controls):
        return {"total": state["size"].sum(axis=1)}


class CompiledGrowth(Growth):
    def rollout(self, parameters, state, controls):
        powers = parameters["rate"][:, None] ** np.arange(1, controls.shape[1] + 1)
        return {"size": state["size"][:, None] * powers[..., None]}


@pytest.mark.parametrize("user", [Growth, CompiledGrowth()])
def test_a_python_simulator_observes_before_each_step_and_may_blow_up(user):
    own = PythonSimulator(user, SPACE, ["size[1]", "total"])
    values, starts = np.array([[2.0, 2], [1e200, 2]]), np.tile(own.start, (2, 1))
    result = own.rollout(values, starts, np.zeros((2, 3, 0)))
    np.testing.assert_array_equal(result.observations[0], [[2, 3], [4, 6], [8, 12]])
    np.testing.assert_array_equal(result.states, [[8, 16], [np.nan, np.nan]])
    np.testing.assert_array_equal(own.advance(values, starts, np.zeros((2, 0)), 2)[1][0], [8, 12])


def test_mistakes_with_a_python_simulator_are_named(tmp_path):
    with pytest.raises(SpinfitError, match="Did you mean 'total'"):
        PythonSimulator(Growth, SPACE, ["totl"])
    with pytest.raises(SpinfitError, match="has no 'timestep'"):
        PythonSimulator(object(), SPACE, ["size"])
    (tmp_path / "mine.py").write_text("class Drone: ...")
    with pytest.raises(SpinfitError, match="Did you mean 'Drone'"):
        load_simulator(f"{tmp_path / 'mine.py'}:drone")
