"""``spinfit compare``."""

from functools import partial

import tyro

from spinfit.cli.training_options import TrainingOptions, run_training


def main(
    env: str,
    /,
    options: tyro.conf.OmitArgPrefixes[TrainingOptions],
    actions: tuple[str, ...] = (),
    seeds: int = 5,
) -> None:
    """Train several rotation actions on one task, and rank them.

    Args:
        env: A built-in (rotation), FILE.py:FACTORY or MODULE:FACTORY.
        actions: Any of {delta,global}-{tangent,euler,quat,matrix,6d}, or `all`. If not given:
            delta-tangent, delta-euler, global-matrix and global-quat.
        seeds: How many seeds to train for each action.
    """
    from spinfit.actions import ACTION_NAMES
    from spinfit.experiments.training import DEFAULT_ACTIONS, compare

    names = ACTION_NAMES if actions == ("all",) else actions or DEFAULT_ACTIONS
    run_training(partial(compare, env, names, seeds=seeds), options)
