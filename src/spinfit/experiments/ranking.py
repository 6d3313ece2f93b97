"""Rank actions by their seeds' returns, and say which differences could be chance."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

SIGNIFICANCE = 0.05


def rank(cells: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return a row for each cell of ``result.json`` that has returns, the best first.

    ``low`` and ``high`` are the 95% Student interval of the mean over seeds. ``tied_with`` lists
    the actions that it does not differ from, by a t-test with Holm's correction over all pairs.
    The test pairs seeds, since a seed scores every action on the same episodes.
    """
    by_seed = {
        cell["action"]: dict(zip(cell["seeds"], cell["returns"], strict=True))
        for cell in cells
        if cell["seeds"]
    }
    samples = {name: np.array(list(returns.values())) for name, returns in by_seed.items()}
    order = sorted(samples, key=lambda name: -samples[name].mean())
    p_values = {(a, b): _paired_test(by_seed[a], by_seed[b]) for a, b in combinations(order, 2)}
    different = set()
    for place, pair in enumerate(sorted(p_values, key=p_values.__getitem__)):
        if p_values[pair] > SIGNIFICANCE / (len(p_values) - place):
            break
        different.add(frozenset(pair))
    return [
        {
            "action": name,
            **_interval(samples[name]),
            "tied_with": [
                other for other in order if other != name and {name, other} not in different
            ],
        }
        for name in order
    ]


def _interval(values: np.ndarray) -> dict[str, float | None]:
    mean = float(values.mean())
    if len(values) < 2:
        return {"mean": mean, "low": None, "high": None}
    half = special.stdtrit(len(values) - 1, 1 - SIGNIFICANCE / 2) * _variance_of_mean(values) ** 0.5
    return {"mean": mean, "low": mean - half, "high": mean + half}


def _paired_test(first: Mapping[int, float], second: Mapping[int, float]) -> float:
    """Return the two-sided p-value. One seed is no evidence."""
    gaps = np.array([first[seed] - second[seed] for seed in first if seed in second])
    if len(gaps) < 2 or gaps.mean() == 0:
        return 1.0
    error = _variance_of_mean(gaps) ** 0.5
    return float(2 * special.stdtr(len(gaps) - 1, -abs(gaps.mean()) / error)) if error else 0.0


def _variance_of_mean(values: np.ndarray) -> float:
    return float(values.var(ddof=1) / len(values))
