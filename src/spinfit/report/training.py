"""The report of ``train`` and ``compare``."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from spinfit.report.page import Block, Code, Notice, Page, Plot, Section, Table, Text
from spinfit.report.plots import COLORS, style, to_plot
from spinfit.report.ranking import Result, number, ranking_table, verdict
from spinfit.runs import RunFolder

_RESAMPLES = 2000


def build(run: RunFolder) -> Page:
    """Return the page of a training run, finished or not."""
    config, result = run.config, run.read_json("result.json")
    sections = [Section("Result", _summary(config, result))]
    if result["ranking"]:
        with style():
            sections.append(Section("Learning", [_curves(result), _final_returns(result)]))
        best = result["ranking"][0]["action"]
        finished = next(cell["seeds"] for cell in result["cells"] if cell["action"] == best)
        call = f"{str(run.path)!r}, seed={config['seeds'].index(finished[0])}, action={best!r}"
        lines = f"policy = spinfit.load_policy({call})\naction = policy(observation)"
        sections.append(Section("Use the policy", [Code(lines)]))
    sections.append(Section("Set-up", [Text(_inputs(config)), _settings(config)]))
    facts = [
        config["reward"] and f"{config['reward']} reward",
        f"{config['preset']} preset",
        f"{result['cells'][0]['steps_taken']:,} steps a seed",
        f"{config['episodes']:,} evaluation episodes a seed",
    ]
    title = f"{config['algo'].upper()} on {PurePath(config['env']).name}"
    return Page(title, " · ".join(filter(None, facts)), sections)


def bootstrap_band(curves: np.ndarray) -> np.ndarray:
    """Return the 95% bootstrap interval ``[2, points]`` of the mean of ``[seeds, points]``."""
    seeds = len(curves)
    counts = np.random.default_rng(0).multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES)
    return np.percentile(counts @ curves / seeds, [2.5, 97.5], axis=0)


def _summary(config: Mapping[str, Any], result: Result) -> list[Block]:
    ranking = result["ranking"]
    clear = bool(ranking) and not ranking[0]["tied_with"]
    blocks: list[Block] = [Notice(verdict(result), "good" if clear else "warning")]
    causes: dict[str, list[str]] = {}
    for failure in result["failures"]:
        causes.setdefault(failure["message"], []).append(
            f"{failure['action']} seed {failure['seed']}"
        )
    blocks += [
        Notice(f"Failed, and left out below ({', '.join(names)}): {message}", "bad")
        for message, names in causes.items()
    ]
    accounted = len(result["failures"]) + sum(len(cell["seeds"]) for cell in result["cells"])
    if missing := len(config["seeds"]) * len(config["actions"]) - accounted:
        blocks.append(Notice(f"The run is incomplete: {missing} of its trainings did not finish."))
    return [*blocks, ranking_table(result)] if ranking else blocks


def _ranked_cells(result: Result) -> list[tuple[Mapping[str, Any], str]]:
    cells = {cell["action"]: (cell, COLORS[i]) for i, cell in enumerate(result["cells"])}
    return [cells[row["action"]] for row in result["ranking"]]


def _curves(result: Result) -> Plot:
    figure = Figure(figsize=(9.5, 4))
    axes = figure.subplots()
    for cell, color in _ranked_cells(result):
        curves = np.array(cell["curves"], float)
        axes.plot(cell["curve_steps"], curves.mean(axis=0), color=color, label=cell["action"])
        axes.fill_between(
            cell["curve_steps"], *bootstrap_band(curves), color=color, alpha=0.2, lw=0
        )
    if result["optimum"] is not None:
        label = f"optimum, {number(result['optimum'])}"
        axes.axhline(result["optimum"], color="black", linestyle="--", linewidth=1, label=label)
    axes.set(xlabel="env steps", ylabel="return")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(loc="outside right center")
    caption = (
        "Return of the policy without exploration, on fresh episodes. Lines are means over seeds, "
        "and bands their 95% bootstrap intervals, which are too narrow with fewer than five seeds."
    )
    return to_plot(figure, caption)


def _final_returns(result: Result) -> Plot:
    ranked = _ranked_cells(result)
    figure = Figure(figsize=(9.5, 0.9 + 0.35 * len(ranked)))
    axes: Axes = figure.subplots()
    for place, (cell, color) in enumerate(ranked):
        axes.plot(cell["returns"], [place] * len(cell["returns"]), "o", color=color, alpha=0.6)
        axes.plot(np.mean(cell["returns"]), place, "|", color="black", markersize=16)
    if result["optimum"] is not None:
        axes.axvline(result["optimum"], color="black", linestyle="--", linewidth=1)
    axes.set_yticks(range(len(ranked)), [cell["action"] for cell, _ in ranked])
    axes.set(xlabel="final return", ylim=(len(ranked) - 0.5, -0.5))
    caption = "Each seed's final policy, and their mean."
    if result["optimum"] is not None:
        caption += " The optimum (dashed) is over all starts, so a sample of them can pass it."
    return to_plot(figure, caption)


def _inputs(config: Mapping[str, Any]) -> str:
    slots, settings = config["spec"]["slots"], next(iter(config["settings"].values()))
    if not slots:
        text = "The env declares no rotations, so it trained as a plain Box env."
    elif not settings["geometric"]:
        text = "The networks saw the env's observation as it is."
    elif not any(slot["orientation"] for slot in slots):
        text = "The env's orientation is not in its observation, so the networks saw that as it is."
    else:
        goal = ", the turn to the goal" if any(slot["goal"] for slot in slots) else ""
        text = f"The networks saw orientations as matrices{goal} and the rest of the observation."
    if "her" in settings:
        used = settings["her"] and config["spec"]["relabels"]
        text += f" Hindsight relabelling was {'on' if used else 'off'}."
    return text


def _settings(config: Mapping[str, Any]) -> Table:
    values = {
        name: config["actions"][name] | config["settings"][name] for name in config["actions"]
    }
    cells = []
    for key in next(iter(values.values())):
        shown = {
            name: f"{value:.4g}" if isinstance(value := row[key], float) else str(value)
            for name, row in values.items()
        }
        if len(set(shown.values())) == 1:
            cells += [key, shown.popitem()[1]]
        elif key != "name":
            cells += [key, "; ".join(f"{name}: {value}" for name, value in shown.items())]
    cells += [""] * (-len(cells) % 6)
    return Table(["setting", "value"] * 3, [cells[i : i + 6] for i in range(0, len(cells), 6)])
