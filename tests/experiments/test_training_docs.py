import re
from pathlib import Path

from spinfit.learn.settings import SETTINGS

PAGE = (Path(__file__).parents[2] / "docs" / "training.md").read_text()


def test_the_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    assert names["reward"] < 0
    assert (tmp_path / "runs" / "first" / "report.html").exists()


def test_every_setting_is_listed():
    names = {name for settings in SETTINGS.values() for name in settings.model_fields}
    assert {name for name in names if f"`{name}`" not in PAGE} == set()
