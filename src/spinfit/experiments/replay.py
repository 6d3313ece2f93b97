"""The ``replay`` job: run a recorded trial again on the stand-in, and film it."""

from pathlib import Path

import numpy as np

from spinfit.asid.act import Planner
from spinfit.asid.stand_in import StandIn
from spinfit.envs.scenes import get_task
from spinfit.envs.scenes.build import arm_scene
from spinfit.envs.scenes.task import RATE
from spinfit.errors import SpinfitError, check_name
from spinfit.experiments.calibration import PathLike
from spinfit.runs import RunFolder
from spinfit.sim.video import FORMATS, FRAME_RATE, encode, film


def replay(
    run: RunFolder | PathLike,
    *,
    method: str | None = None,
    trial: int = 0,
    out: PathLike | None = None,
    width: int = 640,
    overwrite: bool = False,
) -> Path:
    """Write a video of one trial's exploration and its try at the task, and return its path.

    Args:
        run: A run of ``asid``.
        method: Whose trial. The default is the run's first method.
        trial: Which trial, counted from 0.
        out: A ``.gif`` or ``.webp`` file. The default is a GIF in the run folder.
        width: In pixels, up to 1280.
        overwrite: Replace the file ``out`` if it is there.
    """
    folder = run if isinstance(run, RunFolder) else RunFolder.open(run)
    if folder.job != "asid":
        raise SpinfitError(f"{folder.path} is a run of `{folder.job}`. Give one of `asid`.")
    methods = folder.read_json("result.json")["methods"]
    method = next(iter(methods)) if method is None else method
    check_name("method in this run", method, methods)
    records = methods[method]["records"]
    if not 0 <= trial < len(records):
        raise SpinfitError(f"this run's trials are 0 to {len(records) - 1}, not {trial}.")
    if not 64 <= width <= 1280:
        raise SpinfitError(f"width must be from 64 to 1280 pixels, not {width}.")
    target = Path(f"replay-{method}-{trial}.gif" if out is None else out)
    check_name("video format", target.suffix.lower(), FORMATS)
    if out is not None and target.exists() and not overwrite:
        raise SpinfitError(f"{target} is already there. Choose another --out, or pass --overwrite.")

    name = folder.config["task"]
    controls = folder.read_arrays("trials.safetensors").get(f"{method}/controls")
    takes = {}
    with StandIn(name) as stand_in:
        stand_in.begin(folder.config["seed"], trial)
        if controls is not None:
            robot = stand_in.robot()
            robot.reset()
            for command in controls[trial, :-1]:
                robot.step(command)
            takes[False] = stand_in.episode().qpos
        if action := records[trial].get("action"):
            Planner(name, threads=1).perform(stand_in.robot(True), np.array([*action.values()]))
            takes[True] = stand_in.episode().qpos
    frames = [
        frame
        for acting, qpos in takes.items()
        for frame in film(arm_scene(get_task(name), acting), qpos[:: RATE // FRAME_RATE], width)
    ]
    video = encode(frames, target.suffix.lower())
    if out is None:
        return folder.write_bytes(target.name, video)
    target.write_bytes(video)
    return target
