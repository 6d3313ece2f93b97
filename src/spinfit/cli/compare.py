"""``spinfit compare``."""

from functools import partial
from typing import Annotated

import tyro

from spinfit.cli.training_options import TrainingOptions, run_training


def main(
    env: Annotated[str, tyro.conf.arg(metavar="ENV")],
    /,
    options: Annotated[TrainingOptions, tyro.conf.arg(name="")],
    actions: tuple[str, ...] = (),
    seeds: int = 5,
) -> None:
    """Train several rotation actions on one task, and rank them.

    Args:
        env: A built-in (rotation), FILE.py:FACTORY or MODULE:FACTORY.
        actions: {delta,global}-{tangent,euler,quat,matrix,6d}, or `all`. If not given, the four
            of the published robot benchmarks.
        seeds: How many seeds to train for each action.
    """
    from spinfit.actions import ACTION_NAMES
    from spinfit.experiments.training import DEFAULT_ACTIONS, compare

    names = ACTION_NAMES if actions == ("all",) else actions or DEFAULT_ACTIONS
    run_training(partial(compare, env, names, seeds=seeds), options)
