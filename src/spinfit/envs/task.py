"""An env made for one action, in the form that a driver runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from spinfit.actions import RotationAction
from spinfit.learn.protocols import EnvSpec, HostEnv, JaxEnv


@dataclass(frozen=True)
class Task:
    """Has either ``jax_env`` or ``host_env``.

    Attributes:
        spec: What a learner sees.
        action: The rotation action that the env uses.
        jax_env: The env as pure functions.
        host_env: Makes a batch of this many envs.
        fixed_count: The size of the batch, where the env decides it.
        optimum: The best possible mean return, where it is known.
    """

    spec: EnvSpec
    action: RotationAction
    jax_env: JaxEnv | None = None
    host_env: Callable[[int], HostEnv] | None = None
    fixed_count: int | None = None
    optimum: float | None = None


@dataclass(frozen=True)
class BuiltIn:
    """What a built-in env's module exposes as ``BUILT_IN``.

    Attributes:
        task: Makes the task for an action and a reward.
        rewards: The rewards that it has, the default first.
        tuned: The ``default`` preset's settings for an algorithm and a reward.
    """

    task: Callable[[RotationAction, str], Task]
    rewards: tuple[str, ...]
    tuned: Callable[[str, str], Mapping[str, Any]]
