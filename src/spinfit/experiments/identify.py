"""The ``identify`` job: fit a spec to logs, into a run folder with the calibrated model."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict

from spinfit import sysid
from spinfit.errors import SpinfitError
from spinfit.experiments.calibration import EarlierResult, PathLike, open_inputs
from spinfit.experiments.posterior import SavedPosterior, write_posterior
from spinfit.report import write_report
from spinfit.runs import RunFolder
from spinfit.sim.export import MODEL_FILE, Export, export_model
from spinfit.sim.fields import is_delay
from spinfit.sysid.logs import gather_logs
from spinfit.sysid.results import Progress

_CURVES = ("time", "measured", "before", "after", "held_out", "restarts")


def identify(
    spec: sysid.Spec | PathLike,
    logs: sysid.Log | PathLike | Iterable[sysid.Log | PathLike],
    *,
    prior: EarlierResult | None = None,
    search: str = "cma-es",
    effort: float = 1.0,
    window: float | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> RunFolder:
    """Fit the spec's parameters to the logs, with 95% intervals.

    The run holds ``result.json``, the calibrated ``model.xml`` with its assets, the samples that
    :func:`spinfit.load_posterior` reads, and ``report.html``.

    Args:
        spec: A TOML spec, or the same as an object.
        logs: Log files, folders of them, or logs in memory.
        prior: An ``identify`` run on other logs, or its posterior, to go on from.
        search: The global search: ``"cma-es"``, ``"cem"`` or ``"reps"``.
        effort: Scales the budget of simulation steps.
        window: The most seconds to simulate without a restart. By default the data decide.
        seed: The random seed.
        out: The run folder. The default is a new one under ``runs/``.
        overwrite: Replace a run that is already in ``out``.
        progress: Called with the name of the stage and the fraction of the job that is done.
    """
    RunFolder.check_free(out, overwrite=overwrite)
    spec, prior, config = open_inputs(spec, prior, seed)
    used = prior.logs if isinstance(prior, SavedPosterior) else ()
    files, by_digest = gather_logs(logs, spec, used)
    loaded = list(by_digest.values())

    fit = sysid.identify(
        spec,
        loaded,
        prior=prior,
        search=search,
        effort=effort,
        window=window,
        seed=seed,
        progress=progress,
    )
    # The model may live in the run that is about to be replaced.
    export = _export(spec, fit.values)
    config |= {"logs": files, "search": search, "effort": effort, "window": window}
    config["log_digests"] = [*used, *by_digest]
    run = RunFolder.create(out, "identify", config, overwrite=overwrite)
    for name, content in export.files.items():
        run.write_bytes(name, content)
    write_posterior(run, fit.posterior)
    _write_result(run, fit, loaded, export)
    write_report(run.path)
    if spec.model is not None and MODEL_FILE not in export.files:
        raise SpinfitError(f"{export.notes[0]} The rest of the result is in {run.path}.")
    return run


def _export(spec: sysid.Spec, values: Mapping[str, float]) -> Export:
    """Return the calibrated model's files. A failure here must not cost the user the fit."""
    if spec.model is None:
        return Export({}, ())
    fields = {field: values[name] for name, own in spec.parameters.items() for field in own.set}
    delays = [own.bounds[1] for own in spec.parameters.values() if any(map(is_delay, own.set))]
    try:
        return export_model(spec.model, fields, max(delays, default=0.0))
    except SpinfitError as error:
        return Export({}, (f"{MODEL_FILE} was not written. {error}",))


def _write_result(
    run: RunFolder, fit: sysid.Identification, logs: list[sysid.Log], export: Export
) -> None:
    run.write_arrays(
        "curves.safetensors",
        {
            f"{index}/{part}": getattr(curves, part)
            for index, curves in enumerate(fit.curves)
            for part in _CURVES
        },
    )
    index = [{"log": c.log, "channel": c.channel, "unit": c.unit} for c in fit.curves]
    run.write_json("curves.json", index)
    exported = [{"kind": "export", "message": note, "parameters": []} for note in export.notes]
    result = {
        "parameters": {name: asdict(parameter) for name, parameter in fit.parameters.items()},
        "findings": [*map(asdict, fit.findings), *exported],
        "correlation": fit.correlation,
        "noise": fit.noise,
        "held_out": {channel: asdict(error) for channel, error in fit.held_out.items()},
        "logs": [
            {"name": log.name, "rows": len(log.time), "seconds": log.time[-1], "notes": log.notes}
            for log in logs
        ],
        "segments": fit.segments,
        "effort": asdict(fit.effort),
    }
    run.write_json("result.json", result)
