"""The offset and the scale of a critic's output, so that those of the reward do not matter."""

from typing import NamedTuple

import jax.numpy as jnp

from spinfit.learn.moments import Moments
from spinfit.learn.protocols import Transition


class ValueScale(NamedTuple):
    """Running moments of the reward and of termination."""

    reward: Moments = Moments.unit()
    terminated: Moments = Moments.unit()

    def including(self, steps: Transition) -> "ValueScale":
        """Merge in more steps."""
        return ValueScale(
            self.reward.including(steps.reward, steps.weight),
            self.terminated.including(1.0 * steps.terminated, steps.weight),
        )

    def moments(self, discount: float) -> Moments:
        """Return the best constant value, and the spread of the TD errors that it leaves.

        Subtracting the mean reward would instead change what an early ending is worth.
        """
        constant = self.reward.mean / jnp.maximum(1 - discount * (1 - self.terminated.mean), 1e-3)
        variance = self.reward.variance + (discount * constant) ** 2 * self.terminated.variance
        return Moments(self.reward.seen, constant, self.reward._replace(variance=variance).std ** 2)
