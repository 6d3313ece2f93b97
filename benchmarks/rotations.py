"""Time spinfit's rotation maths beside SciPy and RoMa, on the same inputs.

    python benchmarks/rotations.py [BATCH ...]

RoMa needs PyTorch: ``pip install --no-deps roma`` keeps the build that is installed.
"""

import sys
import timeit
from collections.abc import Callable
from typing import Any

import gymnasium
import jax
import numpy as np
import roma
import torch
from rich.console import Console
from rich.table import Table
from scipy.spatial.transform import Rotation

from spinfit import RotationAction, so3
from spinfit.wrappers import NativeRotation, OrientationField, RotationActionWrapper

ACTION = RotationAction("delta-tangent")
NATIVE_SCALE = 0.5
ROUNDS = 25

Row = tuple[str, str, Callable[[], Any], Callable[[], Any]]


def scipy_turn(output: np.ndarray) -> Rotation:
    length = np.linalg.norm(output, axis=-1, keepdims=True)
    return Rotation.from_rotvec(output * (ACTION.max_angle / np.maximum(length, 1)))


def roma_decode(output: torch.Tensor, current: torch.Tensor) -> torch.Tensor:
    turn = output * (ACTION.max_angle / output.norm(dim=-1, keepdim=True).clamp(min=1))
    return roma.quat_product(current, roma.rotvec_to_unitquat(turn))


def jitted(function: Callable[..., Any], *inputs: np.ndarray, x64: bool = False) -> Callable:
    """Float32 in and out. With ``x64`` JAX may work in float64, as RoMa's projection does."""
    compiled, arrays = jax.jit(function), [jax.numpy.asarray(x, np.float32) for x in inputs]

    def call() -> jax.Array:
        with jax.enable_x64(x64):
            return compiled(*arrays).block_until_ready()

    return call


def eager(function: Callable[..., torch.Tensor], *inputs: np.ndarray) -> Callable[[], Any]:
    tensors = [torch.tensor(x, dtype=torch.float32) for x in inputs]
    return lambda: function(*tensors)


def batch_rows(count: int) -> list[Row]:
    rng = np.random.default_rng(count)
    pair = output, current = rng.uniform(-1, 1, (count, 3)), so3.uniform(rng, count)
    m = rng.uniform(-1, 1, (count, 3, 3))
    decode, project = f"decode {count:,}", f"project {count:,}"
    roma_decodes, roma_projects = eager(roma_decode, *pair), eager(roma.special_procrustes, m)
    return [
        (
            f"{decode}, NumPy",
            "SciPy",
            lambda: ACTION.decode(output, current),
            lambda: (Rotation.from_quat(current) * scipy_turn(output)).as_quat(),
        ),
        (f"{decode}, jitted", "RoMa", jitted(ACTION.decode, *pair), roma_decodes),
        (f"{decode}, PyTorch", "RoMa", eager(ACTION.decode, *pair), roma_decodes),
        (f"{project}, jitted", "RoMa", jitted(so3.project_matrix, m), roma_projects),
        (f"{project}, jitted, x64", "RoMa", jitted(so3.project_matrix, m, x64=True), roma_projects),
        (f"{project}, PyTorch", "RoMa", eager(so3.project_matrix, m), roma_projects),
    ]


class IdleArm(gymnasium.Env):
    """Does no work, and observes its last action, so that only the wrapper is timed."""

    action_space = observation_space = gymnasium.spaces.Box(-1, 1, (7,))
    pose = np.array([0, 0, 0, 0.5, -0.5, 0.5, 0.5], np.float32)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        return self.pose, {}

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict]:
        return self.pose, 0.0, False, False, {"action": action}


class ScipyWrapper(gymnasium.Wrapper):
    """The shortest SciPy version of the step: a body-frame turn, sent in the world frame."""

    pose = IdleArm.pose

    def step(self, action: np.ndarray) -> tuple[Any, Any, bool, bool, dict]:
        turn = action[3:6] * (ACTION.max_angle / max(np.linalg.norm(action[3:6]), 1))
        native = action.copy()
        native[3:6] = Rotation.from_quat(self.pose[3:]).apply(turn) / NATIVE_SCALE
        result = self.env.step(native)
        self.pose = result[0]
        return result


class ScipyGlobalWrapper(ScipyWrapper):
    """The same for a global quaternion, which needs a difference and a limit."""

    def step(self, action: np.ndarray) -> tuple[Any, Any, bool, bool, dict]:
        turn = (
            Rotation.from_quat(action[3:7]) * Rotation.from_quat(self.pose[3:]).inv()
        ).as_rotvec()
        turn *= min(1, ACTION.max_angle / np.linalg.norm(turn)) / NATIVE_SCALE
        result = self.env.step(np.concatenate([action[:3], turn, action[7:]], dtype=np.float32))
        self.pose = result[0]
        return result


def wrapper_row(name: str, peer: gymnasium.Env) -> Row:
    orientation = OrientationField("quat-xyzw", 3)
    native = NativeRotation(
        3, "tangent", mode="delta", frame="world", scale=NATIVE_SCALE, orientation=orientation
    )
    env = RotationActionWrapper(IdleArm(), name, native)
    env.reset()
    action = np.linspace(-0.9, 0.8, env.action_space.shape[0], dtype=np.float32)
    return (
        f"wrapper step, {name}",
        "SciPy",
        lambda: env.step(action)[4]["action"],
        lambda: peer.step(action)[4]["action"],
    )


def microseconds(*calls: Callable[[], Any]) -> list[float]:
    """The best of interleaved rounds of about 4 ms, so that both sides meet the same load."""
    counts = [max(1, int(0.004 / timeit.timeit(call, number=1))) for call in calls]
    rounds = [
        [timeit.timeit(call, number=n) / n for call, n in zip(calls, counts, strict=True)]
        for _ in range(ROUNDS)
    ]
    return list(1e6 * np.min(rounds, axis=0))


def speed_table(batches: list[int]) -> Table:
    rows = [row for count in batches for row in batch_rows(count)]
    rows.append(wrapper_row("delta-tangent", ScipyWrapper(IdleArm())))
    rows.append(wrapper_row("global-quat", ScipyGlobalWrapper(IdleArm())))
    table = Table("work", "spinfit, us", "peer", "peer, us", "speed-up")
    for work, peer, ours, theirs in rows:
        # Both sides must give the same answer; a few random matrices are ill-conditioned.
        assert np.quantile(abs(np.asarray(ours()) - np.asarray(theirs())), 0.99) < 1e-4, work
        our_time, their_time = microseconds(ours, theirs)
        table.add_row(
            work, f"{our_time:.1f}", peer, f"{their_time:.1f}", f"{their_time / our_time:.1f}"
        )
    return table


def accuracy_table(count: int = 4096) -> Table:
    """The largest error of an entry in float32, against a float64 SVD of the same matrices."""
    rng = np.random.default_rng(0)
    singular_values = {
        "rotations": (1, 1, 1),
        "near rotations": (1.001, 1, 0.999),
        "well-conditioned": (1, 0.6, 0.3),
        "rank 2": (1, 0.5, 0),
        "nearly rank 1": (1, 1e-3, 1e-4),
        "mirrored": (1, 0.8, -0.5),
        "nearly a reflection": (1.001, 1, -0.999),
    }
    table = Table("matrices", "singular values", "jitted", "jitted, x64", "PyTorch", "RoMa")
    for kind, values in singular_values.items():
        left, right = so3.to_matrix(so3.uniform(rng, (2, count)))
        m = (left * values @ right).astype(np.float32)
        u, _, vt = np.linalg.svd(m.astype(float))
        u[..., 2] *= np.linalg.det(u @ vt)[:, None]
        calls = [jitted(so3.project_matrix, m, x64=x64) for x64 in (False, True)]
        calls += [eager(so3.project_matrix, m), eager(roma.special_procrustes, m)]
        errors = [f"{abs(np.asarray(call()) - u @ vt).max():.0e}" for call in calls]
        table.add_row(kind, str(values), *errors)
    return table


if __name__ == "__main__":
    console = Console(width=100)
    console.print(speed_table([int(count) for count in sys.argv[1:]] or [4096]))
    console.print(accuracy_table())
