"""The report of ``explore``: what the policy does, and what it is expected to teach."""

import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from spinfit.report.calibration import WIDTH, model_name, number
from spinfit.report.design import uncertainty_table
from spinfit.report.episodes import episode_plot
from spinfit.report.page import Code, Notice, Page, Plot, Section, Text
from spinfit.report.plots import style, to_plot
from spinfit.runs import RunFolder


def build(run: RunFolder) -> Page:
    """Return the report of an explore run."""
    result, curves = run.read_json("result.json"), run.read_arrays("curves.safetensors")
    caption = "Six episodes in the model, with parameters and start poses drawn from the prior."
    with style():
        episodes, learning = episode_plot(result, curves, caption), _learning(curves["learning"])
    command = shlex.join(["spinfit", "collect", str(run.path), "--robot", "my_robot.py:Robot"])
    sections = [
        Section("Findings", summary(run, result)),
        Section("Predicted uncertainty", [uncertainty_table(result)]),
        Section("What the policy does", [episodes]),
        Section("Training", [learning]),
        Section("Next", [Text("Check that the motion is safe, then run it once:"), Code(command)]),
    ]
    effort = result["effort"]
    facts = (
        f"{result['objective']} · {effort['steps'] / 1e6:.3g} million simulator steps in "
        f"{effort['seconds']:.0f} s · seed {run.config['seed']}"
    )
    return Page(
        f"An exploration policy for {run.config['task'] or model_name(run)}", facts, sections
    )


def summary(run: RunFolder, result: Mapping[str, Any]) -> list[Notice]:
    """Return how the policy compares with random motion, and whatever is wrong with it."""
    score, random = result["score"], result["random_score"]
    text = (
        f"On {result['scenarios']} new scenarios the policy's a-optimal score is {number(score)}, "
        f"and random motion's {number(random)}. Lower is better, and 1 teaches nothing."
    )
    better = score is not None and (random is None or score < random)
    found = [Notice(text, "good") if better else Notice(f"{text} Try a higher --effort.")]
    if result["strayed"]:
        text = (
            f"It leaves the workspace, or the model blows up, in {result['strayed']:.1%} of them."
        )
        found.append(Notice(text))
    if run.config["caution"] > 1:
        text = f"Scores and predictions assume {run.config['caution']:g} times the sensors' noise."
        found.append(Notice(text, "good"))
    return found


def _learning(curve: np.ndarray) -> Plot:
    figure = Figure(figsize=(WIDTH, 2.6))
    axes = figure.subplots()
    axes.plot(*curve.T)
    axes.set(xlabel="episodes", ylabel="mean return")
    return to_plot(figure, "The return rises as the objective falls. It includes PPO's own noise.")
