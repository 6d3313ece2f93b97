"""An arm whose conventions are written with SciPy, independently of the code under test."""

import runpy
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from scipy.spatial.transform import Rotation

from spinfit.wrappers import NativeRotation, OrientationField


def write(rotation, encoding):
    if encoding.startswith("quat"):
        return rotation.as_quat(scalar_first=encoding == "quat-wxyz")
    if encoding.startswith("euler"):
        return rotation.as_euler(encoding[6:], suppress_warnings=True)
    if encoding == "tangent":
        return rotation.as_rotvec()
    return (
        rotation.as_matrix().ravel() if encoding == "matrix" else rotation.as_matrix().T.ravel()[:6]
    )


def read(numbers, encoding):
    if encoding.startswith("quat"):
        return Rotation.from_quat(numbers, scalar_first=encoding == "quat-wxyz")
    if encoding.startswith("euler"):
        return Rotation.from_euler(encoding[6:], numbers)
    if encoding == "tangent":
        return Rotation.from_rotvec(numbers)
    if encoding == "6d":
        return Rotation.from_matrix(
            np.c_[numbers[:3], numbers[3:], np.cross(numbers[:3], numbers[3:])]
        )
    return Rotation.from_matrix(numbers.reshape(3, 3))


class Arm(gymnasium.Env):
    """Acts on [position (2), rotation, gripper] and observes [clock, orientation, gripper]."""

    def __init__(
        self,
        encoding="tangent",
        frame="world",
        scale=1.0,
        observed="quat-xyzw",
        offset=(0, 0, 0),
        low=-np.inf,
        high=np.inf,
        start=None,
        gain=1.0,
        rate=np.inf,
        inertia=0.0,
        delay=0,
        noise=0.0,
        episode_steps=50,
    ):
        vars(self).update({name: value for name, value in locals().items() if name != "self"})
        size = len(write(Rotation.identity(), encoding))
        self.action_space = spaces.Box(
            np.r_[-2, -3, np.broadcast_to(low, size), 0].astype(np.float32),
            np.r_[2, 3, np.broadcast_to(high, size), 255].astype(np.float32),
        )
        width = len(write(Rotation.identity(), observed)) + 2
        self.observation_space = spaces.Box(-1e3, 1e3, (width,), np.float64)

    def native(self, **changes):
        """The true convention, or one with mistakes."""
        observed = changes.pop("observed", self.observed)
        truth = {
            "encoding": self.encoding,
            "mode": "delta" if self.frame else "global",
            "frame": self.frame,
            "scale": self.scale,
            "offset": self.offset,
            "orientation": OrientationField(observed, 1),
        }
        return NativeRotation(2, **truth | changes)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        random = Rotation.random(rng=self.np_random)
        self.rotation = random if self.start is None else Rotation.from_rotvec(self.start)
        self.clock, self.velocity, self.received = 0, np.zeros(3), np.zeros(1)
        self.pending = deque([self.rotation] * self.delay)
        return self.observe()

    def step(self, action):
        assert self.action_space.contains(action), action
        self.received, self.clock = action, self.clock + 1
        self.pending.append(self.target(action[2:-1].astype(float) * self.scale))
        error = self.gain * (self.pending.popleft() * self.rotation.inv()).as_rotvec()
        error *= min(1, self.rate / (np.linalg.norm(error) + 1e-12))
        self.velocity = self.inertia * self.velocity + (1 - self.inertia) * error
        self.rotation = Rotation.from_rotvec(self.velocity) * self.rotation
        observation, info = self.observe()
        return observation, 0.0, False, self.clock >= self.episode_steps, info

    def target(self, numbers):
        offset = Rotation.from_rotvec(self.offset)
        tool = self.rotation * offset
        if self.frame == "angles":
            numbers = numbers + write(tool, self.encoding)
        target = read(numbers, self.encoding)
        if self.frame in ("body", "world"):
            target = tool * target if self.frame == "body" else target * tool
        return target * offset.inv()

    def observe(self):
        seen = self.rotation
        if self.noise:
            seen = seen * Rotation.from_rotvec(self.np_random.normal(0, self.noise, 3))
        numbers = write(seen, self.observed)
        return np.r_[self.clock, numbers, self.received[-1]], {"pose": numbers}


class TwoArms(gymnasium.Env):
    """Two arms side by side, with a dict observation."""

    def __init__(self, left, right):
        self.arms = {"left": left, "right": right}
        self.split = left.action_space.shape[0]
        both = spaces.Tuple([left.action_space, right.action_space])
        self.action_space = spaces.flatten_space(both)
        self.observation_space = spaces.Dict({k: a.observation_space for k, a in self.arms.items()})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        seeds = self.np_random.integers(1000, size=2).tolist()
        return {key: arm.reset(seed=seeds.pop())[0] for key, arm in self.arms.items()}, {}

    def step(self, action):
        left = self.arms["left"].step(action[: self.split])
        right = self.arms["right"].step(action[self.split :])
        return {"left": left[0], "right": right[0]}, 0.0, False, left[3], {}


@pytest.fixture
def arm():
    return Arm


@pytest.fixture
def two_arms():
    return TwoArms


@pytest.fixture(scope="session")
def example():
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "examples" / "my_env.py"))
