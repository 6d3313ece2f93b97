"""``spinfit replay``."""

from pathlib import Path


def main(
    run: Path,
    /,
    method: str | None = None,
    trial: int = 0,
    out: Path | None = None,
    width: int = 640,
    overwrite: bool = False,
) -> None:
    """Render one trial as a video: the exploration, and then the try at the task.

    Args:
        run: The run folder of asid.
        method: Whose trial. The default is the run's first method.
        trial: Which trial, counted from 0.
        out: A .gif or .webp file. The default is a GIF in the run folder.
        width: In pixels.
        overwrite: Replace the file if it is already there.
    """
    from spinfit.experiments.replay import replay

    print(replay(run, method=method, trial=trial, out=out, width=width, overwrite=overwrite))
