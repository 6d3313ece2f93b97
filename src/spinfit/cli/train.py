"""``spinfit train``."""

from functools import partial
from typing import Annotated

import tyro

from spinfit.cli.training_options import TrainingOptions, run_training


def main(
    env: Annotated[str, tyro.conf.arg(metavar="ENV")],
    /,
    options: Annotated[TrainingOptions, tyro.conf.arg(name="")],
    action: str = "delta-tangent",
    seeds: int = 1,
) -> None:
    """Train a policy with one rotation action.

    Args:
        env: A built-in (rotation), FILE.py:FACTORY, MODULE:FACTORY or a Gymnasium id.
        action: {delta,global}-{tangent,euler,quat,matrix,6d}.
        seeds: How many seeds to train.
    """
    from spinfit.experiments.training import train

    run_training(partial(train, env, action, seeds=seeds), options)
