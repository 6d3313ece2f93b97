import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from spinfit import so3

COUNT = 64


def random_matrices(seed, count=COUNT):
    return Rotation.random(count, rng=seed).as_matrix()


def nearest_by_svd(m):
    u, _, vt = np.linalg.svd(np.asarray(m, float))
    u[..., 2] *= np.linalg.det(u @ vt)[..., None]
    return u @ vt


def assert_is_rotation(m, tolerance=2e-6):
    assert_allclose(m @ m.mT, np.broadcast_to(np.eye(3), m.shape), atol=tolerance)
    assert_allclose(np.linalg.det(m), 1, atol=tolerance)


@pytest.mark.parametrize(
    "values",
    [
        (1, 1, 1),
        (1.001, 1, 0.999),
        (1, 1, 0.2),
        (1, 0.2, 0.2),
        (1, 0.999, 0),
        (1, 1e-3, 1e-4),
        (1, 0.8, -0.79),
        (1.001, 1, -0.999),
        (1e-15, 2e-15, 3e-15),
        (3e25, 2e25, -1e25),
    ],
)
def test_projection_is_as_accurate_as_its_condition_allows(library, values):
    m = (random_matrices(0) * values @ random_matrices(1)).astype(np.float32)
    smallest, middle, largest = sorted(values, key=abs)
    condition = largest / (middle + smallest)
    expected = nearest_by_svd(m)
    assert_allclose(library(so3.project_matrix, m), expected, atol=1e-6 * (1 + condition), rtol=0)
    assert_allclose(so3.project_matrix(m.astype(float)), expected, atol=1e-14 * condition, rtol=0)


@given(
    m=arrays(np.float32, (COUNT, 3, 3), elements=st.integers(-2, 2) | st.floats(-2, 2, width=32))
)
def test_no_rotation_is_nearer_than_the_projection(library, m):
    ours = library(so3.project_matrix, m)
    assert_is_rotation(ours)
    assert np.all(((ours - nearest_by_svd(m)) * m).sum(axis=(1, 2)) > -2e-5)


def test_degenerate_inputs_give_the_same_valid_rotation_on_every_library(library):
    rotations = random_matrices(2, 15)
    ties = [rotations * values for values in ((1, 1, -1), (-1, -1, -1), (2, 1, -1), (1, 0, 0))]
    special = [np.zeros((3, 3)), np.ones((3, 3)), -np.eye(3), np.diag([1, 1, -1])]
    matrices = np.concatenate([*ties, special])
    projected = library(so3.project_matrix, matrices)
    assert_is_rotation(projected)
    assert_allclose(projected, [so3.project_matrix(m) for m in matrices], atol=1e-5)
    assert_allclose(projected[[-4, -1]], [np.eye(3)] * 2, atol=1e-6)

    first = np.concatenate([rotations[:, 0], np.eye(3), np.zeros((1, 3))])
    pairs = [np.hstack([first, factor * first]) for factor in (0, 1, -0.3)]
    columns = np.concatenate([*pairs, np.hstack([0 * first, first])])
    quats = library(so3.from_6d, columns)
    assert_is_rotation(so3.to_matrix(quats))
    assert so3.distance(quats, [so3.from_6d(pair) for pair in columns]).max() < 1e-5
    assert_allclose(so3.to_6d(quats)[:18, :3], first[:18], atol=1e-6)

    assert library(so3.normalize, np.zeros(4)).tolist() == [0, 0, 0, 1]


def test_the_gradient_is_right_at_exact_rotations_and_finite_at_ties(autodiff):
    rng = np.random.default_rng(0)
    regular = [[np.eye(3)], random_matrices(3, 7), rng.normal(size=(24, 3, 3))]
    ties = [np.zeros((3, 3)), np.ones((3, 3)), np.diag([1, 1, -1]), -random_matrices(4, None)]
    m = np.concatenate([*regular, ties])
    weights = rng.normal(size=m.shape)
    gradient = autodiff.gradient(lambda m, weights: so3.project_matrix(m) * weights, m, weights)
    assert abs(gradient[-4:]).max() < 100
    for index, step in zip(np.ndindex(3, 3), 1e-6 * np.eye(9).reshape(9, 3, 3), strict=True):
        slope = (nearest_by_svd(m + step) - nearest_by_svd(m - step)) / 2e-6
        expected = (slope * weights).sum(axis=(1, 2))
        assert_allclose(gradient[(slice(-4), *index)], expected[:-4], atol=2e-5, rtol=1e-4)


def test_gradients_are_finite_for_a_zero_quaternion_and_parallel_columns(autodiff):
    columns = [[0] * 6, [1, 2, 3, 2, 4, 6], [1, 0, 0, 0, 0, 0], [1, 0, 0, 0, 1, 0]]
    gradient = autodiff.gradient(lambda x: so3.from_6d(x) + so3.normalize(x[..., :4]), columns)
    assert np.isfinite(gradient).all()
