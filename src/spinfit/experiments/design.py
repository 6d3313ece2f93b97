"""The ``design`` job: plan an experiment or score the user's own, into a run folder."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from spinfit import sysid
from spinfit.experiments.calibration import EarlierResult, PathLike, open_inputs
from spinfit.report import write_report
from spinfit.runs import RunFolder
from spinfit.sysid.logs import controls_csv, read_controls
from spinfit.sysid.results import Finding, Progress
from spinfit.sysid.system import System


def design(
    spec: sysid.Spec | PathLike,
    *,
    controls: sysid.Log | PathLike | None = None,
    prior: EarlierResult | None = None,
    objective: str = "a-optimal",
    effort: float = 1.0,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> RunFolder:
    """Plan the controls that teach the most, and predict each parameter's uncertainty after them.

    The run holds ``controls.csv``, ``result.json`` and ``report.html``.

    Args:
        spec: A TOML spec, or the same as an object.
        controls: A control file or a log, to score in place of planning.
        prior: An ``identify`` run, or its posterior, to plan the experiment that follows it.
        objective: ``"a-optimal"``, ``"d-optimal"``, ``"one-step"`` or ``"trace"``.
        effort: Scales the budget of simulation steps.
        seed: The random seed.
        out: The run folder. The default is a new one under ``runs/``.
        overwrite: Replace a run that is already in ``out``.
        progress: Called with the name of the stage and the fraction of the job that is done.
    """
    RunFolder.check_free(out, overwrite=overwrite)
    spec, prior, config = open_inputs(spec, prior, seed)
    system = System(spec, threads=1)
    config |= {"objective": objective, "effort": effort, "controls": None}
    notes: tuple[str, ...] = ()
    if controls is None:
        plan = sysid.design(
            spec, prior=prior, objective=objective, effort=effort, seed=seed, progress=progress
        )
    else:
        config["controls"] = controls.name if isinstance(controls, sysid.Log) else controls
        if not isinstance(controls, sysid.Log):
            controls = read_controls(controls, spec, system.simulator.controls)
        notes = (*controls.notes, *_beyond_limits(system, controls))
        plan = sysid.score_controls(spec, controls, prior=prior, objective=objective, seed=seed)

    table = controls_csv(plan.controls)
    run = RunFolder.create(out, "design", config, overwrite=overwrite)
    run.write_text("controls.csv", table)
    run.write_arrays(
        "curves.safetensors",
        {
            "time": plan.controls.time,
            **{f"control/{name}": values for name, values in plan.controls.controls.items()},
            **{f"predicted/{name}": values for name, values in plan.predicted.items()},
        },
    )
    findings = [*plan.findings, *(Finding("data", note) for note in notes)]
    result = {
        "parameters": {name: asdict(parameter) for name, parameter in plan.parameters.items()},
        "findings": [asdict(finding) for finding in findings],
        "objective": plan.objective,
        "score": plan.score,
        "noise": plan.noise,
        "units": {channel.name: channel.unit for channel in system.observed.channels},
        "controls": list(plan.controls.controls),
        "history": plan.history,
        "effort": asdict(plan.effort),
    }
    run.write_json("result.json", result)
    write_report(run.path)
    return run


def _beyond_limits(system: System, controls: sysid.Log) -> Iterator[str]:
    stated = system.spec.experiment.controls if system.spec.experiment else {}
    for name, limits in zip(
        system.simulator.controls, system.simulator.control_limits, strict=True
    ):
        low, high = stated[name].range if name in stated else limits
        values = np.asarray(controls.controls.get(name, ()))
        if ((values < low) | (values > high)).any():
            yield f"Control {name!r} leaves its range, {low:g} to {high:g}."
