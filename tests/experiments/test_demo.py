import json

from spinfit.cli.main import main
from spinfit.experiments import demo


def test_both_halves_are_on_one_page(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "_COMPARISON", {"algo": "ppo", "steps": 400, "seeds": 1})
    monkeypatch.setattr(demo, "_ACTIONS", ("delta-tangent",))
    monkeypatch.setattr(demo, "_METHODS", ("oracle",))
    monkeypatch.setattr(demo, "_TRIALS", 1)
    main(["demo", "--out", str(tmp_path)])
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["cells"][0]["action"] == "delta-tangent"
    assert result["methods"]["oracle"]["success"] == 1
    page = (tmp_path / "report.html").read_text()
    assert "delta-tangent reached" in page
    assert "balance the rod" in page
    assert str(tmp_path / "report.html") in capsys.readouterr().out
