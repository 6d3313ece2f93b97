"""The learned baselines: a network in place of the fit, and exploration rewarded by its error."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spinfit.asid.exploration import (
    Arena,
    ExplorationEnv,
    Training,
    train_in,
)
from spinfit.asid.explorer import Explorer
from spinfit.asid.steering import Limits, embed
from spinfit.learn.network import Layers, forward, init_layers
from spinfit.sim.parameters import ParameterSpace
from spinfit.sysid import Log, Posterior

_HIDDEN, _BATCH, _RATE = (256, 256), 256, 2e-3
# Gradient steps for each batch of fresh episodes, and how many episodes are kept to draw from.
_STEPS, _MEMORY = 12, 100_000
_SAMPLES = 200


class Estimator(NamedTuple):
    """Maps a whole log to each parameter's mean and log deviation, in the unit cube."""

    limits: Limits
    space: ParameterSpace
    layers: Layers
    centre: np.ndarray
    scale: np.ndarray

    def predict(self, inputs: np.ndarray) -> list[np.ndarray]:
        """Return the means and the log deviations, ``(n, P)`` each, for ``n`` summaries."""
        return np.split(forward(self.layers, (inputs - self.centre) / self.scale, "relu"), 2, -1)

    def posterior(self, log: Log, rng: np.random.Generator) -> tuple[np.ndarray, Posterior]:
        """Return the estimate for a log of one exploration episode, and samples around it."""
        limits = self.limits
        readings = np.column_stack([log.observed[name] for name in limits.layout.values])
        commands = np.column_stack([log.controls[name] for name in limits.controls])
        mean, spread = self.predict(_summarise(limits, readings[None, :-1], commands[None, :-1]))
        draws = mean + np.exp(spread) * rng.standard_normal((_SAMPLES, len(self.space)))
        return self.space.from_unit(mean[0]), Posterior(
            self.space.names, self.space.from_unit(draws)
        )


def _summarise(limits: Limits, readings: np.ndarray, commands: np.ndarray) -> np.ndarray:
    """Return, for each decision, the mean of every row's reading and command, and its change."""
    layout, count = limits.layout, len(readings)
    starts = np.arange(0, limits.ticks, limits.stride)
    sizes = np.diff(starts, append=limits.ticks)[:, None]

    def means(rows: np.ndarray) -> np.ndarray:
        return np.add.reduceat(rows, starts, axis=1) / sizes

    anchors = readings[:, starts]
    offsets = layout.difference(anchors.repeat(sizes[:, 0], axis=1), readings)
    smooth = layout.displace(anchors, means(offsets))
    parts = (
        embed(layout, smooth.reshape(-1, layout.size)),
        layout.difference(smooth[:, :-1], smooth[:, 1:]),
        means(commands),
    )
    return np.concatenate([own.reshape(count, -1) for own in parts], axis=1, dtype=np.float32)


class _Trainer:
    """Fits an estimator by Gaussian likelihood to episodes as they arrive, over ``rounds``."""

    def __init__(self, arena: Arena, rounds: int, rng: np.random.Generator) -> None:
        self._arena, self._rounds, self._rng = arena, rounds, rng
        self._done = self._stored = 0
        self._descend = _compile_descent()

    def learn(self, values: np.ndarray, readings: np.ndarray, commands: np.ndarray) -> np.ndarray:
        """Learn from fresh episodes. Returns each one's squared errors from before, ``(n, P)``."""
        from spinfit.learn.optimizer import Trainable

        limits, space = self._arena.limits, self._arena.system.space
        inputs, targets = _summarise(limits, readings, commands), space.to_unit(values)
        if not self._done:
            layers = init_layers(self._rng, (inputs.shape[1], *_HIDDEN, 2 * len(space)), 0.01)
            # The floor keeps an input that is only noise, or still, from being blown up.
            scale = inputs.std(axis=0) + 0.01
            self.estimator = Estimator(limits, space, layers, inputs.mean(axis=0), scale)
            self._network = Trainable.of(layers)
            self._inputs = np.empty((_MEMORY, inputs.shape[1]), np.float32)
            self._targets = np.empty((_MEMORY, len(space)), np.float32)
        errors = (np.clip(self.estimator.predict(inputs)[0], 0, 1) - targets) ** 2

        slots = (self._stored + np.arange(len(inputs))) % _MEMORY
        self._inputs[slots] = (inputs - self.estimator.centre) / self.estimator.scale
        self._targets[slots] = targets
        self._stored += len(inputs)
        rows = self._rng.integers(min(self._stored, _MEMORY), size=(_STEPS, _BATCH))
        rate = _RATE * min((self._done + 1) / 10, 1 - self._done / self._rounds)
        self._network = self._descend(self._network, self._inputs[rows], self._targets[rows], rate)
        layers = [(np.array(weight), np.array(bias)) for weight, bias in self._network.params]
        self.estimator, self._done = self.estimator._replace(layers=layers), self._done + 1
        return errors

    def watch(self, explorer: Explorer, rounds: int, count: int, tick: Callable[[], None]) -> None:
        """Learn from ``rounds`` batches of ``count`` episodes of a finished policy."""
        for _ in range(rounds):
            probes, rollouts = self._arena.start(count, self._rng, alone=True)
            rollouts.run(explorer)
            self.learn(probes.values[:, 0], rollouts.readings, rollouts.commands)
            tick()


def _compile_descent() -> Callable[..., Any]:
    # Imported here, so that using an estimator never loads JAX.
    import jax
    import jax.numpy as jnp

    def loss(layers: Layers, inputs: Any, targets: Any) -> Any:
        mean, spread = jnp.split(forward(layers, inputs, "relu"), 2, -1)
        surprise = 0.5 * ((targets - mean) * jnp.exp(-spread)) ** 2 + spread
        # Weighting by the deviation keeps the hard episodes from being given up on.
        return jnp.mean(jax.lax.stop_gradient(jnp.exp(spread)) * surprise)

    def descend(network: Any, inputs: Any, targets: Any, rate: float) -> Any:
        def step(network: Any, batch: Any) -> tuple[Any, None]:
            return network.descend(jax.grad(loss)(network.params, *batch), rate), None

        return jax.lax.scan(step, network, (inputs, targets))[0]

    return jax.jit(descend)


class _EstimationEnv(ExplorationEnv):
    """An episode earns, at its end, how well an estimator that learns alongside reads it."""

    alone = True

    def __init__(self, arena: Arena, count: int, trainer: _Trainer, scored: np.ndarray) -> None:
        super().__init__(arena, count)
        self._trainer, self._scored = trainer, scored

    def reward(self, rows: np.ndarray) -> np.ndarray:
        rollouts = self.rollouts
        # A whole episode outside costs twice the error of knowing nothing.
        strayed = self.arena.objective.outside(rows[:, 0]) > 0
        penalty = 2 * strayed / self.arena.limits.decisions
        if not rollouts.done:
            return -penalty
        errors = self._trainer.learn(self.probes.values[:, 0], rollouts.readings, rollouts.commands)
        return -np.sqrt(12 * errors[:, self._scored].mean(axis=1)) - penalty


def train_estimator(
    arena: Arena,
    explorer: Explorer | None,
    like: Arena,
    effort: float,
    seed: int,
    progress: Callable[[float], None] = lambda _: None,
) -> tuple[Explorer, Estimator]:
    """Train an estimator for ``explorer`` or, without one, together with a policy that it rewards.

    Either takes as many simulation steps as :func:`train_explorer` does in ``like`` at ``effort``.
    The policy is rewarded for the parameters of ``like``.
    """
    rounds, count = like.rounds(effort), like.simulations
    trainer = _Trainer(arena, rounds, np.random.default_rng([seed, 1]))
    # The last fifth teaches the estimator the finished policy, which no longer acts at random.
    shared = 0 if explorer else max(1, 4 * rounds // 5)
    if explorer is None:
        scored = np.isin(arena.system.space.names, like.system.space.names)
        env = _EstimationEnv(arena, count, trainer, scored)
        training: Training = train_in(env, shared, seed, lambda done: progress(0.8 * done))
        explorer = training.explorer
    later = iter(range(shared + 1, rounds + 1))
    trainer.watch(explorer, rounds - shared, count, lambda: progress(next(later) / rounds))
    return explorer, trainer.estimator
