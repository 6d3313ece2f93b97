"""``demo``: a short comparison of actions and a short rod pipeline, on one page."""

import os
from collections.abc import Callable
from typing import Any

from spinfit.experiments.asid import run_asid
from spinfit.experiments.calibration import check_seed
from spinfit.experiments.training import compare
from spinfit.report import write_report
from spinfit.runs import RunFolder

_COMPARISON = {"algo": "td3", "reward": "sparse", "steps": 32_000, "seeds": 3}
_ACTIONS = ("delta-tangent", "delta-euler", "global-quat")
_METHODS = ("asid", "random-exploration", "domain-randomization", "oracle")
_TRIALS, _EFFORT = 8, 0.25


def demo(
    *,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> RunFolder:
    """Run both halves into ``compare/`` and ``asid/``, which are run folders of their own."""
    check_seed(seed)
    run = RunFolder.create(out, "demo", {"seed": seed}, overwrite=overwrite)
    shared: dict[str, Any] = {"seed": seed, "overwrite": overwrite, "progress": progress}
    actions = compare("rotation", _ACTIONS, out=run.path / "compare", **_COMPARISON, **shared)
    rod = run_asid(
        "rod", trials=_TRIALS, methods=_METHODS, effort=_EFFORT, out=run.path / "asid", **shared
    )
    run.write_json("result.json", actions.read_json("result.json") | rod.read_json("result.json"))
    write_report(run.path)
    return run
