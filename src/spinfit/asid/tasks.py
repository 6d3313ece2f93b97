"""A built-in task as the pipeline knows it: a spec and a model, and nothing of the stand-in."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spinfit.asid.exploration import Arena
from spinfit.envs.scenes import get_task
from spinfit.envs.scenes.build import model_scene, sensor_noise, spec_text
from spinfit.sysid import Posterior, Spec, load_spec
from spinfit.sysid.spec import StartSpec

SPEC_FILE, _MODEL_FILE = "spec.toml", "scene.xml"


def task_files(name: str) -> dict[str, str]:
    """Return the name and text of the task's spec and of its model, which go in one folder."""
    task = get_task(name)
    return {SPEC_FILE: spec_text(task, _MODEL_FILE), _MODEL_FILE: model_scene(task)}


@contextmanager
def task_spec(name: str) -> Iterator[Spec]:
    """Give the task's spec. Its model file lasts as long as the ``with`` block."""
    with tempfile.TemporaryDirectory() as folder:
        for file, text in task_files(name).items():
            Path(folder, file).write_text(text, encoding="utf-8")
        yield load_spec(Path(folder, SPEC_FILE))


def task_arena(
    name: str,
    objective: str = "a-optimal",
    prior: Posterior | None = None,
    caution: float | None = None,
    threads: int | None = None,
    nuisances: bool = False,
) -> Arena:
    """Return where the task's policies train. Only its unknowns vary, unless ``nuisances``.

    Any motion of the tool reveals the delay, and the rows before the first touch reveal where the
    objects lie. Exploration need aim at neither, which saves two simulations in three.
    """
    task = get_task(name)
    caution = task.caution if caution is None else caution
    with task_spec(name) as spec:
        unknowns = (
            spec.parameters if nuisances else {key: spec.parameters[key] for key in task.unknowns}
        )
        known = StartSpec(spread=dict.fromkeys(spec.start.spread, 0.0))
        noise = {channel: sensor_noise(channel) for channel in task.logged}
        aimed = spec.model_copy(update={"parameters": unknowns, "start": known, "noise": noise})
        return Arena(aimed, objective, prior, caution, task.draw_start, task.budget, threads)
