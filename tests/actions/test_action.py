import dataclasses
import itertools
import json
import pickle

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from spinfit import RotationAction, SpinfitError, so3
from spinfit.actions import ACTION_NAMES, CENTERINGS, FRAMES

COUNT = 200
IDENTITY = np.array([0.0, 0.0, 0.0, 1.0])
TILTED = Rotation.from_rotvec([0.7, -1.1, 0.4])
EULER_SCALE = np.array([np.pi, np.pi / 2, np.pi])
DELTAS = [name for name in ACTION_NAMES if name.startswith("delta")]


def variants(name, max_angle=0.3):
    for frame, scaled, centering in itertools.product(FRAMES, (True, False), CENTERINGS):
        yield RotationAction(name, max_angle, frame, scaled, centering)


def poses(count=COUNT):
    """Random orientations, of which some are in gimbal lock or half a turn from the identity."""
    angles = Rotation.random(count, rng=0).as_euler("xyz")
    angles[:6] = [[1, np.pi / 2, 2], [0, -np.pi / 2, 0], [1, 1.57, 0], *(np.pi * np.eye(3))]
    return Rotation.from_euler("xyz", angles)


def targets(current, max_angle):
    """Turns about random and coordinate axes, half of them by exactly ``max_angle``."""
    rng = np.random.default_rng(1)
    axes = Rotation.random(len(current), rng=rng).apply([1, 0, 0])
    axes[-6:] = np.concatenate([np.eye(3), -np.eye(3)])
    angles = np.minimum(np.linspace(0, 2 * max_angle, len(current)), max_angle)
    return current * Rotation.from_rotvec(axes * angles[:, None])


def decode_with_scipy(action, output, current):
    kind = action.representation
    if action.is_delta and kind in ("quat", "matrix", "6d") and action.centering != "none":
        e = {"quat": IDENTITY, "matrix": np.eye(3).ravel(), "6d": np.eye(3).ravel()[:6]}[kind]
        output = output + e if action.centering == "additive" else output * (e + 1) + e
    if kind == "tangent":
        scale = action.max_angle if action.is_delta and action.scaled else np.pi
        rotation = Rotation.from_rotvec(scale * output)
    elif kind == "euler":
        start = current.as_euler("xyz", suppress_warnings=True) if action.is_delta else 0
        rotation = Rotation.from_euler("xyz", start + EULER_SCALE * output)
    elif kind == "quat":
        rotation = Rotation.from_quat(output)
    elif kind == "matrix":
        rows = output.reshape(-1, 3, 3).transpose(0, 2, 1)
        rotation = Rotation.concatenate([Rotation.align_vectors(m, np.eye(3))[0] for m in rows])
    else:
        q, r = np.linalg.qr(output.reshape(-1, 2, 3).transpose(0, 2, 1))
        x, y = (q * np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None]).transpose(2, 0, 1)
        rotation = Rotation.from_matrix(np.stack([x, y, np.cross(x, y)], axis=-1))
    if action.is_delta and kind != "euler":
        rotation = current * rotation if action.frame == "body" else rotation * current
    turn = (current.inv() * rotation).as_rotvec()
    turn *= np.minimum(1, action.max_angle / np.linalg.norm(turn, axis=1, keepdims=True))
    return (current * Rotation.from_rotvec(turn)).as_quat()


def test_there_are_ten_actions_and_the_default_is_a_scaled_body_frame_delta_tangent():
    sizes = {"tangent": 3, "euler": 3, "quat": 4, "matrix": 9, "6d": 6}
    expected = {f"{kind}-{name}": sizes[name] for kind in ("delta", "global") for name in sizes}
    assert {name: RotationAction(name).size for name in ACTION_NAMES} == expected
    assert RotationAction() == RotationAction("delta-tangent", np.pi / 10, "body", True, "scaled")


@pytest.mark.parametrize("name", ACTION_NAMES)
def test_decode_agrees_with_scipy(name):
    current = poses(20)
    for action in variants(name, max_angle=1.5):
        output = np.random.default_rng(0).uniform(-1, 1, (20, action.size))
        decoded = action.decode(output, current.as_quat())
        assert so3.distance(decoded, decode_with_scipy(action, output, current)).max() < 1e-9


@pytest.mark.parametrize("name", ACTION_NAMES)
def test_decode_gives_a_unit_quaternion_within_max_angle_for_any_output(name):
    current = 3 * poses().as_quat()
    for action in variants(name):
        output = np.random.default_rng(0).integers(-1, 2, (COUNT, action.size)) * 1.0
        output[:20] *= np.geomspace(1e-30, 1e6, 20)[:, None]
        decoded = action.decode(output, current)
        assert_allclose(np.linalg.norm(decoded, axis=1), 1)
        assert so3.distance(decoded, current).max() < 0.3 + 1e-12


@pytest.mark.parametrize("name", ACTION_NAMES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 3e-6)])
def test_a_turn_about_several_axes_survives_encode_and_decode(name, dtype, tolerance):
    current = poses()
    actions = [a for angle in (0.01, 0.3, np.pi / 2) for a in variants(name, angle)]
    actions += [RotationAction(name, np.pi)] * (name != "delta-euler")
    for action in actions:
        start, target = (
            r.as_quat().astype(dtype) for r in (current, targets(current, action.max_angle))
        )
        output = action.encode(-target, start)
        assert output.dtype == dtype
        assert abs(output).max() <= 1
        assert so3.distance(action.decode(output, start), target).max() < tolerance


def test_delta_euler_stays_exact_where_the_pitch_changes_by_more_than_its_scale():
    action = RotationAction("delta-euler", max_angle=np.pi)
    down, up = so3.exp([0, -1, 0]), so3.exp([0, 1, 0])
    assert_allclose(action.encode(up, down), [0, 2 / (np.pi / 2), 0], atol=1e-12)


def test_delta_euler_wraps_its_differences():
    output = RotationAction("delta-euler").encode(so3.exp([0, 0, -3.1]), so3.exp([0, 0, 3.1]))
    assert_allclose(output, [0, 0, (2 * np.pi - 6.2) / np.pi], atol=1e-12)


@pytest.mark.parametrize("name", ACTION_NAMES)
def test_a_far_target_encodes_to_one_full_step_toward_it(name):
    action, current = RotationAction(name), poses().as_quat()
    output = action.encode(TILTED.as_quat(), current)
    assert output.shape == (COUNT, action.size)
    assert abs(output).max() <= 1
    expected = so3.step_toward(current, TILTED.as_quat(), action.max_angle)
    assert so3.distance(action.decode(output, current), expected).max() < 1e-12


@pytest.mark.parametrize("name", ACTION_NAMES)
def test_commanding_the_orientation_just_observed_holds_still(name):
    current = poses().as_quat()
    for action in variants(name):
        held = action.decode(action.encode(current, current), current)
        assert so3.distance(held, current).max() < 1e-12


@pytest.mark.parametrize("name", DELTAS)
@pytest.mark.parametrize("centering", ["additive", "scaled"])
def test_a_zero_output_of_a_centred_delta_holds_still(name, centering):
    action, current = RotationAction(name, centering=centering), poses().as_quat()
    assert so3.distance(action.decode(np.zeros(action.size), current), current).max() < 1e-12
    assert_allclose(action.encode(current, current), 0, atol=1e-12)


@pytest.mark.parametrize("kind", ["delta", "global"])
@pytest.mark.parametrize("representation", ["tangent", "euler", "quat"])
def test_plus_one_on_each_axis_is_a_positive_turn_about_it(kind, representation):
    action = RotationAction(f"{kind}-{representation}")
    # A whole +1 is half a turn for some actions, which has no sign.
    output = np.eye(3, action.size) * (1 if action.name == "delta-tangent" else 0.99)
    if action.name == "global-quat":
        output[:, 3] = 1
    assert_allclose(so3.log(action.decode(output, IDENTITY)), np.eye(3) * np.pi / 10, atol=1e-12)


def test_deltas_are_composed_and_never_subtracted():
    turn = np.array([0.1, 0.2, -0.1])
    target = TILTED * Rotation.from_rotvec(turn)
    assert abs(target.as_rotvec() - TILTED.as_rotvec() - turn).max() > 0.05
    for frame, expected in [("body", turn), ("world", TILTED.apply(turn))]:
        output = RotationAction(max_angle=0.5, frame=frame).encode(
            target.as_quat(), TILTED.as_quat()
        )
        assert_allclose(0.5 * output, expected)


def test_a_6d_output_holds_columns_and_a_matrix_output_rows():
    q, m = TILTED.as_quat(), TILTED.as_matrix()
    assert abs(m - m.T).max() > 0.5
    assert_allclose(RotationAction("global-6d").encode(q, q), [*m[:, 0], *m[:, 1]])
    assert_allclose(RotationAction("global-matrix").encode(q, q), [*m[0], *m[1], *m[2]])
    decoded = RotationAction("global-6d", np.pi).decode([*m[:, 0], *m[:, 1]], IDENTITY)
    assert so3.distance(decoded, q) < 1e-12


@pytest.mark.parametrize("name", ["delta-6d", "delta-matrix"])
def test_limiting_a_6d_or_matrix_delta_limits_the_angle_and_keeps_the_axis(name):
    m, turn = TILTED.as_matrix(), TILTED.as_rotvec()
    output = m.ravel() if name == "delta-matrix" else m.T.ravel()[:6]
    decoded = RotationAction(name, 0.2, centering="none").decode(output, IDENTITY)
    assert_allclose(so3.log(decoded), 0.2 * turn / np.linalg.norm(turn))


def test_a_corner_of_a_scaled_tangent_never_wraps_past_pi():
    turn = so3.log(RotationAction(max_angle=3).decode([1, 1, 1], IDENTITY))
    assert_allclose(turn, np.sqrt([3, 3, 3]))


@pytest.mark.parametrize("name", ACTION_NAMES)
def test_project_lands_on_the_manifold_and_decodes_to_the_same_rotation(name):
    current = poses().as_quat()
    for action in variants(name, max_angle=1.5):
        output = np.random.default_rng(0).uniform(-1, 1, (COUNT, action.size))
        projected = action.project(output)
        decoded = action.decode(projected, current)
        assert so3.distance(decoded, action.decode(output, current)).max() < 1e-9
        if action.size == 3:
            assert (projected == output).all()
        else:
            # Outputs that differ only off the manifold project to one point.
            exact = action.encode(decoded, current)
            assert_allclose(action.project(exact), exact, atol=1e-9)
            assert_allclose(action.project((output + projected) / 2), projected, atol=1e-9)


@pytest.mark.parametrize("name", ACTION_NAMES)
def test_pytorch_agrees_with_numpy_and_has_finite_gradients_when_holding_still(name):
    torch = pytest.importorskip("torch")
    action, current = RotationAction(name), poses(12).as_quat()
    output = action.encode(current, current)
    output[8:] = np.random.default_rng(0).uniform(-1, 1, (4, action.size))
    output[7] = 0
    tensor = torch.tensor(output, dtype=torch.float32, requires_grad=True)
    decoded = action.decode(action.project(tensor), current)
    assert decoded.dtype == torch.float32
    assert so3.distance(decoded.detach().numpy(), action.decode(output, current)).max() < 1e-5
    decoded.sum().backward()
    assert tensor.grad.isfinite().all()


@pytest.mark.parametrize("name", ["delta-tangent", "delta-euler", "global-quat"])
def test_an_action_is_a_static_argument_of_jit_and_works_under_vmap(name):
    def round_trip(action, target, current):
        return jax.vmap(action.decode)(action.encode(target, current), current)

    current = poses(12)
    target = targets(current, 0.3).as_quat()
    reached = jax.jit(round_trip, static_argnums=0)(RotationAction(name), target, current.as_quat())
    assert so3.distance(np.asarray(reached), target).max() < 3e-6


def test_an_action_is_a_plain_frozen_value():
    action = RotationAction("delta-euler", np.float32(0.5), "world", np.False_, "none")
    action.decode(np.zeros(3), IDENTITY)
    copy = RotationAction(**json.loads(json.dumps(dataclasses.asdict(action))))
    assert {action, copy, pickle.loads(pickle.dumps(action))} == {action}
    with pytest.raises(dataclasses.FrozenInstanceError):
        action.max_angle = 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "delta-quaternion"}, "Did you mean 'delta-quat'"),
        ({"frame": "base"}, "body, world"),
        ({"centering": True}, "none, additive, scaled"),
        ({"scaled": "no"}, "True or False"),
        *[({"max_angle": angle}, "radians") for angle in (0, -1, 18, np.nan, "0.3")],
        ({"name": "delta-6d", "centering": "additive", "max_angle": 2}, "more than pi/2"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(SpinfitError, match=message):
        RotationAction(**options)


def test_an_output_of_the_wrong_width_is_refused():
    with pytest.raises(SpinfitError, match=r"\(\.\.\., 6\).* but got \(4,\)"):
        RotationAction("global-6d").decode(np.zeros(4), IDENTITY)
