import copy
import pickle

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from spinfit import RotationAction, SpinfitError, so3
from spinfit.actions import ACTION_NAMES, RotationSlot
from spinfit.wrappers import (
    FromCallable,
    FromInfo,
    NativeRotation,
    OrientationField,
    RotationActionWrapper,
    VectorRotationActionWrapper,
    declared_slots,
)

CONVENTIONS = [
    {"encoding": "tangent", "frame": "world", "scale": 0.5, "low": -1, "high": 1},
    {"encoding": "tangent", "frame": "body", "scale": (1, -2, 3), "offset": (0, 0, np.pi / 2)},
    {"encoding": "tangent", "frame": None, "scale": np.pi, "observed": "tangent"},
    {"encoding": "euler-XYZ", "frame": "body", "observed": "matrix"},
    {"encoding": "euler-xyz", "frame": "world", "scale": np.pi / 180, "observed": "6d"},
    {"encoding": "euler-zyx", "frame": "angles", "observed": "euler-ZXZ", "offset": (1, 0, 0)},
    {"encoding": "euler-xyz", "frame": None, "low": (-4, -2, 0), "high": (4, 2, 2 * np.pi)},
    {"encoding": "quat-wxyz", "frame": None, "observed": "quat-wxyz", "offset": (0.3, 1, 0)},
    {"encoding": "quat-wxyz", "frame": None, "low": (0, -1, -1, -1), "high": 1},
    {"encoding": "quat-xyzw", "frame": "world", "low": -1, "high": 1},
    {"encoding": "matrix", "frame": "body", "low": -1, "high": 1},
    {"encoding": "6d", "frame": None, "low": -1, "high": 1},
]
SOURCES = {
    "observation": OrientationField("quat-xyzw", 1),
    "info": FromInfo("quat-xyzw", "pose"),
    "callable": FromCallable(
        "matrix", lambda env: [arm.rotation.as_matrix() for arm in env.unwrapped.envs]
    ),
}


def wrap(inner, action="delta-tangent", **mistakes):
    env = RotationActionWrapper(inner, action, inner.native(**mistakes))
    env.reset(seed=0)
    return env


def body_turn(env, output):
    before = env.unwrapped.rotation
    env.step([0, 0, *output, 0])
    return (before.inv() * env.unwrapped.rotation).as_rotvec()


@pytest.mark.parametrize("convention", CONVENTIONS, ids=lambda c: f"{c['encoding']}-{c['frame']}")
def test_every_action_reaches_its_target_through_every_convention(arm, convention):
    for seed, name in enumerate(ACTION_NAMES):
        inner, action = arm(**convention), RotationAction(name)
        env = wrap(inner, action)
        env.reset(seed=seed)
        env.action_space.seed(seed)
        for _ in range(3):
            sample = env.action_space.sample()
            expected = action.decode(sample[2:-1], inner.rotation.as_quat())
            env.step(sample)
            assert so3.distance(inner.rotation.as_quat(), expected) < 2e-6
            assert inner.received[[0, 1, -1]].tolist() == sample[[0, 1, -1]].tolist()


@pytest.mark.parametrize("convention", CONVENTIONS, ids=lambda c: f"{c['encoding']}-{c['frame']}")
def test_a_native_rotation_converts_recorded_commands_both_ways(arm, convention):
    inner = arm(**convention)
    inner.reset(seed=0)
    native, current = inner.native(), inner.rotation.as_quat()
    target = Rotation.random(rng=5).as_quat()
    command = native.command(target, current)
    assert so3.distance(inner.target(command * inner.scale).as_quat(), target) < 1e-12
    assert so3.distance(native.target(command, current), target) < 1e-12


@pytest.mark.parametrize("frame", ["body", "world"])
def test_a_delta_from_a_tilted_pose_to_a_base_frame_controller_turns_about_the_named_frame(
    arm, frame
):
    env = wrap(arm(frame="world", start=(1, 0.5, -1)), RotationAction(max_angle=0.2, frame=frame))
    for axis in np.eye(3):
        expected = axis if frame == "body" else env.unwrapped.rotation.inv().apply(axis)
        assert_allclose(body_turn(env, axis), 0.2 * expected, atol=1e-6)


def test_commanding_the_observed_orientation_holds_still_when_another_site_is_controlled(arm):
    inner = arm("quat-xyzw", None, offset=(0, 0, np.pi / 2))
    env = wrap(inner, "global-quat")
    assert_allclose(body_turn(env, inner.rotation.as_quat()), 0, atol=1e-6)


def test_a_global_quaternion_keeps_the_sign_of_the_observed_one(arm):
    inner = arm("quat-xyzw", None, start=(0, 0, 4))
    wrap(inner).step([0, 0, 0, 0, 1, 0])
    assert inner.received[5] < 0


def test_other_entries_keep_their_bounds(arm):
    space = wrap(arm(low=-0.5, high=0.5), "global-quat").action_space
    assert space.low.tolist() == [-2, -3, -1, -1, -1, -1, 0]
    assert space.high.tolist() == [2, 3, 1, 1, 1, 1, 255]
    assert space.dtype == np.float32


def test_a_command_past_the_bounds_is_shortened_along_its_axis(arm):
    # Near gimbal lock a small turn needs a large change of the angles.
    env = wrap(arm("euler-xyz", "angles", low=-0.4, high=0.4, start=(0, 1.4, 0)))
    turn = body_turn(env, [0.6, 0, 0.8])
    assert 0.01 < np.linalg.norm(turn) < 0.2
    assert_allclose(turn / np.linalg.norm(turn), [0.6, 0, 0.8], atol=1e-4)
    assert abs(env.unwrapped.received[2:5]).max() == pytest.approx(0.4, abs=1e-3)


def test_a_pose_outside_global_bounds_is_led_back_inside(arm):
    env = wrap(arm("euler-xyz", None, low=-1, high=1, start=(1.5, 0, 0)))
    assert_allclose(body_turn(env, [0, 0, 0]), [-0.5, 0, 0], atol=1e-6)


def test_a_max_angle_that_the_env_cannot_reach_is_refused(arm):
    inner = arm(scale=(0.5, 0.1, 0.5), low=-1, high=1)
    with pytest.raises(SpinfitError, match=r"only 0\.1 rad"):
        wrap(inner)
    assert_allclose(body_turn(wrap(inner, RotationAction(max_angle=0.1)), [0, 1, 0])[1], 0.1, 1e-5)


@pytest.mark.parametrize("stacked", [False, True])
def test_two_arms_with_different_conventions(arm, two_arms, stacked):
    left, right = arm(), arm("quat-wxyz", None, observed="matrix")
    fields = OrientationField("quat-xyzw", 1, "left"), OrientationField("matrix", 1, "right")
    natives = [
        NativeRotation(8, "quat-wxyz", mode="global", orientation=fields[1]),
        left.native(orientation=fields[0]),
    ]
    env, action = two_arms(left, right), RotationAction("delta-6d")
    for native in natives if stacked else [natives]:
        env = RotationActionWrapper(env, action, native)
    slots = declared_slots(env)
    assert slots == (RotationSlot(2, action, fields[0]), RotationSlot(11, action, fields[1]))

    before, _ = env.reset(seed=0)
    sample = np.linspace(0.1, 1, 18)
    after, *_ = env.step(sample)
    for slot in slots:
        expected = action.decode(sample[slot.indices], slot.orientation.read(before))
        assert so3.distance(slot.orientation.read(after), expected) < 1e-6
    assert_allclose([*left.received[-1:], *right.received[[0, 1, -1]]], sample[[8, 9, 10, 17]])


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("source", SOURCES)
def test_a_vector_env_turns_from_the_new_pose_after_every_reset(arm, mode, source):
    arms = [arm("quat-wxyz", None, episode_steps=steps) for steps in (1, 2, 3)]
    inner = SyncVectorEnv([lambda one=one: one for one in arms], autoreset_mode=mode)
    native = arms[0].native(orientation=SOURCES[source])
    env = VectorRotationActionWrapper(inner, RotationAction(max_angle=0.2), native)
    assert env.action_space.shape == (3, 6)
    env.reset(seed=0)
    actions, checked = np.pad(np.eye(3), [(0, 0), (2, 1)]), 0
    for _ in range(7):
        before = [one.rotation for one in arms]
        resetting = [one.clock >= one.episode_steps for one in arms]
        *_, truncated, info = env.step(actions)
        for index in np.flatnonzero(np.logical_not(resetting)):
            ended = mode == AutoresetMode.SAME_STEP and truncated[index]
            after = info["final_obs"][index][1:5] if ended else arms[index].rotation.as_quat()
            turn = so3.difference(before[index].as_quat(), after)
            assert_allclose(turn, 0.2 * np.eye(3)[index], atol=1e-6)
            checked += 1
        if mode == AutoresetMode.DISABLED:
            env.reset(options={"reset_mask": truncated})
    assert checked >= 15


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_vector_env_of_tensors_stays_in_its_library(arm, library):
    convert = jnp.asarray if library == "jax" else pytest.importorskip("torch").tensor

    class Tensors(VectorWrapper):
        def reset(self, **options):
            return convert(self.env.reset(**options)[0].astype(np.float32)), {}

        def step(self, actions):
            assert type(actions) is type(convert([0.0]))
            observation, *rest = self.env.step(np.asarray(actions))
            return convert(observation.astype(np.float32)), *rest

    env = VectorRotationActionWrapper(
        Tensors(SyncVectorEnv([arm] * 2)), RotationAction(max_angle=0.2), arm().native()
    )
    before = np.asarray(env.reset(seed=0)[0])
    after = np.asarray(env.step(convert([[0.0, 0, 1, 0, 0, 0]] * 2))[0])
    assert_allclose(so3.difference(before[:, 1:5], after[:, 1:5]), [[0.2, 0, 0]] * 2, atol=1e-6)


@pytest.mark.parametrize(
    "source",
    [FromInfo("quat-xyzw", "pose"), FromCallable("matrix", lambda env: env.rotation.as_matrix())],
)
def test_an_orientation_outside_the_observation_is_used_but_not_declared(arm, source):
    env = wrap(arm(), orientation=source)
    assert declared_slots(env) == (RotationSlot(2, RotationAction(), None),)
    for axis in np.eye(3):
        assert_allclose(body_turn(env, axis), axis * np.pi / 10, atol=1e-6)


def test_changing_a_returned_observation_does_not_change_the_next_command(arm):
    env = wrap(arm())
    env.reset(seed=1)[0][:] = 7
    assert_allclose(body_turn(env, [1, 0, 0]), [np.pi / 10, 0, 0], atol=1e-6)


def test_a_wrapped_env_can_be_copied_and_pickled():
    inner = gymnasium.make("spinfit/Rotation-v0")
    field = OrientationField("matrix", key="achieved_goal")
    native = NativeRotation(
        0, "tangent", mode="delta", frame="body", scale=np.pi / 10, orientation=field
    )
    env = RotationActionWrapper(inner, "delta-euler", native)
    env.reset(seed=0)
    clones = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    assert len({one.step([0.1, 0, 0])[1] for one in (env, *clones)}) == 1
    assert gymnasium.make(env.spec).get_wrapper_attr("rotation_slots") == env.rotation_slots


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"encoding": "quat"}, "order"),
        ({"encoding": "matrix"}, "has only 6 entries"),
        ({"mode": "absolute"}, "delta, global"),
        ({"frame": None}, "needs its frame"),
        ({"frame": "angles"}, "body, world"),
        ({"mode": "global", "frame": "body"}, "world frame"),
        ({"scale": 0}, "non-zero"),
        ({"encoding": "quat-xyzw", "scale": 2}, "only angles"),
        ({"offset": (0, 0, 0, 1)}, "rotation vector"),
        ({"orientation": lambda env: None}, "FromCallable"),
        ({"orientation": OrientationField("quat-xyzw", 3)}, "has only 6 entries"),
        ({"orientation": OrientationField("quat-xyzw", key="pose")}, "not a dict"),
        ({"orientation": FromInfo("quat-xyzw", "poses")}, "Did you mean 'pose'"),
        ({"orientation": FromInfo("matrix", "pose")}, r"shape \(9,\), not \(4,\)"),
        (
            {"orientation": FromCallable("quat-xyzw", lambda env: [3, 0, 1, 0])},
            "not hold a rotation",
        ),
    ],
)
def test_a_bad_declaration_is_refused(arm, mistake, message):
    with pytest.raises(SpinfitError, match=message):
        body_turn(wrap(arm(), **mistake), [0, 0, 0])


def test_bad_envs_and_bad_steps_are_refused_before_the_env_moves(arm):
    inner = arm()
    with pytest.raises(SpinfitError, match="overlap"):
        RotationActionWrapper(inner, "global-quat", [inner.native()] * 2)
    with pytest.raises(SpinfitError, match="Box of floats"):
        RotationActionWrapper(gymnasium.make("CartPole-v1"), "global-quat", inner.native())
    with pytest.raises(SpinfitError, match="VectorRotationActionWrapper"):
        RotationActionWrapper(SyncVectorEnv([arm]), "global-quat", inner.native())
    with pytest.raises(gymnasium.error.ResetNeeded):
        RotationActionWrapper(inner, "delta-tangent", inner.native()).step(np.zeros(6))
    env = wrap(inner)
    with pytest.raises(SpinfitError, match=r"shape \(6,\), not \(3,\)"):
        env.step(np.zeros(3))
    with pytest.raises(SpinfitError, match="action is not finite"):
        body_turn(env, [np.nan, 0, 0])
    env = wrap(inner, orientation=FromCallable("tangent", lambda env: [np.nan] * 3))
    with pytest.raises(SpinfitError, match="orientation is not finite"):
        body_turn(env, [0, 0, 0])
    assert inner.clock == 0
