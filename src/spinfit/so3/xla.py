"""Packs and unpacks components in a form that XLA compiles well on a CPU.

XLA fuses a chain of cheap operations into the concatenation or padding that ends it, and there
computes each shared term anew for every use. A long kernel's gradient then runs thousands of
times slower. Selecting by a mask gives the same values with every term computed once.

JAX is taken from ``sys.modules``: a caller who holds a JAX array has imported it.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def pack(parts: Sequence[Any]) -> Any:
    """Stack ``parts`` on a new last axis."""
    index, packed = np.arange(len(parts)), parts[0][..., None]
    for position, part in enumerate(parts[1:], start=1):
        packed = sys.modules["jax"].numpy.where(index == position, part[..., None], packed)
    return packed


def unpack(array: Any) -> Sequence[Any]:
    """Split ``array`` along its last axis."""
    return _unpacker()(array)


@functools.cache
def _unpacker() -> Callable[[Any], Sequence[Any]]:
    jax = sys.modules["jax"]

    def split(array: Any) -> Sequence[Any]:
        return [array[..., position] for position in range(array.shape[-1])]

    def split_with_tangent(primals: tuple[Any], tangents: tuple[Any]) -> tuple[Any, Any]:
        masks = np.eye(primals[0].shape[-1], dtype=bool)
        return unpack(*primals), [jax.numpy.where(mask, *tangents, 0).sum(-1) for mask in masks]

    unpacker = jax.custom_jvp(split)
    unpacker.defjvp(split_with_tangent)
    return unpacker
