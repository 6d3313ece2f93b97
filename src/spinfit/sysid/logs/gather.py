"""The logs of one fit: from files, folders and memory, with no measurement counted twice."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from spinfit.errors import SpinfitError
from spinfit.sysid.log import Log
from spinfit.sysid.logs.formats import find_logs
from spinfit.sysid.logs.read import read_log
from spinfit.sysid.spec import Spec

Source = Log | str | os.PathLike[str]


def gather_logs(
    sources: Source | Iterable[Source], spec: Spec, used: Collection[str] = ()
) -> tuple[list[Path], dict[str, Log]]:
    """Return the files, and the distinct logs by the digest of their numbers.

    A copy would narrow the intervals for no reason, so it is left out. So would a log that the
    prior has ``used``, which is refused.
    """
    given = [sources] if isinstance(sources, Log | str | os.PathLike) else list(sources)
    files = find_logs(source for source in given if not isinstance(source, Log))
    logs = [read_log(file, spec) for file in files] + [s for s in given if isinstance(s, Log)]
    if not logs:
        raise SpinfitError("give at least one log, or a folder of logs.")
    uses = Counter(log.name for log in logs)
    distinct: dict[str, Log] = {}
    for index, log in enumerate(logs):
        if uses[log.name] > 1:
            own = str(files[index]) if index < len(files) else f"{log.name} ({index + 1})"
            log = replace(log, name=own)
        digest = _digest(log)
        if digest in used:
            raise SpinfitError(
                f"{log.name} is already part of the prior, and would count twice. "
                "Give new logs only, or all the logs and no prior."
            )
        if first := distinct.get(digest):
            log = replace(first, notes=(*first.notes, f"Its copy {log.name} was left out."))
        distinct[digest] = log
    return files, distinct


def _digest(log: Log) -> str:
    digest = hashlib.sha256()
    for values in (log.time, *log.controls.values(), *log.observed.values()):
        digest.update(np.asarray(values, float).tobytes())
    return digest.hexdigest()[:16]
