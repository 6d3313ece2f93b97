"""The simulation that stands in for reality. It runs as a process of its own.

It differs from the pipeline's model as a laboratory would: there is a whole arm, the sensors are
noisy, commands arrive late, the masses are off, and the time step and friction cone are others.
"""

import os
import pickle
import secrets
import signal
import sys
from collections import deque
from typing import Any, NamedTuple

import mujoco
import numpy as np

from spinfit import so3
from spinfit.envs.arm import DOWN, Arms
from spinfit.envs.scenes import get_task
from spinfit.envs.scenes.build import arm_scene, sensor_noise
from spinfit.envs.scenes.task import RATE, Channels
from spinfit.errors import SpinfitError
from spinfit.sim.channels import observed_channel, state_channels
from spinfit.sim.mujoco_simulator import MujocoSimulator

# Commands arrive 10, 20 or 30 ms late.
LATENCY_TICKS = (1, 2, 3)
# The tool and each object are up to this share heavier or lighter than in the model.
MASS_ERROR = 0.2


class Episode(NamedTuple):
    """What truly happened since the last reset: the unknowns, and one row for each command.

    ``motion`` holds the task's channels without noise, and ``qpos`` the scene's joint positions.
    ``final_pose`` is the position and the xyzw orientation of the task's object.
    """

    truth: dict[str, float]
    motion: Channels
    qpos: np.ndarray
    final_pose: list[float]


class World:
    """One task on the arm. A trial's seed decides everything, whoever runs the trial."""

    def __init__(self, name: str) -> None:
        self._task = get_task(name)
        self._unknowns = self._task.unknowns
        self._scenes: dict[bool, MujocoSimulator] = {}

    def begin(self, seed: tuple[int, ...]) -> None:
        """Draw a trial's hidden parameters."""
        self._seed = seed
        rng = np.random.default_rng([*seed, 0])
        explored = {
            name: float(
                rng.choice(own["choices"]) if "choices" in own else rng.uniform(*own["range"])
            )
            for name, own in self._unknowns.items()
        }
        drifted = {key: value * rng.normal(1, self._task.drift) for key, value in explored.items()}
        self._truths = {False: explored, True: drifted}
        self._latency = int(rng.choice(LATENCY_TICKS))
        self._tool_scale, self._object_scale = 1 + rng.uniform(-MASS_ERROR, MASS_ERROR, 2)

    def truth(self, acting: bool) -> dict[str, float]:
        """Return the unknowns as they are while exploring, or one shot later."""
        return self._truths[acting]

    def reset(self, acting: bool) -> None:
        """Lay out the table for exploring, or for the task itself."""
        self._acting, task = acting, self._task
        self._rng = np.random.default_rng([*self._seed, 1 + acting])
        scene = self._scene(acting)
        skill = task.skill if acting else None
        home = skill.home if skill else task.home
        self._arms = arms = Arms(scene.model)
        self._set_parameters(scene)
        arms.reset(home, DOWN)

        offsets = np.zeros(scene.state.freedoms)
        for name, move in task.draw_start(self._rng, acting).items():
            offsets[scene.state.tangents[name]] = move
        columns = 1 + state_channels(scene.model)[1]
        arms.batch.state[0, columns] = scene.state.displace(arms.batch.state[0, columns], offsets)
        self._sensors, self._qpos = arms.batch.bind("sensordata")[0], arms.batch.qpos[0]
        body = arms.batch.body(task.body)
        self._pose = body.xpos[0], body.xquat[0]
        arms.batch.forward()

        self._columns = {name: observed_channel(scene.model, name)[1] for name in task.channels}
        self._home = np.array([*home, 0, 0.08])
        self._pending = deque([self._home] * self._latency)
        self._readings, self._poses = [self._sensors.copy()], [self._qpos.copy()]

    def step(self, controls: list[float]) -> None:
        """Take a command, and simulate until the next one is due."""
        size = 5 if self._acting else 2
        if len(controls) != size:
            raise SpinfitError(f"the robot takes {size} controls now, not {len(controls)}.")
        self._pending.append(
            np.array(controls) if self._acting else self._home + np.array([*controls, 0, 0, 0])
        )
        *position, yaw, width = self._pending.popleft()
        facing = so3.compose(so3.exp(np.array([0, 0, yaw])), DOWN) if yaw else DOWN
        self._arms.move(position, facing, 1 / RATE, width)
        self._readings.append(self._sensors.copy())
        self._poses.append(self._qpos.copy())

    def observe(self) -> dict[str, list[float]]:
        """Read the sensors."""
        seen = {}
        for name in self._task.logged:
            value, noise = self._sensors[self._columns[name]], sensor_noise(name)
            if name.endswith(".quat"):
                seen[name] = so3.compose(so3.exp(self._rng.normal(0, noise, 3)), value).tolist()
            else:
                seen[name] = self._rng.normal(value, noise).tolist()
        return seen

    def episode(self) -> Episode:
        """Return what truly happened since the last reset."""
        readings = np.array(self._readings)
        motion = {name: readings[:, columns] for name, columns in self._columns.items()}
        position, facing = self._pose
        pose = [*position.tolist(), *so3.from_wxyz(facing).tolist()]
        return Episode(self._truths[self._acting], motion, np.array(self._poses, np.float32), pose)

    def _scene(self, acting: bool) -> MujocoSimulator:
        if acting not in self._scenes:
            model = mujoco.MjSpec.from_string(arm_scene(self._task, acting))
            fields = {name: [own["set"]] for name, own in self._unknowns.items()}
            self._scenes[acting] = MujocoSimulator(model, fields, self._task.channels, threads=1)
        return self._scenes[acting]

    def _set_parameters(self, scene: MujocoSimulator) -> None:
        batch, tool = self._arms.batch, scene.model.body("tool").id
        for value, (field,) in zip(self._truths[self._acting].values(), scene.fields, strict=True):
            batch.expand(field.array)[0].flat[list(field.entries)] = value
        objects = scene.model.body_rootid != scene.model.body_rootid[tool]
        scale = np.where(objects, self._object_scale, 1.0)
        scale[tool] = self._tool_scale
        batch.expand("body_mass")[0] *= scale
        batch.expand("body_inertia")[0] *= scale[:, None]
        # The controller holds up the weight that it was told of.
        batch.expand("body_gravcomp")[0, tool] /= self._tool_scale
        batch.set_const()


def serve(name: str) -> None:
    """Answer calls on standard input. Only the first caller gets the key to the hidden ones."""
    # Ctrl-C is the parent's to answer. This process ends when its input closes.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    world, key = World(name), secrets.token_hex()
    reply: Any = key
    while True:
        try:
            pickle.dump(reply, replies)
            replies.flush()
            call, arguments, given = pickle.load(sys.stdin.buffer)
        except (EOFError, BrokenPipeError):
            return
        try:
            if call not in ("reset", "step", "observe") and given != key:
                raise SpinfitError(f"a robot cannot be asked for {call!r}.")
            reply = getattr(world, call)(*arguments)
        except SpinfitError as error:
            reply = error
