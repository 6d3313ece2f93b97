import base64

import numpy as np
import pytest

from spinfit.report import build_page
from spinfit.report.identify import parameter_table, summary
from spinfit.report.page import Plot, to_html
from spinfit.runs import RunFolder


def make_result(parameters, logs=1, findings=()):
    estimate = {"estimate": 1.5, "low": 1.4, "high": 1.6, "identified": True, "nominal": 9.0}
    names = [f"a_rather_long_name_for_parameter_{index}" for index in range(parameters)]
    return {
        "parameters": {name: {**estimate, "range": [1, 2], "log_scale": True} for name in names},
        "findings": [{"kind": kind, "message": kind, "parameters": names[:1]} for kind in findings],
        "correlation": 0.9 ** np.abs(np.subtract.outer(*[np.arange(parameters)] * 2)),
        "noise": {},
        "held_out": {"channel 0": {"unit": "m", "before": np.nan, "after": 0.1}},
        "logs": [
            {"name": f"log{i}", "rows": 9, "seconds": 1, "notes": ["Cut."]} for i in range(logs)
        ],
        "segments": logs,
        "effort": {"seconds": 1.0},
    }


def make_run(path, parameters, logs, channels, rows):
    """Log ``i`` fits worse than log ``i - 1``, and the original model blew up."""
    config = {"spec": {"model": "arm.xml"}, "prior": None, "seed": 0}
    run = RunFolder.create(path, "identify", config)
    run.write_json("result.json", make_result(parameters, logs))
    samples = np.random.default_rng(0).normal(1.5, 0.05, (200, parameters))
    samples[:, 0] = 2.0
    run.write_arrays("posterior.safetensors", {"samples": samples})
    time = np.linspace(0, 1, rows)
    truth = np.sin(np.outer(time, [5, 9]))
    index, arrays = [], {}
    for log in range(logs):
        for channel in range(channels):
            parts = {
                "time": time,
                "measured": np.where(np.arange(rows)[:, None] % 2, truth, np.nan),
                "before": truth * np.nan,
                "after": truth + 0.001 * log,
                "held_out": time > 0.8,
                "restarts": time[::100],
            }
            arrays |= {f"{len(index)}/{part}": values for part, values in parts.items()}
            index.append({"log": f"log{log}", "channel": f"channel {channel}", "unit": "m"})
    run.write_arrays("curves.safetensors", arrays)
    run.write_json("curves.json", index)
    return run


@pytest.mark.parametrize(
    ("parameters", "logs", "channels", "rows", "labels"),
    [
        (1, 1, 1, 50_000, ["time (s) in log0"]),
        (30, 128, 14, 100, ["log63, the typical log", "log127, the worst log"]),
    ],
)
def test_the_report_stays_small_at_any_size(parameters, logs, channels, rows, labels, tmp_path):
    page = build_page(make_run(tmp_path, parameters, logs, channels, rows))
    plots = [block for section in page.sections for block in section.blocks if type(block) is Plot]
    drawn = "".join(base64.b64decode(plot.uri.partition(",")[2]).decode() for plot in plots)
    assert all(label in drawn for label in labels)
    assert page.sections[0].title == "Findings"
    assert len(page.sections[0].blocks) <= 3
    assert len(to_html(page)) < 600_000


def test_a_model_that_cannot_explain_the_data_comes_first():
    first, second, *_ = summary(make_result(2, findings=["data", "on-bound", "mismatch"]))
    assert (first.text, first.level) == ("mismatch", "bad")
    assert second.text == "If the model is right all the same, the data identify 2 of 2 parameters."
    assert second.level == "warning"


def test_an_estimate_has_the_digits_of_its_interval_and_its_status():
    result = make_result(1, findings=["on-bound"])
    (own,) = result["parameters"].values()
    own |= {"estimate": -9.80665123, "low": -9.80691, "high": -9.80642}
    (row,) = parameter_table(result).rows
    assert list(row[1:]) == ["-9.806651", "-9.80691 to -9.80642", "9", "on a bound"]
