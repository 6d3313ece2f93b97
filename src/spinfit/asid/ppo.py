"""PPO on envs whose episodes all take exactly one rollout."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from spinfit.learn.protocols import EnvSpec, HostEnv, Observation, Step
from spinfit.learn.settings import PPOSettings
from spinfit.policy import Policy


@dataclass
class _Metered:
    """Keeps the rewards, so that the learning curve costs no episodes of its own."""

    env: HostEnv
    rewards: list[float] = field(default_factory=list)

    @property
    def spec(self) -> EnvSpec:
        return self.env.spec

    def reset(self, seed: int) -> Observation:
        return self.env.reset(seed)

    def step(self, action: np.ndarray) -> tuple[Step, Observation]:
        step, observation = self.env.step(action)
        self.rewards.append(float(step.reward.mean()))
        return step, observation

    def close(self) -> None:
        self.env.close()


def train_ppo(
    env: HostEnv, settings: PPOSettings, seed: int, progress: Callable[[float], None] | None = None
) -> tuple[Policy, np.ndarray]:
    """Return the deterministic policy, and the mean return of each round's episodes."""
    # Imported here, so that running a saved policy never loads JAX.
    import jax

    from spinfit.learn.host_driver import HostDriver
    from spinfit.learn.ppo import PPO

    metered, learner = _Metered(env), PPO(env.spec, settings)
    driver = HostDriver(metered, env, learner, np.random.default_rng(seed))
    for done in range(1, settings.rounds + 1):
        driver.advance(1)
        if progress:
            progress(done / settings.rounds)
    weights = learner.actor_weights(jax.tree.map(np.array, driver.state))
    return Policy(learner.actor, weights), np.reshape(metered.rewards, (settings.rounds, -1)).sum(1)
