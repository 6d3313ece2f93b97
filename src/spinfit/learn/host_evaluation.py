"""Score a policy on host envs, with NumPy alone."""

from collections.abc import Callable

import numpy as np

from spinfit.learn.protocols import Episodes, HostEnv, Observation


def evaluate_host(
    env: HostEnv, act: Callable[[Observation], np.ndarray], episodes: int, rng: np.random.Generator
) -> Episodes:
    """Run fresh episodes. Each env runs an equal share, or short episodes would count for more."""
    observation = env.reset(int(rng.integers(2**31)))
    count = len(next(iter(observation.values())))
    remaining = (episodes + np.arange(count)) // count
    running_return = np.zeros(count)
    finished: list[tuple[float, float]] = []
    while remaining.any():
        step, observation = env.step(act(observation))
        running_return += step.weight * step.reward
        ended = (step.terminated | step.truncated) & (step.weight > 0)
        counted = ended & (remaining > 0)
        finished += zip(running_return[counted], step.success[counted], strict=True)
        remaining -= counted
        running_return[ended] = 0
    return Episodes(*np.array(finished).T)
