import numpy as np
import pytest

from spinfit.sysid.logs import read_log
from spinfit.sysid.spec import Spec


@pytest.fixture
def make_spec():
    def make(**log):
        layout = {
            "controls": {"motor": "u"},
            "observe": {"joint.arm.pos": "angle", "joint.arm.vel": "speed"},
        }
        parameters = {"mass": {"set": "body.arm.mass", "range": (1, 2)}}
        return Spec(model="arm.xml", parameters=parameters, log=layout | log)

    return make


@pytest.fixture
def columns():
    time = np.arange(40) / 100
    signals = {"u": np.cos(3 * time), "angle": np.sin(5 * time), "speed": 5 * np.cos(5 * time)}
    return {name: values.round(6) for name, values in {"time": time, **signals}.items()}


@pytest.fixture
def lines(columns):
    rows = zip(*columns.values(), strict=True)
    return [",".join(columns), *(",".join(f"{value:.6f}" for value in row) for row in rows)]


@pytest.fixture
def read(tmp_path, make_spec):
    """Read text, or a list of lines, as a log."""

    def read(text, **log):
        path = tmp_path / "log.csv"
        path.write_bytes((text if isinstance(text, str) else "\n".join(text) + "\n").encode())
        return read_log(path, make_spec(**log))

    return read


@pytest.fixture
def assert_clean(columns):
    def check(log, rows=slice(None), atol=1e-15):
        found = (log.time, log.controls["motor"], *(v[:, 0] for v in log.observed.values()))
        for actual, expected in zip(found, columns.values(), strict=True):
            np.testing.assert_allclose(actual, expected[rows], rtol=0, atol=atol)

    return check
