"""Score a Gymnasium goal env's steps against other goals, for HER."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spinfit.errors import SpinfitError
from spinfit.learn.protocols import ACHIEVED, DESIRED, Step, Transition

GoalFunction = Callable[[np.ndarray, np.ndarray, Any], Any]

_ROWS_CHECKED = 32


class GoalScorer:
    """Calls ``compute_reward`` and, where the env has it, ``compute_terminated``.

    Without the second, termination is read from what the env has done. If episodes end at rewards
    above any at which one has gone on, the env ends at success, and so does a relabelled step
    with such a reward. Other endings, such as a crash, stay where they were.
    """

    def __init__(
        self, reward: GoalFunction, terminated: GoalFunction | None, shape: tuple[int, ...]
    ) -> None:
        self._reward = _Batched(reward, shape)
        self._terminated = terminated and _Batched(terminated, shape)
        self._best_that_went_on = self._best_that_ended = -np.inf
        self._calls = 0

    def watch(self, step: Step) -> None:
        """Note the rewards at which episodes ended and went on."""
        real = step.weight > 0
        went_on, ended = step.reward[real & ~step.terminated], step.reward[real & step.terminated]
        self._best_that_went_on = went_on.max(initial=self._best_that_went_on)
        self._best_that_ended = ended.max(initial=self._best_that_ended)

    def relabel(
        self, batch: Transition, goal: np.ndarray, infos: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the reward and the termination that ``batch`` would have had with ``goal``."""
        reward, terminated = batch.reward.copy(), batch.terminated.copy()
        real = batch.weight > 0
        if not real.any():
            return reward, terminated
        achieved, goal, infos = batch.next_observation[ACHIEVED][real], goal[real], infos[real]
        old_goal = batch.observation[DESIRED][real]
        self._calls += 1
        # Checks thin out as the run goes on, so they see every stage of it at almost no cost.
        if checking := self._calls.bit_count() == 1:
            for function in filter(None, (self._reward, self._terminated)):
                function.check_batching(achieved, goal, infos)
        for_old_goal = self._reward(achieved, old_goal, infos)
        if checking:
            _check_reward(for_old_goal, reward[real])
        # What compute_reward leaves out, such as a cost of acting or of a crash, stays.
        reward[real] += self._reward(achieved, goal, infos) - for_old_goal
        if not np.isfinite(reward).all():
            raise SpinfitError("the env's compute_reward returned NaN for a goal that it achieved.")
        if self._terminated:
            # An ending that the old goal does not explain has another cause, and stays.
            ended = terminated & real
            if ended.any():
                rows = ended[real]
                terminated[ended] = (
                    self._terminated(achieved[rows], old_goal[rows], infos[rows]) == 0
                )
            terminated[real] |= self._terminated(achieved, goal, infos) != 0
        elif self._best_that_ended > self._best_that_went_on > -np.inf:
            terminated &= batch.reward <= self._best_that_went_on
            terminated |= reward > self._best_that_went_on
        return reward, terminated


class _Batched:
    """A user's function of two goals, called row by row if it does not take batches."""

    def __init__(self, function: GoalFunction, shape: tuple[int, ...]) -> None:
        self._function, self._shape = function, shape
        self._takes_batches = True

    def __call__(self, achieved: np.ndarray, goal: np.ndarray, infos: np.ndarray) -> np.ndarray:
        call = self._at_once if self._takes_batches else self._by_row
        return call(achieved, goal, infos)

    def check_batching(self, *arguments: np.ndarray) -> None:
        """A function for one goal may fail on a batch or, worse, answer with the wrong numbers."""
        rows = [argument[:_ROWS_CHECKED] for argument in arguments]
        try:
            at_once = self._at_once(*rows)
        except Exception:
            self._takes_batches = False
            return
        try:
            by_row = self._by_row(*rows)
        except Exception:
            return
        self._takes_batches &= bool(_agree(at_once, by_row).all())

    def _at_once(self, achieved: np.ndarray, goal: np.ndarray, infos: np.ndarray) -> np.ndarray:
        shape = (len(goal), *self._shape)
        values = self._function(achieved.reshape(shape), goal.reshape(shape), infos)
        # A constant False is how goal envs say that they never terminate.
        return np.zeros(len(goal)) if values is False else np.reshape(values, len(goal)) * 1.0

    def _by_row(self, achieved: np.ndarray, goal: np.ndarray, infos: np.ndarray) -> np.ndarray:
        shape = (len(goal), *self._shape)
        values = list(map(self._function, achieved.reshape(shape), goal.reshape(shape), infos))
        return np.reshape(values, len(goal)) * 1.0


def _agree(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.isclose(first, second, rtol=1e-3, atol=2e-3)


def _check_reward(recomputed: np.ndarray, given: np.ndarray) -> None:
    """Refuse a reward that is not compute_reward plus other terms, as when a wrapper scales it."""
    x, y = np.unique([recomputed, given], axis=1)
    x, y = x - x.mean(), y - y.mean()
    if _agree(recomputed, given).mean() > 0.75 or x @ x < 1e-12:
        return
    slope = (x @ y) / (x @ x)
    error = np.sqrt(np.mean((y - slope * x) ** 2) / (x @ x))
    if abs(slope - 1) > 0.5 + 4 * error:
        raise SpinfitError(
            f"the env's reward changes by {slope:.2g} for each 1 of its compute_reward, so HER "
            "would learn from the wrong rewards. Make the two agree, or turn HER off with "
            "--set her=0."
        )
