"""Forward and inverse kinematics of the FR3, for a batch of arms.

Joint angles are ``(n, 7)`` radians, positions ``(n, 3)`` metres and orientations ``(n, 4)`` xyzw,
in the frame of the arm's base. ``reach`` is the tool's length from the flange.
"""

import numpy as np

from spinfit import so3
from spinfit.envs.arm.fr3 import DH_A, DH_ALPHA, DH_D, FLANGE, HOME, LOWER, MOUNT_ANGLE, UPPER

# Keeps commands off the joint stops.
_LOWER, _UPPER = LOWER + 0.02, UPPER - 0.02
# Metres that count as much as one radian of orientation error.
_LEVER = 0.3
_TOLERANCE = 1e-4
_LONGEST_STEP = 0.5
_RESTARTS = 40


def _link_terms() -> np.ndarray:
    """Return ``(7, 3, 16)`` terms: a link's transform is their sum weighted by cos, sin and 1."""
    fixed = np.zeros((7, 4, 4))
    fixed[:, 0, 0] = fixed[:, 3, 3] = 1
    fixed[:, 1, 1] = fixed[:, 2, 2] = np.cos(DH_ALPHA)
    fixed[:, 2, 1], fixed[:, 1, 2] = np.sin(DH_ALPHA), -np.sin(DH_ALPHA)
    fixed[:, :3, 3] = fixed[:, :3, 2] * DH_D[:, None]
    fixed[:, 0, 3] = DH_A
    turn = np.zeros((3, 4, 4))
    turn[0, 0, 0] = turn[0, 1, 1] = turn[1, 1, 0] = turn[2, 2, 2] = turn[2, 3, 3] = 1
    turn[1, 0, 1] = -1
    return (fixed[:, None] @ turn).reshape(7, 3, 16)


_TERMS = _link_terms()
_OFFSET = np.array([0, 0, 0, 0, 0, 0, MOUNT_ANGLE])


def forward(joints: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the tool's position, its orientation, and the ``(n, 6, 7)`` Jacobian, linear first."""
    angles = (joints + _OFFSET).T
    frames = np.stack([np.cos(angles), np.sin(angles), np.ones_like(angles)], -1) @ _TERMS
    frames = frames.reshape(7, -1, 4, 4)
    for index in range(1, 7):
        frames[index] = frames[index - 1] @ frames[index]
    axes, origins = frames[..., :3, 2], frames[..., :3, 3]
    position = origins[6] + (FLANGE + reach) * axes[6]
    arms = position - origins
    linear = (
        axes[..., [1, 2, 0]] * arms[..., [2, 0, 1]] - axes[..., [2, 0, 1]] * arms[..., [1, 2, 0]]
    )
    jacobian = np.concatenate([linear, axes], -1).transpose(1, 2, 0)
    return position, so3.from_matrix(frames[6, :, :3, :3]), jacobian


def approach(
    joints: np.ndarray, position: np.ndarray, quaternion: np.ndarray, reach: float, steps: int
) -> np.ndarray:
    """Return the joints after up to ``steps`` damped Gauss-Newton steps toward a pose.

    A pose out of reach gives a near one that is within the joint limits. The spare freedom moves
    toward the home posture, but only while the tool moves, so a held pose holds every joint.
    """
    for _ in range(steps):
        error, jacobian = _error(joints, position, quaternion, reach)
        size = np.sqrt((error * error).sum(-1, keepdims=True))
        posture = np.minimum(size, 0.05) * (HOME - joints)
        step = _damped_step(jacobian, error, size, posture)
        pinned = ((joints <= _LOWER) & (step < 0)) | ((joints >= _UPPER) & (step > 0))
        if pinned.any():
            step = _damped_step(jacobian * ~pinned[:, None], error, size, posture * ~pinned)
        longest = np.abs(step).max(-1, keepdims=True)
        joints = np.clip(joints + step / np.maximum(longest / _LONGEST_STEP, 1), _LOWER, _UPPER)
        # What a step leaves is of the order of its square.
        if longest.max() ** 2 < _TOLERANCE:
            break
    return joints


def solve(
    position: np.ndarray, quaternion: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return joints for each pose, near home where possible, and which poses were reached."""
    joints = np.tile(HOME, (len(position), 1))
    missed = np.arange(len(position))
    restarts = np.random.default_rng(0).uniform(_LOWER, _UPPER, (_RESTARTS, 7))
    for start in (HOME, *restarts):
        pose = position[missed], quaternion[missed], reach
        found = approach(np.tile(start, (len(missed), 1)), *pose, steps=40)
        reached = np.abs(_error(found, *pose)[0]).max(-1) < 3 * _TOLERANCE
        keep = reached | (start is HOME)
        joints[missed[keep]] = found[keep]
        missed = missed[~reached]
        if not len(missed):
            break
    return joints, ~np.isin(np.arange(len(position)), missed)


def _error(
    joints: np.ndarray, position: np.ndarray, quaternion: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    at, facing, jacobian = forward(joints, reach)
    turn = so3.log(so3.compose(quaternion, so3.inverse(facing)))
    jacobian[:, 3:] *= _LEVER
    return np.concatenate([position - at, _LEVER * turn], -1), jacobian


def _damped_step(
    jacobian: np.ndarray, error: np.ndarray, size: np.ndarray, posture: np.ndarray
) -> np.ndarray:
    # Damping that grows with the error is exact near the target and calm near a singularity.
    damping = (1e-5 + 0.1 * size * size)[..., None] * np.eye(6)
    transposed = jacobian.transpose(0, 2, 1)
    wanted = error[..., None] - jacobian @ posture[..., None]
    return posture + (transposed @ np.linalg.solve(jacobian @ transposed + damping, wanted))[..., 0]
