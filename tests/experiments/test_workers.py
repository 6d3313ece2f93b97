import os
import time

from spinfit import SpinfitError
from spinfit.experiments.workers import Failure, run_jobs


def test_a_job_that_raises_or_crashes_costs_no_other_its_result():
    def work(job, report):
        report(0.5)
        if job == "crash":
            os._exit(9)
        if job == "refuse":
            raise SpinfitError("a plain cause")
        return 6 // job

    reports = []
    jobs = [1, "crash", 2, 0, "refuse", 3]
    results = dict(run_jobs(work, jobs, lambda *report: reports.append(report), workers=2))
    assert [results[index] for index in (0, 2, 5)] == [6, 3, 2]
    assert "crashed" in results[1].message
    assert results[3].message.startswith("ZeroDivisionError")
    assert results[4] == Failure("a plain cause", results[4].traceback)
    assert sorted(reports) == [(index, 0.5) for index in range(6)]


def test_jobs_run_side_by_side(tmp_path):
    def meet(job, report):
        (tmp_path / job).touch()
        for _ in range(3000):
            if len(list(tmp_path.iterdir())) == 2:
                return "met"
            time.sleep(0.01)
        return "alone"

    assert dict(run_jobs(meet, ["a", "b"], workers=2)) == {0: "met", 1: "met"}
