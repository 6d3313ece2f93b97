import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import SyncVectorEnv

from spinfit import RotationAction, SpinfitError
from spinfit.actions import OrientationField, RotationSlot
from spinfit.wrappers import RotationActionWrapper, declared_slots

ACTION = RotationAction()


@pytest.fixture
def env(arm):
    return RotationActionWrapper(arm(), ACTION, arm().native())


def test_an_undeclared_env_has_no_slots(arm):
    assert declared_slots(wrappers.TimeLimit(arm(), 5)) == ()
    assert declared_slots(SyncVectorEnv([arm])) == ()


def test_wrappers_that_leave_the_rotations_alone_keep_the_declaration(env):
    outer = wrappers.RecordEpisodeStatistics(wrappers.TimeLimit(env, 5))
    outer = wrappers.RescaleAction(outer, np.float32(-1), np.float32(1))
    for candidate in (outer, SyncVectorEnv([lambda: outer])):
        assert declared_slots(candidate) == (
            RotationSlot(2, ACTION, OrientationField("quat-xyzw", 1)),
        )


@pytest.mark.parametrize(
    ("wrapper", "arguments", "changed"),
    [
        (wrappers.FrameStackObservation, [2], "observation"),
        (wrappers.NormalizeObservation, [], "observation"),
        (wrappers.RescaleObservation, [0.0, 1.0], "observation"),
        (wrappers.RescaleAction, [np.float32(0), np.float32(1)], "action"),
    ],
)
def test_a_wrapper_that_makes_the_declaration_stale_is_named(env, wrapper, arguments, changed):
    outer = wrapper(env, *arguments)
    with pytest.raises(SpinfitError, match=f"{wrapper.__name__} changes the {changed}"):
        declared_slots(wrappers.TimeLimit(outer, 5))
    outer.rotation_slots = ()
    assert declared_slots(outer) == ()


def test_an_orientation_is_not_read_from_normalised_observations(arm):
    with pytest.raises(SpinfitError, match="normalised"):
        RotationActionWrapper(wrappers.NormalizeObservation(arm()), ACTION, arm().native())


@pytest.mark.parametrize(
    ("slots", "message"),
    [
        (RotationSlot(2, ACTION, None), "must be a tuple"),
        ((RotationSlot(4, ACTION, None),), "has only 6 entries"),
        ((RotationSlot(1, ACTION, None),), "bounds -1 and 1"),
        ((RotationSlot(2, ACTION, None),) * 2, "overlap"),
        ((RotationSlot(2, ACTION, None, OrientationField("matrix")),), "has only 6 entries"),
    ],
)
def test_a_declaration_that_does_not_fit_the_spaces_is_refused(env, slots, message):
    env.rotation_slots = slots
    with pytest.raises(SpinfitError, match=message):
        declared_slots(env)
