"""``spinfit init``."""

from pathlib import Path


def main(
    model: Path,
    log: Path | None = None,
    /,
    out: Path = Path("spec.toml"),
    overwrite: bool = False,
) -> None:
    """Write a commented starter spec for `design` and `identify`.

    Args:
        model: The MJCF or URDF file.
        log: A log of the robot, or a folder of them, whose columns the spec should name.
        out: The spec to write, or a folder for spec.toml.
        overwrite: Replace a spec that is already there.
    """
    from spinfit.sysid.logs import find_logs
    from spinfit.sysid.starter import write_starter

    starter = write_starter(model, log and find_logs([log])[0], out, overwrite=overwrite)
    print(f"Wrote {starter.path}. Choose its parameters, and check their ranges.")
    if starter.doubts:
        print("Also check these lines:", *starter.doubts, sep="\n  ")
