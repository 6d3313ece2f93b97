"""The options and the output that ``train`` and ``compare`` share."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from spinfit.cli.terminal import print_table, progress_bars
from spinfit.errors import SpinfitError


@dataclass(frozen=True)
class TrainingOptions:
    algo: Literal["ppo", "sac", "td3"] = "sac"
    """The learner."""
    reward: Literal["dense", "sparse"] | None = None
    """For a built-in env, or a factory that takes `reward`."""
    preset: Literal["default", "paper", "paper-cpu"] = "default"
    """Our best settings, the published ones, or those with small networks and batches."""
    steps: int | None = None
    """The budget of env steps for each seed, in place of the preset's."""
    seed: int = 0
    """The first random seed."""
    max_angle: float | None = None
    """The largest turn in one step, in radians (pi/10 if not given)."""
    frame: Literal["body", "world"] | None = None
    """The axes that a delta action turns about (body if not given)."""
    centering: Literal["none", "additive", "scaled"] | None = None
    """How delta quaternions, matrices and 6D are centred on no turn."""
    unscaled: bool = False
    """Multiply delta tangents by pi in place of the largest turn."""
    set: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME=VALUE ...")] = ()
    """Hyperparameters in place of the preset's, as in `discount=0.99 hidden=256,256`."""
    episodes: int | None = None
    """Fresh episodes that score each final policy."""
    out: Path | None = None
    """The run folder (a new one under runs/ if not given)."""
    overwrite: bool = False
    """Replace a run that is already there."""
    workers: int | None = None
    """How many processes (one for each core if not given)."""


def run_training(job: Callable[..., Any], options: TrainingOptions) -> None:
    """Run ``job`` with progress bars, and print what finished even if some seeds failed."""
    from spinfit.experiments.training import SeedsFailed

    keywords = asdict(options)
    keywords["settings"] = dict(map(_parse_setting, keywords.pop("set")))
    keywords["scaled"] = not keywords.pop("unscaled")
    try:
        with progress_bars() as bars:
            tasks: dict[str, Any] = {}

            def progress(action: str, fraction: float) -> None:
                if action not in tasks:
                    tasks[action] = bars.add_task(action, total=1)
                bars.update(tasks[action], completed=fraction)

            run = job(progress=progress, **keywords)
    except SeedsFailed as error:
        print_result(error.run.read_json("result.json"))
        raise
    print_result(run.read_json("result.json"))
    print(f"Report: {run.path / 'report.html'}")


def print_result(result: Mapping[str, Any]) -> None:
    """Print the ranking and what it shows."""
    from spinfit.report.ranking import ranking_table, verdict

    if result["ranking"]:
        table = ranking_table(result)
        print_table(table.header, table.rows)
        print(verdict(result))


def _parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise SpinfitError(f"--set takes NAME=VALUE, not {text!r}.")
    name = name.replace("-", "_")
    # The settings model turns text into numbers and booleans itself.
    return name, value.strip("[]()").split(",") if name == "hidden" else value
