"""The idealized rotation task of Schuck, Samy and Schoellig (2026): turn to a goal orientation.

Start and goal are uniform on SO(3). Each step moves along the geodesic toward the commanded
orientation, by at most ``max_angle``. The functions take NumPy and JAX arrays alike.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spinfit import so3
from spinfit.actions import OrientationField, RotationAction, RotationSlot
from spinfit.envs.task import BuiltIn, Task
from spinfit.errors import check_name
from spinfit.learn.protocols import ACHIEVED, DESIRED, FLAT, Array, EnvSpec, Observation, Transition

REWARDS = ("dense", "sparse")
HORIZON = 50
TOLERANCE = 0.1
"""The goal is reached within this many radians."""


class State(NamedTuple):
    """Both are xyzw quaternions."""

    orientation: Array
    goal: Array


@dataclass(frozen=True)
class Rotation:
    """The task as pure functions.

    The dense reward is minus the angle to the goal after the step, in radians. The sparse one is 0
    at the goal and -1 elsewhere.
    """

    action: RotationAction
    reward: str = "dense"
    horizon: int = HORIZON

    def __post_init__(self) -> None:
        check_name("reward", self.reward, REWARDS)

    @property
    def spec(self) -> EnvSpec:
        """The networks skip ``achieved_goal``, which repeats ``observation``."""
        fields = (OrientationField("matrix", key=key) for key in (FLAT, DESIRED))
        return EnvSpec(
            fields=((FLAT, 9), (DESIRED, 9)),
            action_low=(-1.0,) * self.action.size,
            action_high=(1.0,) * self.action.size,
            slots=(RotationSlot(0, self.action, *fields),),
            relabels=True,
        )

    def reset(self, key: Any) -> State:
        """Draw a start and a goal from a JAX key or a NumPy generator."""
        return State(*so3.uniform(key, 2))

    def observe(self, state: State) -> Observation:
        """Return both orientations as row-major flattened matrices."""
        orientation, goal = (so3.to_matrix(quaternion).reshape(9) for quaternion in state)
        return {FLAT: orientation, ACHIEVED: orientation, DESIRED: goal}

    def step(self, state: State, action: Array) -> tuple[State, Array, Array, Array]:
        """Return the next state, the reward, termination (never) and success."""
        state = State(self.action.decode(action, state.orientation), state.goal)
        angle = so3.distance(*state)
        return state, self._reward(angle), angle < 0, angle <= TOLERANCE

    def goal_reward(self, achieved: Array, desired: Array) -> Array:
        """Return the reward for ``[..., 9]`` goals."""
        matrices = (goal.reshape(*goal.shape[:-1], 3, 3) for goal in (achieved, desired))
        return self._reward(so3.distance(*map(so3.from_matrix, matrices)))

    def relabel(self, batch: Transition, goal: Array, infos: None) -> tuple[Array, Array]:
        """Return the reward and the termination that ``batch`` would have had with ``goal``."""
        return self.goal_reward(batch.next_observation[ACHIEVED], goal), batch.terminated

    def optimal_return(self) -> float:
        """Return the mean return of turning straight to the goal at full speed.

        The starting angle t has density (1 - cos t) / pi. Once a has been covered, the mean angle
        left is ((pi - a)^2 / 2 + 1 + cos a) / pi, and some is left with chance
        (pi - a + sin a) / pi.
        """
        covered = self.action.max_angle * np.arange(1, self.horizon + 1)
        if self.reward == "dense":
            a = np.minimum(covered, np.pi)
            return -float(np.sum((np.pi - a) ** 2 / 2 + 1 + np.cos(a)) / np.pi)
        a = np.minimum(covered + TOLERANCE, np.pi)
        return -float(np.sum(np.pi - a + np.sin(a)) / np.pi)

    def _reward(self, angle: Array) -> Array:
        return -angle if self.reward == "dense" else (angle <= TOLERANCE) - 1.0


def _task(action: RotationAction, reward: str) -> Task:
    env = Rotation(action, reward)
    return Task(env.spec, action, jax_env=env, optimum=env.optimal_return())


def _tuned(algo: str, reward: str) -> dict[str, Any]:
    # No goal is more than ten steps away, so a short horizon loses nothing and is quick to learn.
    if algo == "ppo":
        return {"steps": 400_000, "envs": 40, "rollout": 50, "discount": 0.8, "gae": 0.5}
    shared = {"steps": 128_000, "envs": 32, "updates_per_step": 0.1, "discount": 0.8}
    quick_td3 = {"actor_delay": 1, "target_rate": 0.05, "noise": 0.1, "target_noise": 0.03}
    return shared | quick_td3 if algo == "td3" else shared


BUILT_IN = BuiltIn(_task, REWARDS, _tuned)
