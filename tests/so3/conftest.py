import functools

import jax
import numpy as np
import pytest


@functools.cache
def jax_gradient(function):
    return jax.jit(jax.grad(lambda *inputs: function(*inputs).sum()))


class Library:
    """Calls a function on one array library's float32 arrays, with NumPy in and out."""

    def __init__(self, name):
        self.name = name
        self.module = pytest.importorskip({"jax": "jax.numpy"}.get(name, name))

    def array(self, values):
        return self.module.asarray(np.array(values, np.float32))

    def __call__(self, function, *inputs):
        return np.asarray(function(*map(self.array, inputs)))

    def gradient(self, function, *inputs):
        """The gradient of the function's sum with respect to its first input."""
        first, *rest = map(self.array, inputs)
        if self.name == "jax":
            return np.asarray(jax_gradient(function)(first, *rest))
        function(first.requires_grad_(), *rest).sum().backward()
        return first.grad.numpy()


@pytest.fixture(params=["numpy", "jax", "torch"], scope="session")
def library(request):
    return Library(request.param)


@pytest.fixture(params=["jax", "torch"], scope="session")
def autodiff(request):
    return Library(request.param)
