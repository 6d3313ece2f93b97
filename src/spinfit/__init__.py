"""Orientation actions for robot learning, and simulators that match the robot."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from spinfit import so3 as so3
    from spinfit import wrappers as wrappers
    from spinfit.actions import RotationAction as RotationAction
    from spinfit.errors import SpinfitError as SpinfitError
    from spinfit.experiments.asid import run_asid as run_asid
    from spinfit.experiments.design import design as design
    from spinfit.experiments.evaluation import evaluate as evaluate
    from spinfit.experiments.explore import explore as explore
    from spinfit.experiments.identify import identify as identify
    from spinfit.experiments.posterior import load_posterior as load_posterior
    from spinfit.experiments.replay import replay as replay
    from spinfit.experiments.stages import act as act
    from spinfit.experiments.stages import collect as collect
    from spinfit.experiments.training import compare as compare
    from spinfit.experiments.training import train as train
    from spinfit.policy import load_policy as load_policy
    from spinfit.sysid.spec import Spec as Spec
    from spinfit.sysid.spec import load_spec as load_spec

# Imported on first use, so that the wrappers work where JAX and MuJoCo are not installed.
_SUBPACKAGES = ("so3", "wrappers")
_HOMES = {
    "RotationAction": "spinfit.actions",
    "Spec": "spinfit.sysid.spec",
    "SpinfitError": "spinfit.errors",
    "act": "spinfit.experiments.stages",
    "collect": "spinfit.experiments.stages",
    "compare": "spinfit.experiments.training",
    "design": "spinfit.experiments.design",
    "evaluate": "spinfit.experiments.evaluation",
    "explore": "spinfit.experiments.explore",
    "identify": "spinfit.experiments.identify",
    "load_policy": "spinfit.policy",
    "load_posterior": "spinfit.experiments.posterior",
    "load_spec": "spinfit.sysid.spec",
    "replay": "spinfit.experiments.replay",
    "run_asid": "spinfit.experiments.asid",
    "train": "spinfit.experiments.training",
}

gymnasium.register(
    "spinfit/Rotation-v0", "spinfit.envs.rotation_gym:RotationEnv", max_episode_steps=50
)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"spinfit.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'spinfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_SUBPACKAGES, *_HOMES])
