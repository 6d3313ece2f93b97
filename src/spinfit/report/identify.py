"""The report of ``identify``: findings first, then the estimates and the evidence for them."""

import math
from collections.abc import Mapping
from typing import Any

from spinfit.report.calibration import counted, model_name, notices, number
from spinfit.report.fit_curves import curve_blocks
from spinfit.report.page import Block, Code, Notice, Page, Section, Table, Text
from spinfit.report.plots import style
from spinfit.report.posterior_plots import correlation_blocks, posterior_plot
from spinfit.runs import RunFolder

_STATUS = {
    "no-effect": "no effect",
    "not-separable": "not separately identified",
    "on-bound": "on a bound",
}
_MOST_LOGS_LISTED, _MOST_LOGS_QUOTED = 10, 2


def build(run: RunFolder) -> Page:
    """Return the report of an identify run."""
    result = run.read_json("result.json")
    samples = run.read_arrays("posterior.safetensors")["samples"]
    with style():
        sections = [
            Section("Findings", summary(result)),
            Section("Parameters", [parameter_table(result), posterior_plot(result, samples)]),
            Section("Error on held-out data", [error_table(result)]),
            Section("Measured against simulated", curve_blocks(run)),
            Section("Correlations", correlation_blocks(result)),
            Section("Logs", [_log_table(result)]),
            Section("Using the result", _usage(run, len(samples))),
        ]
    logs = result["logs"]
    facts = [
        counted(len(result["parameters"]), "parameter"),
        f"{counted(len(logs), 'log')}, {number(sum(log['seconds'] for log in logs))} s of data "
        f"in {counted(result['segments'], 'segment')}",
        *([f"starting from {run.config['prior']}"] if run.config["prior"] else []),
        f"fitted in {number(result['effort']['seconds'], 2)} s",
        f"seed {run.config['seed']}",
    ]
    sections = [section for section in sections if section.blocks]
    return Page(f"Calibration of {model_name(run)}", " · ".join(facts), sections)


def summary(result: Mapping[str, Any]) -> list[Notice]:
    """Return the verdict in one sentence, and then each finding."""
    total = len(result["parameters"])
    identified = sum(parameter["identified"] for parameter in result["parameters"].values())
    kinds = {finding["kind"] for finding in result["findings"]}
    subject = "If the model is right all the same, the data" if "mismatch" in kinds else "The data"
    text = f"{subject} identify {identified} of {counted(total, 'parameter')}."
    sound = identified == total and not kinds & {"mismatch", "on-bound"}
    found = notices(result["findings"])
    # A model that cannot explain the data outranks any count of parameters.
    place = sum(finding["kind"] == "mismatch" for finding in result["findings"])
    found.insert(place, Notice(text, "good" if sound else "warning"))
    return found + _reading_notices(result)


def _reading_notices(result: Mapping[str, Any]) -> list[Notice]:
    noted = [log for log in result["logs"] if log["notes"]]
    texts = [f"{log['name']}: {' '.join(log['notes'])}" for log in noted[:_MOST_LOGS_QUOTED]]
    if len(noted) > len(texts):
        texts[-1] += (
            f" There are notes on {counted(len(noted) - len(texts), 'more log')} in result.json."
        )
    return [Notice(text) for text in texts]


def parameter_table(result: Mapping[str, Any]) -> Table:
    """Return each estimate with as many digits as its interval supports."""
    rows = []
    for name, own in result["parameters"].items():
        size, width = max(abs(own["low"]), abs(own["high"])), own["high"] - own["low"]
        digits = min(9, max(3, 2 + math.ceil(math.log10(size / width)))) if width > 0 else 4
        estimate, low, high = (number(own[key], digits) for key in ("estimate", "low", "high"))
        kinds = [f["kind"] for f in result["findings"] if name in f["parameters"]]
        status = [_STATUS[kind] for kind in _STATUS if kind in kinds]
        if not own["identified"] and not {"no-effect", "not-separable"} & set(kinds):
            status.insert(0, "not identified")
        rows.append(
            [
                name,
                estimate,
                f"{low} to {high}",
                number(own["nominal"], 4),
                ", ".join(status) or "identified",
            ]
        )
    return Table(["parameter", "estimate", "95% interval", "before", "status"], rows)


def error_table(result: Mapping[str, Any]) -> Table:
    """Return each channel's error on held-out data, before the fit and after it."""
    rows = [
        [
            channel,
            own["unit"],
            number(own["before"]),
            number(own["after"]),
            number(result["noise"].get(channel), 2),
        ]
        for channel, own in result["held_out"].items()
    ]
    return Table(
        ["channel", "unit", "error before", "error after", "sensor noise"],
        rows,
        "Root mean square distance between the log and the simulation, with the original model "
        "and with the calibrated one.",
    )


def _log_table(result: Mapping[str, Any]) -> Table:
    logs = sorted(result["logs"], key=lambda log: not log["notes"])
    shown = logs[:_MOST_LOGS_LISTED]
    rows = [
        [log["name"], f"{log['rows']:,}", number(log["seconds"]), " ".join(log["notes"]) or "-"]
        for log in shown
    ]
    more = f"result.json lists {len(logs) - len(shown)} more." if len(shown) < len(logs) else ""
    return Table(["log", "rows", "seconds", "notes from reading it"], rows, more)


def _usage(run: RunFolder, samples: int) -> list[Block]:
    text = f"posterior.csv holds {samples:,} equally likely sets of parameters."
    lines = ['posterior = spinfit.load_posterior("RUN")', "values = posterior.draw(rng)"]
    if run.has("model.xml"):
        text = f"model.xml is the calibrated model; keep any asset folders beside it. {text}"
        lines.insert(0, 'model = mujoco.MjModel.from_xml_path("RUN/model.xml")')
        lines.append("posterior.apply(model, values)")
    return [Text(f"{text} For domain randomization, draw one an episode:"), Code("\n".join(lines))]
