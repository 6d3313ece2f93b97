"""The act stage: choose a skill's action against posterior samples, and carry it out."""

import mujoco
import numpy as np

from spinfit.asid.ppo import train_ppo
from spinfit.asid.system import RealSystem, read_sensors
from spinfit.asid.tasks import task_spec
from spinfit.envs.arm import GRIPPER_WIDTH
from spinfit.envs.scenes import get_task
from spinfit.envs.scenes.build import model_scene
from spinfit.envs.scenes.task import Channels
from spinfit.errors import SpinfitError, check_name
from spinfit.learn.protocols import FLAT, EnvSpec, Observation, Step
from spinfit.learn.settings import PPOSettings
from spinfit.sim.mujoco_simulator import MujocoSimulator
from spinfit.sim.simulator import Layout
from spinfit.sysid import Posterior
from spinfit.sysid.prior import latin_hypercube
from spinfit.sysid.search import make_search

PLANNERS = ("cem", "ppo")

_POPULATION, _GENERATIONS = 12, 4
# A narrow posterior is stood for by few samples, and one as wide as the prior by many.
_FEWEST_SAMPLES, _MOST_SAMPLES = 2, 32
_PPO = PPOSettings(
    steps=6400, envs=64, rollout=1, batch=32, hidden=(16,), actor_rate=0.02, critic_rate=0.02
)
_CHECKS = 200
# Readings that are averaged to find the objects before the arm moves.
_GLANCES = 25


class Planner:
    """Plans and performs the skill of one built-in task."""

    def __init__(self, name: str, threads: int | None = None) -> None:
        task = get_task(name)
        if task.skill is None:
            raise SpinfitError(f"{name} ends with identification: it has nothing to carry out.")
        self.skill = task.skill
        with task_spec(name) as spec:
            self._unknowns = {key: spec.parameters[key] for key in task.unknowns}
        self._simulator = MujocoSimulator(
            mujoco.MjSpec.from_string(model_scene(task, acting=True)),
            {key: own.set for key, own in self._unknowns.items()},
            task.channels,
            threads=threads,
        )
        self._sensed = Layout(self._simulator.observed.channels[: len(spec.log.observe)])
        self._low, self._high = np.array(list(self.skill.bounds.values())).T

    def plan(
        self, posterior: Posterior, goal: str, planner: str = "cem", seed: int = 0
    ) -> np.ndarray:
        """Return the action, ``(A,)``, that is likeliest to reach ``goal`` under the posterior."""
        check_name("planner", planner, PLANNERS)
        check_name("goal", goal, self.skill.goals)
        samples = self._samples(posterior)
        if planner == "ppo":
            env = _Bandit(self, samples, goal, len(self._low))
            place = (1 + train_ppo(env, _PPO, seed)[0](np.zeros(1))) / 2
        else:
            place = self._cem(samples, goal, np.random.default_rng(seed))
        return self._action(place)

    def chance(self, posterior: Posterior, action: np.ndarray, goal: str) -> float:
        """Return the share of the posterior under which ``action`` succeeds in the model."""
        values = self._samples(posterior)[:_CHECKS]
        places = np.tile((action - self._low) / (self._high - self._low), (len(values), 1))
        return float((self.losses(values, places, goal) < 0.5).mean())

    def losses(self, values: np.ndarray, places: np.ndarray, goal: str) -> np.ndarray:
        """Return a smooth chance of failing for ``n`` tries, with actions in the unit cube."""
        goals = np.full(len(values), self.skill.goals[goal])
        miss = self.skill.rehearse(self._simulator, values, self._action(places), goals)
        return np.nan_to_num(miss**2 / (1 + miss**2), nan=1.0)

    def perform(self, robot: RealSystem, action: np.ndarray) -> None:
        """Reset the robot, find the objects, and run the skill once."""
        robot.reset()
        for command in self.skill.commands(action, self._look(robot)):
            robot.step(command)

    def _samples(self, posterior: Posterior) -> np.ndarray:
        if missing := [name for name in self._unknowns if name not in posterior.names]:
            raise SpinfitError(
                f"the task needs {', '.join(missing)}, and the fit is of "
                f"{', '.join(posterior.names)}."
            )
        return posterior.samples[:, [posterior.names.index(name) for name in self._unknowns]]

    def _action(self, places: np.ndarray) -> np.ndarray:
        return self._low + places * (self._high - self._low)

    def _cem(self, samples: np.ndarray, goal: str, rng: np.random.Generator) -> np.ndarray:
        values = self._representatives(samples)

        def expected(places: np.ndarray) -> np.ndarray:
            tries = np.tile(values, (len(places), 1)), places.repeat(len(values), axis=0)
            return self.losses(*tries, goal).reshape(len(places), -1).mean(axis=1)

        places = latin_hypercube(2 * _POPULATION, len(self._low), rng)
        losses = expected(places)
        search = make_search("cem", places[losses.argmin()], 0.03, _POPULATION, rng)
        for _ in range(_GENERATIONS):
            asked = search.ask()
            found = expected(asked)
            search.tell(asked, found)
            places, losses = np.concatenate([places, asked]), np.concatenate([losses, found])
        best: np.ndarray = places[losses.argmin()]
        return best

    def _representatives(self, samples: np.ndarray) -> np.ndarray:
        """Return the means of equal slices of the samples, cut along the first unknown."""
        low, high = next(iter(self._unknowns.values())).bounds
        share = np.sqrt(12) * samples[:, 0].std() / (high - low)
        count = min(
            len(samples), int(np.clip(share * _MOST_SAMPLES, _FEWEST_SAMPLES, _MOST_SAMPLES))
        )
        slices = np.array_split(samples[samples[:, 0].argsort()], count)
        return np.array([own.mean(axis=0) for own in slices])

    def _look(self, robot: RealSystem) -> Channels:
        layout, readings = self._sensed, []
        for _ in range(_GLANCES):
            robot.step(np.array([*self.skill.home, 0, GRIPPER_WIDTH]))
            readings.append(read_sensors(robot, layout))
        whole = np.array([row for row in readings if np.isfinite(row).all()])
        if not len(whole):
            raise SpinfitError("the robot cannot see the objects, so it was not moved.")
        mean = layout.displace(whole[0], layout.difference(whole[0], whole).mean(axis=0))
        return {name: mean[columns] for name, columns in layout.values.items()}


class _Bandit:
    """A host env of one-step episodes: one try of the skill, under one posterior sample."""

    def __init__(self, planner: Planner, samples: np.ndarray, goal: str, size: int) -> None:
        self.spec = EnvSpec(((FLAT, 1),), (-1.0,) * size, (1.0,) * size)
        self._planner, self._samples, self._goal = planner, samples, goal
        self._nothing = {FLAT: np.zeros((_PPO.envs, 1), np.float32)}

    def reset(self, seed: int) -> Observation:
        self._rng = np.random.default_rng(seed)
        return self._nothing

    def step(self, action: np.ndarray) -> tuple[Step, Observation]:
        values = self._rng.choice(self._samples, len(action))
        reward = 1 - self._planner.losses(values, (1 + action) / 2, self._goal).astype(np.float32)
        ended, ones = np.ones(len(action), bool), np.ones_like(reward)
        return Step(self._nothing, reward, ended, ~ended, np.nan * ones, ones), self._nothing

    def close(self) -> None:
        pass
