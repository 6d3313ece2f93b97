import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.transform import Rotation, Slerp

from spinfit import SpinfitError, so3

IDENTITY = np.array([0.0, 0.0, 0.0, 1.0])
COUNT = 16
rotvecs = arrays(np.float64, (COUNT, 3), elements=st.floats(-4, 4))


def random(count=COUNT, seed=0):
    return Rotation.random(count, rng=seed)


def assert_same_rotation(q, expected, tolerance=1e-12):
    assert_allclose(np.linalg.norm(q, axis=-1), 1, atol=tolerance, rtol=0)
    assert np.max((Rotation.from_quat(q).inv() * expected).magnitude()) < tolerance


def awkward_turns():
    """Turns at and beside 0 and pi, about a coordinate axis and about a skew one."""
    angles = np.array([0, 1e-20, 1e-7, 1e-4, np.pi - 1e-3, np.pi - 1e-6, np.pi, 1])
    return np.concatenate([np.outer(angles, axis) for axis in ([0, 1, 0], [2 / 7, -3 / 7, 6 / 7])])


# One rotation and a few run on Python floats, and more on arrays.
@pytest.mark.parametrize("count", [None, 3, 200])
def test_every_function_agrees_with_scipy(count):
    a, b = random(count, 0), random(count, 1)
    qa, qb, v = a.as_quat(), b.as_quat(), b.as_rotvec()
    assert_same_rotation(so3.exp(3 * v), Rotation.from_rotvec(3 * v))
    assert_same_rotation(so3.compose(qa, qb), a * b)
    assert_same_rotation(so3.inverse(qa), a.inv())
    assert_same_rotation(so3.normalize(7 * qa), a)
    assert_same_rotation(so3.from_matrix(a.as_matrix()), a)
    assert_same_rotation(so3.from_6d(so3.to_6d(qa)), a)
    assert_same_rotation(so3.from_wxyz(a.as_quat(scalar_first=True)), a)
    for ours, theirs in [
        (so3.log(qa), a.as_rotvec()),
        (so3.log(-qa), a.as_rotvec()),
        (so3.difference(qa, qb), (a.inv() * b).as_rotvec()),
        (so3.distance(qa, qb), (a.inv() * b).magnitude()),
        (so3.apply(qa, v), a.apply(v)),
        (so3.to_matrix(qa), a.as_matrix()),
        (so3.to_wxyz(qa), a.as_quat(scalar_first=True)),
        (so3.canonical(qa), a.as_quat(canonical=True)),
    ]:
        assert ours.shape == np.shape(theirs)
        assert_allclose(ours, theirs, atol=1e-12)


def test_slerp_agrees_with_scipy():
    ends, t = random(2), np.linspace(0, 1, 11)
    assert_same_rotation(so3.slerp(*ends.as_quat(), t), Slerp([0, 1], ends)(t))


@pytest.mark.parametrize("max_angle", [0, 1e-3, 1.5, np.pi, 10])
def test_step_toward_follows_the_geodesic_and_stops_at_the_target(max_angle):
    a, b = random(200, 0), random(200, 1)
    turn = (a.inv() * b).as_rotvec()
    turn *= np.minimum(1, max_angle / np.linalg.norm(turn, axis=1, keepdims=True))
    stepped = so3.step_toward(a.as_quat(), b.as_quat(), max_angle)
    assert_same_rotation(stepped, a * Rotation.from_rotvec(turn))


@pytest.mark.parametrize("order", so3.EULER_ORDERS)
def test_euler_angles_agree_with_scipy_also_in_gimbal_lock(order):
    angles = random(24).as_euler(order)
    poles = np.array([0, np.pi] if order[0] == order[2] else [-np.pi / 2, np.pi / 2])
    angles[:8, 1] = np.tile(poles, 4)
    rotation = Rotation.from_euler(order, angles)
    assert_same_rotation(so3.from_euler(angles, order), rotation)
    expected = rotation.as_euler(order, suppress_warnings=True)
    assert_allclose(so3.to_euler(rotation.as_quat(), order), expected, atol=1e-12)

    angles[:, 1] = np.add.outer(poles, np.geomspace(1e-9, 1e-2, 12)).ravel()
    near = Rotation.from_euler(order, angles)
    recovered = so3.to_euler(near.as_quat().astype(np.float32), order)
    assert_same_rotation(so3.from_euler(recovered, order), near, 2e-6)


def test_there_are_24_euler_orders_and_others_are_refused():
    assert len(set(so3.EULER_ORDERS)) == 24
    for order in ("xxy", "xYz", "rpy", "xy"):
        with pytest.raises(SpinfitError, match="Euler order"):
            so3.to_euler(IDENTITY, order)


@given(a=rotvecs, b=rotvecs, c=rotvecs)
def test_group_axioms(library, a, b, c):
    def sides(a, b, c):
        a, b, c = so3.exp(a), so3.exp(b), so3.exp(c)
        pairs = [
            (so3.compose(so3.compose(a, b), c), so3.compose(a, so3.compose(b, c))),
            (so3.compose(a, so3.inverse(a)), so3.exp(0 * so3.log(a))),
            (so3.compose(a, IDENTITY), a),
            (so3.exp(so3.log(a)), a),
            (so3.compose(a, so3.exp(so3.difference(a, b))), b),
            (so3.from_matrix(so3.to_matrix(a) @ so3.to_matrix(b)), so3.compose(a, b)),
        ]
        return sum(so3.distance(*pair) for pair in pairs)

    assert library(sides, a, b, c).max() < 5e-6


def test_float32_is_accurate_at_0_and_pi(library):
    turns = awkward_turns()
    rotation = Rotation.from_rotvec(turns)
    q, angles = rotation.as_quat(), np.linalg.norm(turns, axis=1)
    assert_same_rotation(library(so3.exp, turns), rotation, 1e-6)
    assert_same_rotation(library(so3.from_matrix, rotation.as_matrix()), rotation, 1e-6)
    assert_allclose(library(so3.log, q), turns, rtol=1e-6, atol=1e-30)
    distance = library(so3.distance, np.tile(IDENTITY, (COUNT, 1)), q)
    assert_allclose(distance, angles, rtol=1e-6, atol=1e-17)


def everything(rotvec, other):
    """A smooth number that passes through every function."""
    q = so3.normalize(so3.exp(rotvec))
    between = so3.slerp(so3.from_euler(so3.to_euler(q, "ZYX"), "ZYX"), other, 0.3)
    stepped = so3.step_toward(so3.from_6d(so3.to_6d(between)), so3.inverse(other), 0.4)
    return so3.apply(so3.from_matrix(so3.to_matrix(stepped)), rotvec)[..., 0] + so3.distance(
        q, other
    )


def test_gradients_match_finite_differences(autodiff):
    points = np.concatenate([np.zeros((1, 3)), random(COUNT - 1).as_rotvec()])
    other = random(seed=1).as_quat()
    expected = [
        (everything(points + step, other) - everything(points - step, other)) / 2e-6
        for step in 1e-6 * np.eye(3)
    ]
    assert_allclose(autodiff.gradient(everything, points, other).T, expected, atol=1e-4)


@given(turns=arrays(np.float64, (COUNT, 3), elements=st.floats(-1.7, 1.7)))
def test_log_undoes_exp_in_the_gradient_too(autodiff, turns):
    assert_allclose(autodiff.gradient(round_trip, turns), 1, atol=2e-5)


def round_trip(turns):
    return so3.log(so3.exp(turns))


def test_float32_gradients_are_finite_at_0_at_pi_and_in_gimbal_lock(autodiff):
    def total(q):
        vectors = so3.log(q) + so3.to_euler(q) + so3.to_euler(q, "ZXZ")
        quats = so3.exp(q[..., :3]) + so3.step_toward(q, IDENTITY, 0.3) + so3.slerp(q, q, 0.5)
        return vectors.sum(-1) + quats.sum(-1) + so3.distance(q, q) + so3.distance(q, IDENTITY)

    locked = Rotation.from_euler("xyz", [[0.3, np.pi / 2, 1], [0, -np.pi / 2, 0]]).as_quat()
    turns = Rotation.from_rotvec(awkward_turns()).as_quat()
    assert np.isfinite(autodiff.gradient(total, np.vstack([turns, locked, np.eye(4)]))).all()


def test_resampling_between_plus_and_minus_pi_goes_the_short_way():
    before, after = so3.exp([0, 0, np.pi - 0.1]), so3.exp([0, 0, -np.pi + 0.1])
    assert_same_rotation(so3.slerp(before, after, 0.5), Rotation.from_rotvec([0, 0, np.pi]))
    assert_allclose(so3.difference(before, after), [0, 0, 0.2], atol=1e-12)


def test_uniform_has_the_haar_distribution_of_angles_and_axes(library):
    if library.name == "jax":
        source = pytest.importorskip("jax").random.key(0)
    elif library.name == "torch":
        source = library.module.Generator().manual_seed(0)
    else:
        source = np.random.default_rng(0)
    q = so3.uniform(source, (40, 50))
    assert type(q) is type(library.array(0))
    assert q.shape == (40, 50, 4)
    rotations = Rotation.from_quat(np.asarray(q).reshape(-1, 4))
    assert stats.kstest(rotations.magnitude(), lambda a: (a - np.sin(a)) / np.pi).pvalue > 0.01
    assert abs(rotations.as_matrix().mean(axis=0)).max() < 0.06


def test_uniform_refuses_a_bare_seed():
    with pytest.raises(SpinfitError, match="Generator"):
        so3.uniform(0)
