"""The stages that touch the robot, each alone and from files: ``collect`` and ``act``."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import polars as pl

from spinfit.asid import explorer
from spinfit.asid.act import Planner
from spinfit.asid.stand_in import StandIn
from spinfit.asid.system import RealSystem
from spinfit.errors import SpinfitError, blame_user_code
from spinfit.experiments.calibration import EarlierResult, PathLike, check_seed
from spinfit.experiments.explore import open_explore_run
from spinfit.experiments.posterior import load_posterior
from spinfit.report import write_report
from spinfit.runs import RunFolder
from spinfit.sim.python import load_simulator
from spinfit.sysid import Log, Posterior
from spinfit.sysid.spec import LogSpec

STAND_IN = "stand-in"
LOG_FILE = "log.csv"

Robot = RealSystem | Callable[[], RealSystem] | str


def collect(
    policy: RunFolder | PathLike,
    robot: Robot,
    *,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> RunFolder:
    """Run an exploration policy once on a robot, and write the ``log.csv`` for ``identify``.

    Args:
        policy: A run of ``explore``.
        robot: A :class:`spinfit.asid.RealSystem`, something that makes one, or its address as
            ``file.py:name``. ``"stand-in"`` is a built-in task's simulated robot.
        seed: Decides the stand-in's hidden parameters.
        out: The run folder. The default is a new one under ``runs/``.
        overwrite: Replace a run that is already in ``out``.
    """
    RunFolder.check_free(out, overwrite=overwrite)
    check_seed(seed)
    source = open_explore_run(policy)
    learned = explorer.LearnedExplorer.read(source)
    layout, about = LogSpec(**source.config["spec"]["log"]), source.read_json("result.json")
    if unlogged := [name for name in learned.limits.controls if name not in layout.controls]:
        raise SpinfitError(
            f"the spec's [log.controls] has no column for {', '.join(unlogged)}, so a fit could "
            "not replay this episode."
        )
    with _connect(robot, source.config["task"], seed, acting=False) as (system, _):
        log = explorer.collect(learned, system)
    config = {"policy": source.path, "robot": _name(robot), "seed": seed}
    run = RunFolder.create(out, "collect", config, overwrite=overwrite)
    run.write_text(LOG_FILE, _log_csv(log, layout))
    run.write_arrays(
        "curves.safetensors",
        {
            "time": log.time,
            **{f"control/{name}": values[None] for name, values in log.controls.items()},
            **{f"observed/{name}": values[None] for name, values in log.observed.items()},
        },
    )
    fit = ["spinfit", "identify", about["spec_file"] or "SPEC", str(run.path / LOG_FILE)]
    if source.config["task"]:
        fit += ["--window", f"{log.time[-1] + 1:g}"]
    shown = {key: about[key] for key in ("controls", "units")}
    run.write_json("result.json", shown | {"rows": len(log.time), "next": fit})
    write_report(run.path)
    return run


def act(
    task: str,
    posterior: EarlierResult,
    *,
    goal: str | None = None,
    planner: str = "cem",
    robot: Robot | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> RunFolder:
    """Choose a built-in task's action against a fit's posterior and, given a robot, run it once.

    Args:
        task: ``"rod"``, ``"shuffleboard"`` or ``"sphere"``.
        posterior: An ``identify`` run, or its posterior.
        goal: Which of the task's goals. The default is its first.
        planner: ``"cem"`` or ``"ppo"``.
        robot: As for :func:`collect`. Its commands are the tool's x, y, z and yaw, and the
            gripper's width. Without a robot, the action is only planned.
        seed: The random seed. The stand-in is the one that ``collect`` met with this seed.
        out: The run folder. The default is a new one under ``runs/``.
        overwrite: Replace a run that is already in ``out``.
    """
    RunFolder.check_free(out, overwrite=overwrite)
    check_seed(seed)
    actor = Planner(task)
    belief = posterior if isinstance(posterior, Posterior) else load_posterior(posterior)
    goal = next(iter(actor.skill.goals)) if goal is None else goal
    action = actor.plan(belief, goal, planner, seed)
    result: dict[str, Any] = {
        "goal": goal,
        "action": dict(zip(actor.skill.bounds, action, strict=True)),
    }
    result["chance"] = actor.chance(belief, action, goal)
    if robot is not None:
        with _connect(robot, task, seed, acting=True) as (system, stand_in):
            actor.perform(system, action)
            if stand_in:
                episode = stand_in.episode()
                result |= actor.skill.judge(episode.motion, actor.skill.goals[goal])._asdict()
                result |= {"truth": episode.truth, "final_pose": episode.final_pose}
    config = {"task": task, "planner": planner, "robot": robot and _name(robot), "seed": seed}
    run = RunFolder.create(out, "act", config, overwrite=overwrite)
    run.write_json("result.json", result)
    write_report(run.path)
    return run


@contextmanager
def _connect(
    robot: Robot, task: str | None, seed: int, acting: bool
) -> Iterator[tuple[RealSystem, StandIn | None]]:
    if robot == STAND_IN:
        if task is None:
            raise SpinfitError("only a built-in task has a stand-in. Give your own robot.")
        with StandIn(task) as stand_in:
            stand_in.begin(seed, 0)
            yield stand_in.robot(acting), stand_in
        return
    with blame_user_code("the robot"), ExitStack() as stack:
        system: Any = load_simulator(robot, "robot") if isinstance(robot, str) else robot
        if isinstance(system, type) or (callable(system) and not hasattr(system, "step")):
            system = system()
            if hasattr(system, "close"):
                stack.enter_context(closing(system))
        if missing := [name for name in ("reset", "step", "observe") if not hasattr(system, name)]:
            raise SpinfitError(f"the robot has no {' or '.join(missing)} method.")
        yield system, None


def _name(robot: Robot) -> str:
    return robot if isinstance(robot, str) else "given in Python"


def _log_csv(log: Log, layout: LogSpec) -> str:
    """Return the log with the spec's own columns and units."""
    columns = {layout.time: log.time}
    columns |= {column: log.controls[name] for name, column in layout.controls.items()}
    for channel, values in log.observed.items():
        columns |= dict(zip(layout.columns(channel), values.T, strict=True))
    table = {name: values / layout.to_si(name) for name, values in columns.items()}
    return pl.DataFrame(table).fill_nan(None).write_csv()
