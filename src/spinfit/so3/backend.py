"""Runs maths that is written once, on unpacked components, on any array library.

A kernel takes :class:`Ops` and, for each input, a sequence of components: ``(x, y, z, w)`` for a
quaternion, nine row-major entries for a matrix. A component is a whole batch of that entry, or a
Python float when the batch is so small that NumPy's cost per call would exceed the arithmetic.
"""

import functools
import math
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import array_api_compat
import numpy as np

from spinfit.errors import SpinfitError
from spinfit.so3 import xla

Array = Any
"""A NumPy, JAX or PyTorch array. Inputs may also be nested lists."""
Parts = Sequence[Any]
Shape = tuple[int, ...]
Kernel = Callable[..., Parts]

_LARGEST_FLOAT_BATCH = 8
_NUMPY_INPUTS = (np.ndarray, np.generic, list, tuple, float, int)


@dataclass(frozen=True, slots=True)
class Ops:
    """What a kernel may use besides arithmetic and comparisons."""

    sqrt: Callable[[Any], Any]
    sin: Callable[[Any], Any]
    cos: Callable[[Any], Any]
    atan2: Callable[[Any, Any], Any]
    where: Callable[[Any, Any, Any], Any]
    """At least one branch must be a component, so that the dtype is kept."""
    eps: float
    """The rounding step of the inputs' dtype."""
    detach: Callable[[Any], Any] | None = None
    """Stops gradients. None where no gradient can be asked for."""


def evaluate(
    kernel: Kernel,
    inputs: Sequence[Array],
    shapes: tuple[Shape, ...],
    result_shape: Shape,
    *settings: Hashable,
    precise: bool = False,
) -> Array:
    """Return ``kernel(ops, *components_of_inputs, *settings)`` as one array.

    ``shapes`` and ``result_shape`` are trailing shapes; the leading axes broadcast. If any input
    is a JAX or PyTorch array, the result has its library, dtype and device. A ``precise`` kernel
    runs in float64 wherever the library offers it.
    """
    foreign = [array for array in inputs if not isinstance(array, _NUMPY_INPUTS)]
    if not foreign:
        return _on_numpy(kernel, inputs, shapes, result_shape, settings, precise)
    xp = array_api_compat.array_namespace(*foreign)
    dtype = xp.result_type(*foreign)
    if not xp.isdtype(dtype, "real floating"):
        dtype = xp.asarray(0.0).dtype
    if array_api_compat.is_jax_namespace(xp):
        arrays = [xp.asarray(array, dtype=dtype) for array in inputs]
        return _compiled()(xp, kernel, arrays, shapes, result_shape, settings, precise)
    device = array_api_compat.device(foreign[0])
    arrays = [
        xp.asarray(np.array(array), dtype=dtype, device=device)
        if isinstance(array, _NUMPY_INPUTS)
        else xp.astype(array, dtype, copy=False)
        for array in inputs
    ]
    return _on_arrays(xp, kernel, arrays, shapes, result_shape, settings, precise)


@functools.cache
def float_ops(dtype: Any = float) -> Ops:
    """Return the operations on Python floats that came from arrays of ``dtype``."""
    eps = float(np.finfo(np.promote_types(dtype, np.float32)).eps)
    return Ops(math.sqrt, _sin, _cos, math.atan2, _choose, eps)


def _sin(angle: float) -> float:
    return math.sin(angle) if math.isfinite(angle) else math.nan


def _cos(angle: float) -> float:
    return math.cos(angle) if math.isfinite(angle) else math.nan


def _choose(condition: bool, if_true: float, if_false: float) -> float:
    return if_true if condition else if_false


def _on_numpy(
    kernel: Kernel,
    inputs: Sequence[Array],
    shapes: tuple[Shape, ...],
    result_shape: Shape,
    settings: tuple[Hashable, ...],
    precise: bool,
) -> np.ndarray:
    arrays = [np.asarray(array) for array in inputs]
    # Lists and Python numbers take the precision of the arrays beside them.
    dtypes = {x.dtype for x in inputs if isinstance(x, np.ndarray) and x.dtype.kind == "f"}
    dtype = max(dtypes, default=np.dtype(float))
    batch = _batch_shape(arrays, shapes)
    count = math.prod(batch)
    if count == 1:
        parts = [array.ravel().tolist() for array in arrays]
        result = kernel(float_ops(dtype), *parts, *settings)
    elif 1 < count <= _LARGEST_FLOAT_BATCH:
        ops = float_ops(dtype)
        rows = [
            _broadcast(np, array, batch + shape).reshape(count, -1).tolist()
            for array, shape in zip(arrays, shapes, strict=True)
        ]
        result = [kernel(ops, *parts, *settings) for parts in zip(*rows, strict=True)]
    else:
        arrays = [array.astype(dtype, copy=False) for array in arrays]
        xp = array_api_compat.array_namespace(arrays[0])
        return _on_arrays(xp, kernel, arrays, shapes, result_shape, settings, precise)
    return np.array(result, dtype).reshape(batch + result_shape)


def _on_arrays(
    xp: Any,
    kernel: Kernel,
    arrays: Sequence[Array],
    shapes: tuple[Shape, ...],
    result_shape: Shape,
    settings: tuple[Hashable, ...],
    precise: bool,
) -> Array:
    batch = _batch_shape(arrays, shapes)
    dtype = arrays[0].dtype
    # The guards against division by zero would underflow in half precision.
    working = dtype if xp.finfo(dtype).bits >= 32 else xp.float32
    eps = float(xp.finfo(working).eps)
    if precise:
        working = _widest_float(xp, arrays[0])
    is_jax = array_api_compat.is_jax_namespace(xp)
    parts = []
    for array, shape in zip(arrays, shapes, strict=True):
        leading = array.shape[: array.ndim - len(shape)]
        flat = xp.reshape(xp.astype(array, working, copy=False), (*leading, math.prod(shape)))
        parts.append(xla.unpack(flat) if is_jax else xp.unstack(flat, axis=-1))
    ops = Ops(xp.sqrt, xp.sin, xp.cos, xp.atan2, xp.where, eps, _detach(xp, arrays))
    result = [_broadcast(xp, part, batch) for part in kernel(ops, *parts, *settings)]
    packed = xla.pack(result) if is_jax else xp.stack(result, axis=-1)
    return xp.astype(xp.reshape(packed, batch + result_shape), dtype, copy=False)


@functools.cache
def _compiled() -> Callable[..., Array]:
    """Under ``jit`` an eager call is one dispatch, and a loop traces each kernel only once."""
    return sys.modules["jax"].jit(_on_arrays, static_argnums=(0, 1, 3, 4, 5, 6))


def _widest_float(xp: Any, array: Array) -> Any:
    if array_api_compat.is_jax_namespace(xp):
        return sys.modules["jax"].dtypes.canonicalize_dtype(float)
    is_apple_gpu = array_api_compat.is_torch_namespace(xp) and array.device.type == "mps"
    return xp.float32 if is_apple_gpu else xp.float64


def _detach(xp: Any, arrays: Sequence[Array]) -> Callable[[Any], Any] | None:
    if array_api_compat.is_jax_namespace(xp):
        return sys.modules["jax"].lax.stop_gradient
    if array_api_compat.is_torch_namespace(xp) and any(array.requires_grad for array in arrays):
        return sys.modules["torch"].Tensor.detach
    return None


def _broadcast(xp: Any, array: Array, shape: Shape) -> Array:
    return array if array.shape == shape else xp.broadcast_to(array, shape)


def _batch_shape(arrays: Sequence[Array], shapes: tuple[Shape, ...]) -> Shape:
    batches = set()
    for array, shape in zip(arrays, shapes, strict=True):
        split = array.ndim - len(shape)
        if split < 0 or array.shape[split:] != shape:
            raise _shape_error(arrays, shapes)
        batches.add(tuple(array.shape[:split]))
    if len(batches) == 1:
        return batches.pop()
    try:
        return np.broadcast_shapes(*batches)
    except ValueError:
        raise _shape_error(arrays, shapes) from None


def _shape_error(arrays: Sequence[Array], shapes: tuple[Shape, ...]) -> SpinfitError:
    wanted = " and ".join(f"({', '.join(['...', *map(str, shape)])})" for shape in shapes)
    given = " and ".join(str(tuple(array.shape)) for array in arrays)
    leading = " with leading axes that broadcast" if len(shapes) > 1 else ""
    return SpinfitError(f"expected shape {wanted}{leading}, but got {given}.")
