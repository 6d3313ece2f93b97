import dataclasses
import json

import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spinfit import RotationAction, SpinfitError, so3
from spinfit.actions import OrientationField, RotationSlot

ROTATIONS = Rotation.random(12, rng=0)


@pytest.mark.parametrize(
    ("encoding", "numbers"),
    [
        ("quat-xyzw", ROTATIONS.as_quat()),
        ("quat-wxyz", ROTATIONS.as_quat(scalar_first=True)),
        ("matrix", ROTATIONS.as_matrix().reshape(12, 9)),
        ("6d", ROTATIONS.as_matrix().transpose(0, 2, 1).reshape(12, 9)[:, :6]),
        ("tangent", ROTATIONS.as_rotvec()),
        ("euler-xyz", ROTATIONS.as_euler("xyz")),
        ("euler-ZYX", ROTATIONS.as_euler("ZYX")),
    ],
)
def test_a_field_is_read_from_flat_and_dict_observations(encoding, numbers):
    padded = np.pad(numbers, [(0, 0), (2, 1)], constant_values=9).reshape(3, 4, -1)
    flat, keyed = OrientationField(encoding, 2), OrientationField(encoding, 2, "pose")
    assert flat.size == numbers.shape[1]
    for q in (flat.read(padded), keyed.read({"pose": padded}), flat.read(padded.tolist())):
        assert so3.distance(q, ROTATIONS.as_quat().reshape(3, 4, 4)).max() < 1e-12


def test_a_field_is_read_under_jit():
    read = jax.jit(OrientationField("quat-wxyz", 1, "pose").read)
    assert read({"pose": np.array([5.0, 2, 0, 0, 0])}).tolist() == [0, 0, 0, 1]


def test_the_order_of_wxyz_data_is_stated_and_stored_with_it():
    with pytest.raises(SpinfitError, match="does not name a quaternion's order"):
        OrientationField("quat")
    slot = RotationSlot(3, RotationAction(), OrientationField("quat-wxyz"))
    stored = RotationSlot.from_dict(json.loads(json.dumps(dataclasses.asdict(slot))))
    assert {stored} == {slot}
    assert stored.orientation.read([1, 0, 0, 0]).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: OrientationField("euler"), "Euler order"),
        (lambda: OrientationField("rotvec"), "Choose from: tangent"),
        (lambda: OrientationField("matrix", -9), "0 or more"),
        (lambda: OrientationField("matrix", 1).read(np.ones(9)), "ends at index 10"),
        (lambda: OrientationField("6d").read({"pose": np.ones(6)}), "needs a key"),
        (lambda: OrientationField("6d", key="pos").read({"pose": 0}), "Did you mean 'pose'"),
        (lambda: OrientationField("6d", key="pose").read(np.ones(6)), "not a dict"),
        (lambda: RotationSlot(0, "delta-tangent", None), "must be a RotationAction"),
        (lambda: RotationSlot(0, RotationAction(), slice(4)), "OrientationField"),
    ],
)
def test_bad_declarations_are_refused(call, message):
    with pytest.raises(SpinfitError, match=message):
        call()
