import re
from pathlib import Path

import mujoco
import numpy as np
import pytest

from spinfit import so3
from spinfit.envs.arm import DOWN, TOOLS, Arms, fr3_mjcf, kinematics
from spinfit.envs.arm.fr3 import HOME, LOWER, MAX_SPEED, MAX_TORQUE, UPPER
from spinfit.errors import SpinfitError

CUBE = """<worldbody><geom type="plane" size="1 1 1"/>
<body name="cube" pos="0.5 0 0.02"><freejoint/><geom type="box" size="0.02 0.02 0.02"/></body>
</worldbody>"""


def scene(tool="gripper", extra="", step=0.004):
    option = f'<option timestep="{step}" integrator="implicitfast" cone="elliptic" impratio="10"/>'
    return mujoco.MjModel.from_xml_string(f"<mujoco>{fr3_mjcf(tool)}{option}{extra}</mujoco>")


def hold(arms, position, quaternion, seconds, width=None):
    for _ in range(round(seconds / 0.04)):
        arms.move(position, quaternion, 0.04, width)


def test_the_flange_is_where_the_published_dimensions_put_it():
    position, _, _ = kinematics.forward(np.zeros((1, 7)), reach=0)
    assert position[0] == pytest.approx([0.088, 0, 0.333 + 0.316 + 0.384 - 0.107])


@pytest.mark.parametrize("tool", TOOLS)
def test_kinematics_agree_with_mujoco(tool):
    model = scene(tool)
    data = mujoco.MjData(model)
    data.qpos[:7] = np.random.default_rng(0).uniform(LOWER, UPPER)
    mujoco.mj_forward(model, data)
    expected = np.zeros((6, model.nv))
    mujoco.mj_jacSite(model, data, expected[:3], expected[3:], model.site("tool").id)

    position, quaternion, jacobian = kinematics.forward(data.qpos[None, :7], TOOLS[tool].length)

    assert position[0] == pytest.approx(data.site("tool").xpos, abs=1e-6)
    assert so3.to_matrix(quaternion[0]).ravel() == pytest.approx(data.site("tool").xmat, abs=1e-6)
    assert jacobian[0] == pytest.approx(expected[:, :7], abs=1e-6)


def test_the_arm_starts_at_any_pose_that_its_joints_can_take():
    joints = np.random.default_rng(1).uniform(LOWER + 0.1, UPPER - 0.1, (40, 7))
    position, quaternion, _ = kinematics.forward(joints, TOOLS["gripper"].length)
    arms = Arms(scene(), 40)
    arms.reset(position, quaternion)
    hold(arms, position, quaternion, 0.2)
    assert arms.pose()[0] == pytest.approx(position, abs=1e-3)
    assert so3.distance(arms.pose()[1], quaternion).max() < 3e-3


@pytest.mark.parametrize("step", [0.002, 0.005])
def test_the_tool_turns_to_reachable_orientations_within_a_right_angle_of_down(step):
    rng = np.random.default_rng(2)
    axes = rng.normal(size=(48, 3))
    turns = axes / np.linalg.norm(axes, axis=-1, keepdims=True) * rng.uniform(0, np.pi / 2, (48, 1))
    quaternion = so3.compose(DOWN, so3.exp(turns))
    position = rng.uniform([0.35, -0.15, 0.15], [0.6, 0.15, 0.45], (48, 3))
    arms = Arms(scene(step=step), 48)
    arms.reset([0.5, 0, 0.3], DOWN)
    hold(arms, position, quaternion, 2)
    reachable = kinematics.solve(position, quaternion, TOOLS["gripper"].length)[1]
    assert reachable.mean() > 0.9
    assert np.abs(arms.pose()[0] - position)[reachable].max() < 2e-3
    assert so3.distance(arms.pose()[1], quaternion)[reachable].max() < 0.01


def test_a_far_command_keeps_to_the_speed_torque_and_joint_limits():
    arms = Arms(scene("paddle"))
    arms.reset([0.5, -0.3, 0.2], DOWN)
    torque = arms.batch.bind("qfrc_actuator")
    for _ in range(150):
        arms.move([0.2, 2.0, 0.4], DOWN, 0.012)
        assert (np.abs(arms.batch.qvel[0]) < 1.25 * MAX_SPEED).all()
        assert (np.abs(torque[0]) <= MAX_TORQUE).all()
        assert (arms.batch.qpos[0] > LOWER).all() and (arms.batch.qpos[0] < UPPER).all()
    assert arms.pose()[0][0, 1] > 0.7


def test_the_gripper_lifts_a_cube_by_contact_and_lets_it_go():
    arms = Arms(scene(extra=CUBE))
    height = arms.batch.joint(9).qpos[0, 2:3]
    arms.reset([0.5, 0, 0.02], DOWN)
    hold(arms, [0.5, 0, 0.02], DOWN, 0.4, width=0)
    for z in np.linspace(0.02, 0.2, 15):
        arms.move([0.5, 0, z], DOWN, 0.04)
    hold(arms, [0.5, 0, 0.2], DOWN, 1)
    assert height == pytest.approx(0.2, abs=0.003)
    hold(arms, [0.5, 0, 0.2], DOWN, 1, width=0.08)
    assert height == pytest.approx(0.02, abs=0.002)


def test_resetting_some_arms_leaves_the_others_alone():
    arms = Arms(scene(), 2)
    arms.reset([0.5, 0.1, 0.3], DOWN)
    arms.reset([0.4, -0.2, 0.2], DOWN, ids=np.array([1]))
    assert arms.pose()[0] == pytest.approx(np.array([[0.5, 0.1, 0.3], [0.4, -0.2, 0.2]]), abs=1e-3)
    assert np.abs(arms.batch.qpos[:, :7] - HOME).max() < 1


@pytest.mark.parametrize(("position", "message"), [(2.0, "cannot reach"), (np.nan, "not finite")])
def test_an_impossible_pose_is_refused(position, message):
    with pytest.raises(SpinfitError, match=message):
        Arms(scene()).reset([position, 0, 0.3], DOWN)


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[3] / "docs" / "asid.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["position"] == pytest.approx(np.tile([0.4, 0.1, 0.2], (8, 1)), abs=1e-3)
