"""From what the user gave as ENV to a task: a built-in, a factory, or a Gymnasium id."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium

from spinfit.actions import RotationAction, RotationSlot
from spinfit.envs.gym_batch import make_batch
from spinfit.envs.task import BuiltIn, Task
from spinfit.errors import SpinfitError, blame_user_code, check_name, unknown_name

BUILT_INS = {"rotation": "spinfit.envs.rotation"}

Factory = Callable[..., Any]
Env = str | Factory


def built_in(env: Env) -> BuiltIn | None:
    """Return the built-in env of this name, if there is one."""
    if isinstance(env, str) and env in BUILT_INS:
        entry: BuiltIn = importlib.import_module(BUILT_INS[env]).BUILT_IN
        return entry
    return None


def reference(env: Env) -> str:
    """Return a name for ``env`` that means the same from any working directory."""
    if not isinstance(env, str):
        name = getattr(env, "__qualname__", f"<{type(env).__name__}>")
        # Importing a script again would run it again, training and all.
        if "<" in name or env.__module__ == "__main__":
            return f"<function {name.rpartition('.')[2]}>"
        return f"{env.__module__}:{name}"
    place, _, name = env.rpartition(":")
    return f"{Path(place).expanduser().resolve()}:{name}" if place.endswith(".py") else env


def load_task(env: Env, action: RotationAction, reward: str | None) -> Task:
    """Make the task, and check that a user's env can be built and reset."""
    if entry := built_in(env):
        check_name("reward", reward, entry.rewards)
        return entry.task(action, str(reward))
    factory = _find_factory(env) if isinstance(env, str) else env
    if reward is not None:
        if "reward" not in inspect.signature(factory).parameters:
            raise SpinfitError(
                "this env brings its own reward. Leave out --reward, or give its factory a "
                "`reward` parameter."
            )
        factory = partial(factory, reward=reward)
    host_env = partial(make_batch, partial(factory, action))
    with blame_user_code("the env"):
        sample = host_env(1)
        sample.reset(0)
        sample.close()
    used = _action_in_use(action, sample.spec.slots)
    return Task(sample.spec, used, host_env=host_env, fixed_count=sample.fixed_count)


def _action_in_use(asked: RotationAction, slots: tuple[RotationSlot, ...]) -> RotationAction:
    """A factory may choose the options that the user left at their defaults, and no others."""
    used = next((slot.action for slot in slots if slot.action.name == asked.name), None)
    used = used or (slots[0].action if slots else asked)
    default = asdict(RotationAction()) | {"name": None}
    for field, value in asdict(asked).items():
        if value not in (default[field], getattr(used, field)):
            raise SpinfitError(
                f"the env was asked for {field} {value} but uses {getattr(used, field)}. Its "
                "factory must pass on the RotationAction that it is given."
            )
    return used


def _find_factory(env: str) -> Factory:
    place, _, name = env.rpartition(":")
    if not place:
        if env.startswith("spinfit/"):
            raise SpinfitError(f"give a built-in by its own name: {', '.join(BUILT_INS)}.")
        if env in gymnasium.registry:
            return lambda action: gymnasium.make(env)
        if env.startswith("<function"):
            raise SpinfitError(f"the run's env was {env}, which cannot be imported. Give the env.")
        if env.endswith(".py"):
            raise SpinfitError(f"name the factory too, as in {env}:make.")
        error = unknown_name("env", env, BUILT_INS)
        raise SpinfitError(f"{error} Or give FILE.py:FACTORY, MODULE:FACTORY or a Gymnasium id.")
    with blame_user_code(f"importing {place}"):
        module = _import_file(Path(place)) if place.endswith(".py") else _import_module(place)
    if not callable(factory := getattr(module, name, None)):
        own = [
            key
            for key, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__
        ]
        raise unknown_name(f"factory in {place}", name, own)
    return factory


def _import_module(name: str) -> Any:
    # An installed command, unlike `python -m`, does not look in the working directory.
    sys.path.append(str(Path.cwd()))
    if importlib.util.find_spec(package := name.partition(".")[0]) is None:
        raise SpinfitError(f"there is no module {package!r}, installed or in {Path.cwd()}.")
    return importlib.import_module(name)


def _import_file(path: Path) -> Any:
    if not path.is_file():
        raise SpinfitError(f"there is no file {path}.")
    return _run_file(path, path.stat().st_mtime_ns)


@cache
def _run_file(path: Path, version: int) -> Any:
    """Run a file once, and again after it has been edited, as happens beside a notebook."""
    # A file in a package is imported through it, so that its relative imports work.
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    sys.path.insert(0, str(root))
    # Under its own name, processes that the env starts can import it too. That may be taken.
    if name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(path):
        name = f"spinfit_env_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
