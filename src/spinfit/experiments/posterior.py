"""A fit's posterior samples: for domain randomization, and as the prior of the next job."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np
import polars as pl

from spinfit.errors import SpinfitError, check_name
from spinfit.runs import RunFolder
from spinfit.sim.export import apply_values
from spinfit.sysid.logs.names import as_text
from spinfit.sysid.results import Posterior

_FILE = "posterior.safetensors"


@dataclass(frozen=True, kw_only=True)
class SavedPosterior(Posterior):
    """A run's posterior, with the addresses of the model's ``fields`` that each parameter sets,
    and a digest of each of the ``logs`` that went into it."""

    fields: Mapping[str, tuple[str, ...]]
    logs: tuple[str, ...] = ()

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        """Return one sample, by name. Whole samples keep the parameters' correlations."""
        row = self.samples[rng.integers(len(self.samples))]
        return dict(zip(self.names, row.tolist(), strict=True))

    def apply(self, model: mujoco.MjModel, values: Mapping[str, float]) -> None:
        """Set parameters, such as those from :meth:`draw`, in the run's loaded ``model.xml``."""
        for name in values:
            check_name("parameter", name, self.names)
        apply_values(model, {field: values[name] for name in values for field in self.fields[name]})


def load_posterior(run: RunFolder | str | os.PathLike[str]) -> SavedPosterior:
    """Return the posterior of a finished ``identify`` run."""
    folder = run if isinstance(run, RunFolder) else RunFolder.open(run)
    if folder.job != "identify":
        raise SpinfitError(f"{folder.path} is a run of `{folder.job}`. Give one of `identify`.")
    result = folder.read_json("result.json")
    parameters = folder.config["spec"]["parameters"]
    return SavedPosterior(
        tuple(result["parameters"]),
        folder.read_arrays(_FILE)["samples"],
        result["noise"],
        fields={name: tuple(parameter["set"]) for name, parameter in parameters.items()},
        logs=tuple(folder.config["log_digests"]),
    )


def write_posterior(run: RunFolder, posterior: Posterior) -> None:
    """Write the samples for :func:`load_posterior`, and as a table for other tools."""
    run.write_arrays(_FILE, {"samples": posterior.samples})
    columns = dict(zip(map(as_text, posterior.names), posterior.samples.T, strict=True))
    run.write_text("posterior.csv", pl.DataFrame(columns).write_csv())
