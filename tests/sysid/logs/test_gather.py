import pytest

from spinfit.errors import SpinfitError
from spinfit.sysid.logs import gather_logs


def test_no_measurement_counts_twice(tmp_path, lines, make_spec):
    for name, rows in {"a/log.csv": lines, "a/same.csv": lines, "b/log.csv": lines[:-1]}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join(rows))
    _, logs = gather_logs([tmp_path / "a", tmp_path / "b"], make_spec())
    first, second = logs.values()
    assert (first.name, second.name) == (str(tmp_path / "a/log.csv"), str(tmp_path / "b/log.csv"))
    assert first.notes == ("Its copy same.csv was left out.",)
    with pytest.raises(SpinfitError, match="already part of the prior"):
        gather_logs(second, make_spec(), used=logs)
