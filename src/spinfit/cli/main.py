"""Dispatch to a subcommand, importing only the one that was asked for."""

import importlib
import sys
from collections.abc import Sequence

from spinfit.errors import SpinfitError, check_name

# ``spinfit.cli.NAME`` has ``main``, whose signature and docstring are the command's options.
COMMANDS = {
    "demo": "Both halves on built-in scenes, on one page",
    "train": "Train a policy with one rotation action",
    "compare": "Rank rotation actions on a task",
    "init": "Write a starter spec for a MuJoCo model",
    "design": "Plan the most informative experiment",
    "identify": "Fit a model's parameters to logs",
    "explore": "Train a closed-loop exploration policy",
    "collect": "Run an exploration policy once on a robot",
    "act": "Plan a task's action against a fit, and run it",
    "asid": "Explore, identify and act, beside the baselines",
    "replay": "Render a trial of asid as a video",
    "eval": "Score a run's policies on new episodes",
    "report": "Write a run's report.html again",
}


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command line. A fault that the user can fix exits with one short message."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        _dispatch(words)
    except (SpinfitError, OSError) as error:
        print(f"spinfit: {error}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print("spinfit: interrupted", file=sys.stderr)
        raise SystemExit(130) from None


def _dispatch(words: list[str]) -> None:
    if not words or words[0] in ("-h", "--help"):
        listing = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
        print(f"usage: spinfit COMMAND ...\n\n{listing}\n\n`spinfit COMMAND --help` lists options.")
    elif words[0] == "--version":
        from importlib.metadata import version

        print(version("spinfit"))
    else:
        import tyro

        check_name("command", words[0], COMMANDS)
        command = importlib.import_module(f"spinfit.cli.{words[0]}").main
        tyro.cli(
            command,
            prog=f"spinfit {words[0]}",
            args=words[1:],
            config=(tyro.conf.FlagCreatePairsOff,),
        )
