"""Run independent jobs in worker processes, one for each core.

Small networks train several times faster in single-threaded processes than on one process's
threads. A job that raises, or takes its process down with it, costs no other job its result.
"""

import multiprocessing
import os
import signal
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import loky
from loky.backend import get_context

from spinfit.errors import SpinfitError, describe

Job = TypeVar("Job")
Result = TypeVar("Result")
Report = Callable[[float], None]

_progress_queue: Any = None


@dataclass(frozen=True)
class Failure:
    """Why a job gave no result."""

    message: str
    traceback: str = ""


def run_jobs(
    function: Callable[[Job, Report], Result],
    jobs: Sequence[Job],
    progress: Callable[[int, float], None] | None = None,
    workers: int | None = None,
) -> Iterator[tuple[int, Result | Failure]]:
    """Yield each job's index and the result of ``function(job, report)``, as they finish.

    ``report(fraction)`` reaches ``progress(index, fraction)`` in this process. Neighbouring jobs go
    to the same worker, so put those that share compiled code side by side.
    """
    if workers is not None and workers < 1:
        raise SpinfitError(f"workers must be at least 1, not {workers}.")
    count = min(workers or loky.cpu_count(), len(jobs))
    shares = [deque[int]() for _ in range(count)]
    for index in range(len(jobs)):
        shares[index * count // len(jobs)].append(index)
    reports = get_context().SimpleQueue()
    pools = [_start_worker(reports) for _ in range(count)]
    running: dict[Future[Any], tuple[int, int]] = {}

    def submit(worker: int) -> None:
        if longest := max(shares, key=len):
            index = shares[worker].popleft() if shares[worker] else longest.pop()
            running[pools[worker].submit(_call, function, jobs[index], index)] = worker, index

    try:
        for worker in range(count):
            submit(worker)
        while running:
            finished, _ = wait(running, timeout=0.1, return_when=FIRST_COMPLETED)
            while not reports.empty():
                report = reports.get()
                if progress:
                    progress(*report)
            for future in finished:
                worker, index = running.pop(future)
                try:
                    result = future.result()
                except loky.BrokenProcessPool as error:
                    result = Failure("its process crashed, or ran out of memory.", str(error))
                    pools[worker] = _start_worker(reports)
                submit(worker)
                yield index, result
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=bool(running))


def run_all(
    function: Callable[[Job, Report], Result],
    jobs: Sequence[Job],
    progress: Callable[[int, float], None] | None = None,
    workers: int | None = None,
) -> list[Result]:
    """Return the results of :func:`run_jobs` in order, for jobs that are all needed."""
    results: dict[int, Result] = {}
    for index, result in run_jobs(function, jobs, progress, workers):
        if isinstance(result, Failure):
            raise SpinfitError(result.message)
        results[index] = result
    return [results[index] for index in range(len(jobs))]


def _start_worker(reports: Any) -> loky.ProcessPoolExecutor:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "spinfit", "jax")
    defaults = {
        "PJRT_NPROC": "1",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false",
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.1",
        # Workers share a GPU, where JAX would give the first most of the memory.
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    env = {name: os.environ.get(name, value) for name, value in defaults.items()}
    # XLA logs a false alarm about processor features for each program read from the cache.
    # Importing JAX sets this level to 1, so that value is not the user's choice.
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1") == "1":
        env["TF_CPP_MIN_LOG_LEVEL"] = "3"
    return loky.ProcessPoolExecutor(1, initializer=_prepare, initargs=(reports,), env=env)


def _prepare(reports: Any) -> None:
    global _progress_queue
    _progress_queue = reports
    # Ctrl-C reaches every process in the terminal. The parent answers it and stops the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # An env may start processes too. It cannot use loky's way, and forking JAX is not safe.
    multiprocessing.set_start_method("spawn", force=True)


def _call(function: Callable[[Job, Report], Result], job: Job, index: int) -> Result | Failure:
    parent = os.getppid()

    def report(fraction: float) -> None:
        if os.getppid() != parent:
            os._exit(1)
        _progress_queue.put((index, fraction))

    try:
        return function(job, report)
    except Exception as error:
        return Failure(describe(error), traceback.format_exc())
