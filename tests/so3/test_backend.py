import re

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from spinfit import SpinfitError, so3

IDENTITY = [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("left", "right"), [((), ()), ((1, 1), ()), ((2, 1), (3,)), ((5, 1), (4,)), ((0,), ())]
)
def test_leading_axes_broadcast(library, left, right):
    rng = np.random.default_rng(0)
    a, b = so3.uniform(rng, left), so3.uniform(rng, right)
    result = library(so3.compose, a, b)
    assert result.shape == (*np.broadcast_shapes(left, right), 4)
    assert_allclose(so3.to_matrix(result), so3.to_matrix(a) @ so3.to_matrix(b), atol=1e-6)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(3,), (20, 3)])
def test_library_and_dtype_are_kept_beside_lists_and_numbers(library, dtype, shape):
    with jax.enable_x64(dtype == "float64"):
        zeros = library.module.asarray(np.zeros(shape, dtype))
        result = so3.slerp(so3.exp(zeros), IDENTITY, 0.5)
    assert type(result) is type(zeros)
    assert result.dtype == zeros.dtype
    assert (np.asarray(result) == IDENTITY).all()


def test_integers_become_floats(library):
    result = so3.exp(library.module.asarray([0, 0, 1]))
    assert_allclose(np.asarray(result), [0, 0, np.sin(0.5), np.cos(0.5)], atol=1e-6)


def test_the_device_is_kept():
    torch = pytest.importorskip("torch")
    assert so3.slerp(torch.zeros(5, 4, device="meta"), IDENTITY, 0.5).device.type == "meta"


def test_numpy_inputs_mix_with_jax_tracers():
    turn = jax.jit(jax.vmap(lambda v: so3.compose(np.array(IDENTITY, float), so3.exp(v))))
    assert_allclose(turn(np.eye(3)), so3.exp(np.eye(3)), atol=1e-6)


def test_gradients_hold_no_operation_that_xla_compiles_badly():
    gradient = jax.jit(jax.grad(lambda columns: so3.log(so3.from_6d(columns)).sum()))
    assert not re.search(r"\.(pad|concatenate)\b", gradient.lower(np.ones((9, 6))).as_text())


def test_second_derivatives_are_right_at_the_identity():
    hessian = jax.jit(jax.hessian(lambda v: so3.exp(v)[3]))(np.zeros(3))
    assert_allclose(hessian, -np.eye(3) / 4, atol=1e-6)


@pytest.mark.parametrize("batch", [(), (20,)])
def test_nan_is_never_hidden_as_a_valid_rotation(batch):
    for function, shape in [
        (so3.exp, (3,)),
        (so3.from_euler, (3,)),
        (so3.normalize, (4,)),
        (so3.from_6d, (6,)),
        (so3.from_matrix, (3, 3)),
        (so3.project_matrix, (3, 3)),
    ]:
        for index in np.ndindex(shape):
            numbers = np.ones(batch + shape)
            numbers[(..., *index)] = np.nan
            assert np.isnan(function(numbers)).any()


def test_an_infinite_angle_gives_nan_as_it_does_on_arrays():
    assert np.isnan(so3.from_euler([np.inf, 0, 0])).all()


def test_a_wrong_shape_is_named(library):
    with pytest.raises(SpinfitError, match=r"expected shape \(\.\.\., 4\), but got \(5, 3\)"):
        library(so3.log, np.ones((5, 3)))
    with pytest.raises(SpinfitError, match=r"broadcast, but got \(5, 4\) and \(2, 4\)"):
        library(so3.compose, np.ones((5, 4)), np.ones((2, 4)))
