"""Rank actions by their seeds' returns, and say which differences could be chance."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

SIGNIFICANCE = 0.05


def rank(returns: Mapping[str, Sequence[float]]) -> list[dict[str, Any]]:
    """Return a row for each action that has returns, the best first.

    ``low`` and ``high`` are the 95% Student interval of the mean over seeds. ``tied_with`` lists
    the actions that it does not differ from, by Welch's test with Holm's correction over all pairs.
    """
    samples = {name: np.asarray(values) for name, values in returns.items() if len(values)}
    order = sorted(samples, key=lambda name: -samples[name].mean())
    p_values = {(a, b): _welch(samples[a], samples[b]) for a, b in combinations(order, 2)}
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


def _welch(first: np.ndarray, second: np.ndarray) -> float:
    """Return the two-sided p-value. One seed is no evidence."""
    if min(len(first), len(second)) < 2:
        return 1.0
    gap = abs(first.mean() - second.mean())
    a, b = _variance_of_mean(first), _variance_of_mean(second)
    if a + b == 0:
        return float(gap == 0)
    freedom = (a + b) ** 2 / (a**2 / (len(first) - 1) + b**2 / (len(second) - 1))
    return float(2 * special.stdtr(freedom, -gap / (a + b) ** 0.5))


def _variance_of_mean(values: np.ndarray) -> float:
    return float(values.var(ddof=1) / len(values))
