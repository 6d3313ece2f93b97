"""Experiment design and identification: which motion to run, and what its log says."""

from spinfit.sysid.identification import identify
from spinfit.sysid.log import Log
from spinfit.sysid.planning import design, score_controls
from spinfit.sysid.results import Design, Identification, Posterior
from spinfit.sysid.spec import Spec, load_spec

__all__ = [
    "Design",
    "Identification",
    "Log",
    "Posterior",
    "Spec",
    "design",
    "identify",
    "load_spec",
    "score_controls",
]
