"""``spinfit eval``."""

from pathlib import Path

from spinfit.cli.training_options import print_result


def main(
    run: Path,
    /,
    env: str | None = None,
    action: str | None = None,
    episodes: int | None = None,
    seed: int = 0,
    out: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Score a run's policies on new episodes. The run is left as it is.

    Args:
        run: A run folder of `train` or `compare`.
        env: Another env with the same spaces, or the same one after its file has moved.
        action: Only this one of the run's actions.
        episodes: For each policy.
        seed: Draws the episodes.
        out: Also write the scores to this run folder.
        overwrite: Replace a run that is already there.
    """
    from spinfit.experiments.evaluation import evaluate

    print_result(
        evaluate(
            run, env=env, action=action, episodes=episodes, seed=seed, out=out, overwrite=overwrite
        )
    )
