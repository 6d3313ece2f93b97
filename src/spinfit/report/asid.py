"""The report of ``asid``: success by method, what was learned, and how it was explored."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from spinfit.report.calibration import WIDTH, counted, number
from spinfit.report.page import Page, Plot, Section, Table, Text
from spinfit.report.plots import COLORS, style, to_plot
from spinfit.runs import RunFolder

Result = Mapping[str, Any]
Arrays = Mapping[str, np.ndarray]

_PATHS = 4
_THIRDS = ("left", "middle", "right")


def build(run: RunFolder) -> Page:
    """Return the report of an asid run."""
    result, arrays = run.read_json("result.json"), run.read_arrays("trials.safetensors")
    methods = result["methods"]
    learners = [name for name in methods if f"{name}/controls" in arrays]
    about = Text(
        f"{result['summary']}. Every trial ran on a simulated FR3, whose parameters the methods "
        "cannot read, and none on a real robot."
    )
    with style():
        sections = [Section("Success", [about, _success(methods), method_table(result)])]
        if learners:
            plots = [_posteriors(result, arrays, learners), _estimates(result, learners)]
            sections.append(Section("Prior and posterior", plots))
            sections.append(Section("Exploration", [_paths(methods, arrays, learners)]))
    if "tilt" in next(iter(methods.values()))["records"][0]["measures"]:
        sections.append(Section("Tilt", [tilt_table(result)]))
    config = run.config
    facts = f"{counted(config['trials'], 'trial')} · {config['objective']} · seed {config['seed']}"
    return Page(f"Explore, identify and act: {result['task']}", facts, sections)


def method_table(result: Result) -> Table:
    """Return each method's success, its interval, and the error of its estimates."""
    rows = [
        [
            name,
            own["summary"],
            f"{round(own['success'] * own['trials'])} of {own['trials']}",
            "{:.0%} to {:.0%}".format(*own["interval"]),
            *(number(own["rmse"][parameter]) for parameter in result["prior"]),
        ]
        for name, own in result["methods"].items()
    ]
    header = ["method", "what it does", "successes", "95% interval"]
    caption = "Wilson intervals. RMSE is in each parameter's own unit."
    return Table([*header, *(f"RMSE of {name}" for name in result["prior"])], rows, caption)


def tilt_table(result: Result) -> Table:
    """Return the rod's mean tilt, by which third of its range the centre of mass lies in."""
    ((name, (low, high)),) = result["prior"].items()
    rows = []
    for method, own in result["methods"].items():
        tilts = np.degrees([record["measures"]["tilt"] for record in own["records"]])
        places = [record["truth"][name] for record in own["records"]]
        thirds = np.digitize(places, np.linspace(low, high, 4)[1:-1])
        groups = (tilts[thirds == third] for third in range(3))
        rows.append(
            [method, *(f"{g.mean():.1f} ± {g.std():.1f}" if g.size else "-" for g in groups)]
        )
    caption = (
        "Degrees 2 s after release, as mean ± standard deviation, by where the weight is. For a "
        "rod that fell right off, the greatest tilt on the way."
    )
    return Table(["method", *_THIRDS], rows, caption)


def _color(methods: Result, name: str) -> str:
    return COLORS[list(methods).index(name) % len(COLORS)]


def _success(methods: Result) -> Plot:
    figure = Figure(figsize=(WIDTH, 0.7 + 0.36 * len(methods)))
    axes = figure.subplots()
    for row, (name, own) in enumerate(methods.items()):
        axes.barh(name, own["success"], 0.62, color=_color(methods, name), zorder=2)
        axes.plot(own["interval"], [row, row], "|-", color="#222222", linewidth=1, clip_on=False)
        axes.text(1.015, row, f"{own['success']:.0%}", va="center")
    axes.set_xlim(0, 1)
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return to_plot(figure, "The share of trials that succeeded, with 95% intervals.")


def _posteriors(result: Result, arrays: Arrays, learners: list[str]) -> Plot:
    prior, methods = result["prior"], result["methods"]
    records, first = methods[learners[0]]["records"], next(iter(prior))
    errors = [abs(own["estimate"][first] - own["truth"][first]) for own in records]
    trial = int(np.argsort(errors)[len(errors) // 2])
    figure = Figure(figsize=(WIDTH, 1.0 + 0.42 * (1 + len(learners))))
    cells = figure.subplots(1, len(prior), sharey=True, squeeze=False)[0]
    for index, (axes, (parameter, bounds)) in enumerate(zip(cells, prior.items(), strict=True)):
        edges = np.linspace(bounds[0], bounds[1], 81)
        axes.fill_between(bounds, 0.3, 0.1, color="#bbbbbb", linewidth=0)
        for row, name in enumerate(learners, 1):
            samples = np.clip(arrays[f"{name}/samples"][trial, :, index].astype(float), *bounds)
            counts = np.histogram(samples, edges)[0]
            heights = row + 0.3 - 0.8 * counts / counts.max()
            axes.stairs(heights, edges, baseline=row + 0.3, fill=True, color=_color(methods, name))
        truth = records[trial]["truth"][parameter]
        axes.axvline(truth, color="#222222", linestyle="--", linewidth=1)
        axes.set(xlabel=parameter, ylim=(len(learners) + 0.5, -0.3))
        axes.set_yticks(range(1 + len(learners)), ["prior", *learners])
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.grid(axis="y", visible=False)
    caption = f"Trial {trial}, where the error of {learners[0]} is the median. Dashed: the truth."
    return to_plot(figure, caption)


def _estimates(result: Result, learners: list[str]) -> Plot:
    prior, methods = result["prior"], result["methods"]
    figure = Figure(figsize=(WIDTH, 0.4 + 2.2 * len(prior)))
    rows = figure.subplots(len(prior), len(learners), sharex="row", sharey="row", squeeze=False)
    for cells, (parameter, bounds) in zip(rows, prior.items(), strict=True):
        for axes, name in zip(cells, learners, strict=True):
            axes.plot(bounds, bounds, color="#bbbbbb", linewidth=1)
            for success, marker, color in ((True, ".", _color(methods, name)), (False, "x", "k")):
                records = [own for own in methods[name]["records"] if own["success"] == success]
                points = ([own[key][parameter] for own in records] for key in ("truth", "estimate"))
                axes.plot(*points, marker, color=color, markersize=5, markeredgewidth=0.7)
            axes.set_xlabel(f"true {parameter}")
            axes.locator_params(nbins=3)
        cells[0].set_ylabel("estimate")
    for axes, name in zip(rows[0], learners, strict=True):
        axes.set_title(name, fontsize=10)
    return to_plot(figure, "Every trial's estimate against the truth. Crosses mark failed trials.")


def _paths(methods: Result, arrays: Arrays, learners: list[str]) -> Plot:
    # Two methods may share one exploration.
    distinct = {arrays[f"{name}/controls"].tobytes(): name for name in reversed(learners)}
    names = [name for name in learners if name in distinct.values()]
    trials = min(_PATHS, len(arrays[f"{names[0]}/tool"]))
    figure = Figure(figsize=(WIDTH, 0.6 + 1.7 * len(names)))
    rows = figure.subplots(len(names), trials, sharex=True, sharey=True, squeeze=False)
    for cells, name in zip(rows, names, strict=True):
        for trial, axes in enumerate(cells):
            for part, color in (("tool", "#777777"), ("object", _color(methods, name))):
                x, y = arrays[f"{name}/{part}"][trial, ::2].T
                axes.plot(y, x, "o-", color=color, markevery=[0], markersize=4, linewidth=1.3)
        cells[0].set_ylabel("x (m)")
        cells[0].set_title(name, loc="left", fontsize=10)
    rows[0, 0].invert_yaxis()
    for trial, axes in enumerate(rows[-1]):
        axes.set_xlabel(f"y (m), trial {trial}")
    caption = "From above: the tool in grey and the object in colour, each from its dot."
    return to_plot(figure, caption)
