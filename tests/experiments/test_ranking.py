import numpy as np
import pytest
from scipy import stats

from spinfit.experiments import ranking
from spinfit.report.ranking import verdict
from spinfit.report.training import bootstrap_band


def rank(returns):
    cells = [{"action": a, "seeds": range(len(r)), "returns": r} for a, r in returns.items()]
    return ranking.rank(cells)


def test_order_intervals_and_ties():
    returns = {"far": [-9, -9.1, -8.9], "best": [1, 2, 3], "near": [0.5, 2, 2.5], "failed": []}
    rows = rank(returns)
    assert [(row["action"], row["tied_with"]) for row in rows] == [
        ("best", ["near"]),
        ("near", ["best"]),
        ("far", []),
    ]
    interval = stats.ttest_1samp(returns["best"], 0).confidence_interval()
    assert (rows[0]["low"], rows[0]["high"]) == pytest.approx(tuple(interval))
    assert "over near is not significant" in verdict({"ranking": rows, "optimum": None})


def test_two_actions_differ_when_a_paired_test_says_so():
    rng = np.random.default_rng(0)
    for _ in range(100):
        a, b = rng.normal(0, 1, 4), rng.normal(2, 2, 6)
        differ = stats.ttest_rel(a, b[:4]).pvalue < 0.05
        assert differ == (not rank({"a": a, "b": b})[0]["tied_with"])


def test_many_equal_actions_are_rarely_told_apart():
    rng = np.random.default_rng(0)
    rankings = [rank({name: rng.normal(size=5) for name in "abcdef"}) for _ in range(300)]
    assert np.mean([any(len(row["tied_with"]) < 5 for row in rows) for rows in rankings]) < 0.07


def test_one_seed_shows_no_difference():
    rows = rank({"a": [100.0], "b": [0.0]})
    assert rows[0]["tied_with"] == ["b"]
    assert "one seed" in verdict({"ranking": rows, "optimum": None})


def test_the_bootstrap_band_is_scipys():
    curves = np.random.default_rng(0).normal(size=(12, 3))
    expected = stats.bootstrap((curves,), np.mean, method="percentile", rng=0).confidence_interval
    np.testing.assert_allclose(bootstrap_band(curves), expected, atol=0.06)
