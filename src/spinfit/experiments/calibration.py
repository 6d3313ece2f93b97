"""What the ``design`` and ``identify`` jobs share: their inputs, and the record of them."""

import os
from pathlib import Path
from typing import Any

from spinfit.errors import SpinfitError
from spinfit.experiments.posterior import load_posterior
from spinfit.runs import RunFolder
from spinfit.sysid.results import Posterior
from spinfit.sysid.spec import Spec, load_spec

PathLike = str | os.PathLike[str]
EarlierResult = Posterior | RunFolder | PathLike


def check_seed(seed: int) -> None:
    """Raise unless NumPy takes ``seed``."""
    if seed < 0:
        raise SpinfitError(f"seed must be at least 0, not {seed}.")


def open_inputs(
    spec: Spec | PathLike, prior: EarlierResult | None, seed: int
) -> tuple[Spec, Posterior | None, dict[str, Any]]:
    """Return the spec, the prior, and the part of the run's config that describes them."""
    check_seed(seed)
    if not isinstance(spec, Spec) and Path(spec).suffix.lower() in (".xml", ".urdf"):
        raise SpinfitError(f"{spec} is a model. `spinfit init` writes the spec that goes here.")
    loaded = spec if isinstance(spec, Spec) else load_spec(Path(spec))
    source: Any = prior.path if isinstance(prior, RunFolder) else prior
    if prior is not None and not isinstance(prior, Posterior):
        prior = load_posterior(prior)
    elif prior is not None:
        source = "given in Python"

    simulator = loaded.simulator
    if simulator is not None and not isinstance(simulator, str):
        named = simulator if hasattr(simulator, "__qualname__") else type(simulator)
        simulator = f"{named.__module__}:{named.__qualname__}"
    config = {
        "spec_file": None if isinstance(spec, Spec) else spec,
        "spec": loaded.model_dump(exclude={"simulator"}) | {"simulator": simulator},
        "prior": source,
        "seed": seed,
    }
    return loaded, prior, config
