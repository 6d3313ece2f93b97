"""Gymnasium envs, single or vector, behind the host protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from spinfit.envs.gym_goals import GoalScorer
from spinfit.envs.gym_spaces import check_finite, field_shapes, flat_copy, make_spec
from spinfit.errors import SpinfitError
from spinfit.learn.protocols import ACHIEVED, DESIRED, Observation, Step, Transition
from spinfit.wrappers.declaration import declared_slots, find_attribute

# An env with no time limit would otherwise make evaluation run for ever.
_LONGEST_UNLIMITED_EPISODE = 20_000

# Observation before any reset, reward, terminated, truncated, infos, weight, what to act on next.
_Outcome = tuple[Observation, Any, Any, Any, Sequence[Mapping[str, Any]], Any, Observation]


def make_batch(factory: Callable[[], Any], count: int) -> "GymBatch":
    """Return ``count`` envs from ``factory``, or the one vector env that it makes."""
    first = factory()
    if isinstance(first, VectorEnv):
        return _Vector(first)
    if not isinstance(first, gymnasium.Env):
        raise SpinfitError(f"the factory returned {type(first).__name__}, not a Gymnasium env.")
    envs = [first, *(factory() for _ in range(count - 1))]
    if len({id(env.unwrapped) for env in envs}) < count:
        raise SpinfitError("the factory returned the same env twice. It must make a new one.")
    return _Singles(envs)


class GymBatch(ABC):
    """Checks what the envs return, and scores their goals."""

    fixed_count: int | None = None

    def __init__(self, env: Any, observation_space: Any, action_space: Any, count: int) -> None:
        self._shapes = field_shapes(observation_space)
        self._action_dtype = action_space.dtype
        self._scorer: GoalScorer | None = None
        has_goals = DESIRED in self._shapes and self._shapes.get(ACHIEVED) == self._shapes[DESIRED]
        if has_goals and (reward := _find(env, "compute_reward")):
            terminated = _find(env, "compute_terminated")
            self._scorer = GoalScorer(reward, terminated, self._shapes[DESIRED])
        self.spec = make_spec(self._shapes, action_space, declared_slots(env), bool(self._scorer))
        self._longest = _find(env, "_max_episode_steps") or _LONGEST_UNLIMITED_EPISODE
        self._ages = np.zeros(count, int)
        self._infos: Sequence[Mapping[str, Any]] = ()

    @property
    def infos(self) -> np.ndarray:
        """Each env's last info, copied because an env may reuse it."""
        return np.array(
            [
                {key: v.copy() if isinstance(v, np.ndarray) else v for key, v in info.items()}
                for info in self._infos
            ]
        )

    def reset(self, seed: int) -> Observation:
        """Start an episode in every env."""
        self._ages[:] = 0
        observation = self._reset(seed)
        check_finite(observation, "on reset")
        return observation

    def step(self, action: np.ndarray) -> tuple[Step, Observation]:
        """Return the outcome, and what to act on next: a new episode's start where one ended."""
        outcome = self._step(self.spec.to_env_action(action).astype(self._action_dtype))
        observation, reward, terminated, truncated, self._infos, weight, following = outcome
        if np.size(reward) != len(self._ages):
            raise SpinfitError(f"the env's reward must be one number, not {np.asarray(reward)[0]}.")
        success = [info.get("is_success", info.get("success", np.nan)) for info in self._infos]
        step = Step(
            observation,
            np.array(reward, np.float32).ravel(),
            np.array(terminated, bool).ravel(),
            np.array(truncated, bool).ravel(),
            np.array(success, float).ravel(),
            np.array(weight, np.float32),
        )
        self._ages += 1
        check_finite(observation | {"its reward": step.reward}, "after a step")
        if (ended := step.terminated | step.truncated).any():
            check_finite(following, "on reset")
            self._ages[ended] = 0
        if self._ages.max() > self._longest:
            raise SpinfitError(
                f"an episode has run {self._longest:,} steps without ending. Wrap the env in "
                "gymnasium.wrappers.TimeLimit."
            )
        if self._scorer:
            self._scorer.watch(step)
        return step, following

    def relabel(
        self, batch: Transition, goal: np.ndarray, infos: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the reward and the termination that ``batch`` would have had with ``goal``."""
        assert self._scorer is not None
        return self._scorer.relabel(batch, goal, infos)

    @abstractmethod
    def close(self) -> None:
        """Release the envs."""

    @abstractmethod
    def _reset(self, seed: int) -> Observation: ...

    @abstractmethod
    def _step(self, action: np.ndarray) -> _Outcome: ...


class _Singles(GymBatch):
    def __init__(self, envs: list[gymnasium.Env[Any, Any]]) -> None:
        super().__init__(envs[0], envs[0].observation_space, envs[0].action_space, len(envs))
        self._envs = envs

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _reset(self, seed: int) -> Observation:
        return _stack([self._start(env, seed + index) for index, env in enumerate(self._envs)])

    def _start(self, env: gymnasium.Env[Any, Any], seed: int | None = None) -> Observation:
        observation, _ = env.reset(seed=seed)
        return flat_copy(observation, self._shapes)

    def _step(self, action: np.ndarray) -> _Outcome:
        rows = []
        for env, command in zip(self._envs, action, strict=True):
            observation, reward, terminated, truncated, info = env.step(command)
            observation, info = flat_copy(observation, self._shapes), dict(info)
            following = self._start(env) if terminated or truncated else observation
            rows.append((observation, reward, terminated, truncated, info, 1.0, following))
        observations, reward, terminated, truncated, infos, weight, nexts = zip(*rows, strict=True)
        return _stack(observations), reward, terminated, truncated, infos, weight, _stack(nexts)


class _Vector(GymBatch):
    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env, env.single_observation_space, env.single_action_space, env.num_envs)
        self._env, self.fixed_count = env, env.num_envs
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._resetting = np.zeros(env.num_envs, bool)

    def close(self) -> None:
        self._env.close()

    def _reset(self, seed: int) -> Observation:
        self._resetting[:] = False
        return self._flat(self._env.reset(seed=seed)[0])

    def _step(self, action: np.ndarray) -> _Outcome:
        raw, reward, terminated, truncated, info = self._env.step(action)
        observation, following = self._flat(raw), self._flat(raw)
        infos = [_row(info, index) for index in range(len(action))]
        weight, ended = ~self._resetting, np.logical_or(terminated, truncated)
        if self._mode == AutoresetMode.NEXT_STEP:
            # The step that only resets counts for nothing, and belongs to no episode.
            truncated, self._resetting = np.logical_or(truncated, self._resetting), ended
        elif self._mode == AutoresetMode.SAME_STEP:
            for index in np.flatnonzero(ended):
                for key, value in flat_copy(infos[index]["final_obs"], self._shapes).items():
                    observation[key][index] = value
                infos[index] = infos[index].get("final_info", {})
        elif ended.any():
            following = self._flat(self._env.reset(options={"reset_mask": ended})[0])
        return observation, reward, terminated, truncated, infos, weight, following

    def _flat(self, observation: Any) -> Observation:
        return flat_copy(observation, self._shapes, (self._env.num_envs,))


def _stack(rows: Sequence[Observation]) -> Observation:
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def _row(infos: Mapping[str, Any], index: int) -> dict[str, Any]:
    """Return one env's info. A vector env has a column for each key, masked by ``_key``."""
    row = {}
    for key, column in infos.items():
        if key.startswith("_") or (f"_{key}" in infos and not infos[f"_{key}"][index]):
            continue
        if isinstance(column, Mapping):
            row[key] = _row(column, index)
        else:
            row[key] = column[index] if np.ndim(column) else column
    return row


def _find(env: Any, name: str) -> Any:
    try:
        return find_attribute(env, name)
    except AttributeError:
        return None
