"""Every hyperparameter. The defaults are those for an env that we know nothing about."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from spinfit.errors import SpinfitError, check_name

Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """What every learner has. A round is ``rollout`` steps of ``envs`` envs, then learning."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    steps: PositiveInt
    """The budget of env steps. Training takes the whole rounds that fit in it."""
    envs: PositiveInt = 8
    rollout: PositiveInt
    batch: PositiveInt
    """Samples in one gradient step."""
    hidden: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (64, 64)
    activation: Literal["relu", "tanh"]
    discount: Share = 0.98
    actor_rate: PositiveFloat = 1e-3
    critic_rate: PositiveFloat = 2e-3
    anneal: bool = True
    """Lower the learning rates to zero over the run."""
    geometric: bool = True
    """Show the networks the rotations that the env declares: see :mod:`spinfit.learn.features`."""
    on_manifold: bool = True
    """Explore those rotations as turns: see :mod:`spinfit.learn.commands`."""
    normalize: bool = True
    """Scale observations and rewards by their running moments."""

    @property
    def round_steps(self) -> int:
        """Env steps in one round."""
        return self.envs * self.rollout

    @property
    def rounds(self) -> int:
        """Rounds in the whole run."""
        return self.steps // self.round_steps


class PPOSettings(Settings):
    """Proximal policy optimisation."""

    steps: PositiveInt = 200_000
    rollout: PositiveInt = 125
    batch: PositiveInt = 250
    activation: Literal["relu", "tanh"] = "tanh"
    epochs: PositiveInt = 10
    clip: PositiveFloat = 0.2
    gae: Share = 0.9
    entropy: NonNegativeFloat = 0.0
    """Weight of the entropy bonus."""
    initial_log_std: float = -0.5
    max_gradient_norm: PositiveFloat = 0.5


class OffPolicySettings(Settings):
    """What SAC and TD3 share."""

    steps: PositiveInt = 50_000
    rollout: PositiveInt = 5
    batch: PositiveInt = 256
    activation: Literal["relu", "tanh"] = "relu"
    updates_per_step: PositiveFloat = 0.5
    warmup: NonNegativeInt = 1_000
    """Steps of uniform actions before learning starts, up to a quarter of the run."""
    replay_size: PositiveInt = 1_000_000
    target_rate: Share = 0.02
    """How far the target networks move toward the trained ones in an update."""
    her: Share = 0.8
    """Share of replayed steps that get a later achieved goal, on envs that can score one."""

    @property
    def updates(self) -> int:
        """Gradient steps in one round."""
        return max(1, round(self.updates_per_step * self.round_steps))

    @property
    def warmup_steps(self) -> int:
        """The warm-up that this run's length leaves room for."""
        return min(self.warmup, self.steps // 4)


class SACSettings(OffPolicySettings):
    """Soft actor-critic."""

    initial_temperature: PositiveFloat = 0.1
    target_entropy: float = -1.0
    """For each entry of a command."""


class TD3Settings(OffPolicySettings):
    """Twin delayed deep deterministic policy gradient."""

    noise: NonNegativeFloat = 0.2
    uniform_share: Share = 0.1
    """Share of steps whose action is drawn uniformly."""
    target_noise: NonNegativeFloat = 0.1
    target_noise_clip: NonNegativeFloat = 0.5
    actor_delay: PositiveInt = 2
    saturation_penalty: NonNegativeFloat = 1e-3
    """Weight on the actor's squared outputs before tanh, where a saturated one gets no gradient."""


SETTINGS: dict[str, type[Settings]] = {"ppo": PPOSettings, "sac": SACSettings, "td3": TD3Settings}


def make_settings(algo: str, values: Mapping[str, Any]) -> Settings:
    """Return checked settings, with rounds shortened if whole ones would waste the budget."""
    check_name("algorithm", algo, SETTINGS)
    for name in values:
        check_name(f"{algo} setting", name, SETTINGS[algo].model_fields)
    try:
        settings = SETTINGS[algo](**values)
    except ValidationError as error:
        first = error.errors()[0]
        raise SpinfitError(f"{first['loc'][0]} = {first['input']!r}: {first['msg']}.") from None
    if settings.steps < settings.envs:
        raise SpinfitError(f"{settings.steps} steps are fewer than one for each of the envs.")
    each_env = settings.steps // settings.envs
    rollout = min(settings.rollout, each_env)
    if each_env % rollout > 0.02 * each_env:
        rollout = min(range(rollout, rollout // 2, -1), key=lambda length: each_env % length)
    return settings.model_copy(update={"rollout": rollout})
