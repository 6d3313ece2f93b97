"""What the drivers ask of an env and of a learner."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from spinfit.actions import RotationSlot

if TYPE_CHECKING:
    from spinfit.learn.actor import Actor, ActorWeights
    from spinfit.learn.settings import Settings

Array = Any
Observation = dict[str, Array]

# The key of a flat observation. The other two are those of Gymnasium's goal envs.
FLAT, ACHIEVED, DESIRED = "observation", "achieved_goal", "desired_goal"


@dataclass(frozen=True)
class EnvSpec:
    """The shape of an env as a learner sees it: named flat fields in, actions in [-1, 1] out.

    Attributes:
        fields: Name and width of each field that the networks read.
        action_low: The env's own action for an output of -1.
        action_high: The env's own action for an output of +1.
        slots: The rotations that the env declares, each field with its key.
        relabels: Whether the env can score a transition against another goal, as HER needs.
    """

    fields: tuple[tuple[str, int], ...]
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    slots: tuple[RotationSlot, ...] = ()
    relabels: bool = False

    @property
    def action_size(self) -> int:
        """Width of the policy's output."""
        return len(self.action_low)

    def to_env_action(self, output: np.ndarray) -> np.ndarray:
        """Map outputs in [-1, 1] onto the env's bounds."""
        low, high = np.asarray(self.action_low), np.asarray(self.action_high)
        return np.minimum(np.maximum((high + low) / 2 + (high - low) / 2 * output, low), high)


class Step(NamedTuple):
    """What an env answers to an action. ``observation`` is from before any reset.

    ``success`` is 1, 0, or NaN where the env does not say. ``weight`` is 0 for the false step with
    which some vector envs reset, and otherwise 1.
    """

    observation: Observation
    reward: Array
    terminated: Array
    truncated: Array
    success: Array
    weight: Array


class Transition(NamedTuple):
    """One step of experience. ``action`` is the learner's own record of what it did."""

    observation: Observation
    action: Array
    reward: Array
    next_observation: Observation
    terminated: Array
    truncated: Array
    weight: Array

    @classmethod
    def of(cls, observation: Observation, action: Array, step: Step) -> "Transition":
        """Join an observation and an action with their outcome."""
        ends = step.terminated, step.truncated
        return cls(observation, action, step.reward, step.observation, *ends, step.weight)


class JaxEnv(Protocol):
    """One env as pure functions. The driver batches it, resets it and ends it at ``horizon``."""

    @property
    def spec(self) -> EnvSpec: ...

    @property
    def horizon(self) -> int: ...

    def reset(self, key: Array) -> Any:
        """Return the state that starts an episode."""

    def observe(self, state: Any) -> Observation:
        """Return the observation of a state."""

    def step(self, state: Any, action: Array) -> tuple[Any, Array, Array, Array]:
        """Return the next state, the reward, whether it terminated and whether it succeeds."""


class JaxGoalEnv(JaxEnv, Protocol):
    """A JAX env whose spec says that it relabels."""

    def relabel(self, batch: Transition, goal: Array, infos: None) -> tuple[Array, Array]:
        """Return the reward and the termination that ``batch`` would have had with ``goal``."""


class HostEnv(Protocol):
    """A batch of envs stepped from Python, with NumPy arrays that have the batch axis first."""

    @property
    def spec(self) -> EnvSpec: ...

    def reset(self, seed: int) -> Observation:
        """Start an episode in every env."""

    def step(self, action: np.ndarray) -> tuple[Step, Observation]:
        """Return the outcome, and what to act on next: a new episode's start where one ended."""

    def close(self) -> None:
        """Release the envs."""


class HostGoalEnv(HostEnv, Protocol):
    """A host env whose spec says that it relabels."""

    @property
    def infos(self) -> np.ndarray:
        """One object for each env from the last step, which ``relabel`` gets back."""

    def relabel(
        self, batch: Transition, goal: np.ndarray, infos: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the reward and the termination that ``batch`` would have had with ``goal``."""


class Episodes(NamedTuple):
    """The return of each episode, and whether it ended in success (NaN if the env does not say)."""

    returns: np.ndarray
    success: np.ndarray


class Learner(Protocol):
    """A hashable value with pure functions of a state, which counts its env ``steps``."""

    @property
    def settings(self) -> "Settings": ...

    @property
    def actor(self) -> "Actor": ...

    def init(self, rng: np.random.Generator) -> Any:
        """Return the starting state, as NumPy arrays."""

    def act(self, state: Any, observation: Observation, noise: Array) -> tuple[Array, Array]:
        """Return exploring actions in [-1, 1], and what to record of them in a transition.

        ``noise`` is standard normal, ``[envs, action_size + 1]``.
        """

    def update(self, state: Any, fresh: Transition, replayed: Any, key: Array) -> Any:
        """Learn from a round's ``[rollout, envs]`` steps and ``[updates, batch]`` replayed ones."""

    def value(self, state: Any, observation: Observation) -> Array:
        """Return the critic's estimate of the discounted return, in the env's units."""

    def actor_weights(self, state: Any) -> "ActorWeights":
        """Return what the actor needs to act without exploring."""
