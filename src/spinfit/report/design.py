"""The report of ``design``: the controls, and what running them is expected to teach."""

import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np

from spinfit.report.calibration import counted, grid, model_name, notices, number, thinned, title
from spinfit.report.page import Block, Code, Notice, Page, Plot, Section, Table, Text
from spinfit.report.plots import COLORS, style, to_plot
from spinfit.runs import RunFolder

_MOST_CONTROLS, _MOST_CHANNELS = 12, 6


def build(run: RunFolder) -> Page:
    """Return the report of a design run."""
    result = run.read_json("result.json")
    curves = run.read_arrays("curves.safetensors")
    own = run.config["controls"]
    with style():
        plots = _controls(run, result, curves), _predicted(result, curves)
    noise = [
        [channel, f"{number(value)} {result['units'][channel]}", _source(run, channel)]
        for channel, value in result["noise"].items()
    ]
    sections = [
        Section("Findings", summary(result)),
        Section("Predicted uncertainty", [uncertainty_table(result)]),
        Section("Controls", [plots[0]]),
        Section(
            "What the log may look like",
            [plots[1], Table(["channel", "sensor noise", "source"], noise)],
        ),
        Section("Next", _next_steps(run)),
    ]
    facts = [
        f"Controls from {own}" if own else "Planned controls",
        f"{number(curves['time'][-1])} s in {counted(len(curves['time']), 'row')}",
        f"{result['objective']} score {number(result['score'])} (lower is better)",
        *([f"starting from {run.config['prior']}"] if run.config["prior"] else []),
        f"seed {run.config['seed']}",
    ]
    return Page(f"An experiment for {model_name(run)}", " · ".join(facts), sections)


def summary(result: Mapping[str, Any]) -> list[Notice]:
    """Return the findings or, if all is well, the good news."""
    found = notices(result["findings"])
    if all(finding["kind"] == "data" for finding in result["findings"]):
        left = max(_left(parameter) for parameter in result["parameters"].values())
        text = (
            f"These controls should cut each parameter's uncertainty to {_percent(left)} or less."
        )
        found.insert(0, Notice(text, "good"))
    return found


def uncertainty_table(result: Mapping[str, Any]) -> Table:
    """Return each parameter's standard deviation before the experiment and after it."""
    rows = [
        [
            name,
            *(number(own[key], 2) for key in ("prior", "predicted", "worst")),
            _percent(_left(own)),
        ]
        for name, own in result["parameters"].items()
    ]
    return Table(
        ["parameter", "before", "after", "after, if unlucky", "left"],
        rows,
        "Standard deviations, in the model's units. What is learned depends on the true values: "
        "“after” is the median over the prior, and “if unlucky” the 90th percentile.",
    )


def _left(parameter: Mapping[str, Any]) -> float:
    known = parameter["predicted"] is not None and parameter["prior"]
    return parameter["predicted"] / parameter["prior"] if known else 1.0


def _percent(fraction: float) -> str:
    return f"{number(100 * fraction, 2)}%"


def _source(run: RunFolder, channel: str) -> str:
    if channel in run.config["spec"]["noise"]:
        return "the spec"
    return "the earlier fit" if run.config["prior"] else "assumed: state it under [noise]"


def _next_steps(run: RunFolder) -> list[Block]:
    command = ["spinfit", "identify", run.config["spec_file"] or "SPEC", "LOG"]
    if run.config["prior"]:
        command += ["--prior", run.config["prior"]]
    return [
        Text(
            "Check that the motion is safe. Play controls.csv on the robot, holding each row until "
            "the next, and log the columns that the spec names. Then fit:"
        ),
        Code(shlex.join(command)),
    ]


def _controls(run: RunFolder, result: Mapping[str, Any], curves: Mapping[str, np.ndarray]) -> Plot:
    limits = (run.config["spec"]["experiment"] or {}).get("controls", {})
    moving = [name for name in result["controls"] if np.ptp(curves[f"control/{name}"]) > 0]
    shown = (moving or result["controls"])[:_MOST_CONTROLS]
    figure, cells = grid(len(shown))
    rows = thinned(len(curves["time"]))
    for axes, name in zip(cells, shown, strict=True):
        axes.step(curves["time"][rows], curves[f"control/{name}"][rows], where="post")
        for bound in limits.get(name, {}).get("range", ()):
            axes.axhline(bound, color=COLORS[-1], linestyle=":", linewidth=1)
        title(axes, name)
    caption = "The controls in controls.csv."
    if limits:
        caption += " Dotted lines are the spec's limits."
    if len(moving) > len(shown):
        caption += f" These are the first {len(shown)} of {len(moving)} that move."
    return to_plot(figure, caption)


def _predicted(result: Mapping[str, Any], curves: Mapping[str, np.ndarray]) -> Plot:
    shown = list(result["units"])[:_MOST_CHANNELS]
    figure, cells = grid(len(shown))
    rows = thinned(len(curves["time"]))
    for axes, name in zip(cells, shown, strict=True):
        draws = curves[f"predicted/{name}"][:, rows]
        for index in range(draws.shape[2]):
            color = COLORS[index % len(COLORS)]
            axes.plot(curves["time"][rows], draws[..., index].T, color=color, linewidth=0.8)
        is_quaternion = draws.shape[2] == 4 and result["units"][name] == "rad"
        title(axes, name, "xyzw" if is_quaternion else result["units"][name])
    return to_plot(
        figure,
        "Simulated for several draws from the prior, without sensor noise. Where the curves of "
        "one colour spread, the log tells the draws apart. A vector's entries are blue, orange, "
        "green and red, in order.",
    )
