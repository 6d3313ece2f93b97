"""Named sets of hyperparameters.

``paper`` follows Schuck, Samy and Schoellig (2026). They tuned each representation separately and
publish ranges; these are their values for tangent actions, with the discount from mid-range and
the smallest batch. What they leave unstated keeps spinfit's default.
"""

from typing import Any

from spinfit.actions import RotationAction
from spinfit.envs.registry import Env, built_in
from spinfit.errors import check_name

PRESETS = ("default", "paper", "paper-cpu")

_PLAIN = {"envs": 32} | dict.fromkeys(("geometric", "on_manifold", "normalize", "anneal"), False)
_OFF_POLICY = _PLAIN | {"steps": 128_000, "hidden": (256, 256, 256), "batch": 2048, "discount": 0.9}
_PAPER: dict[str, dict[str, Any]] = {
    "ppo": _PLAIN
    | {"steps": 400_000, "rollout": 100, "epochs": 20, "batch": 400, "discount": 0.91}
    | {"actor_rate": 9e-4, "critic_rate": 2e-3, "clip": 0.13, "gae": 0.8, "entropy": 0.013},
    "sac": _OFF_POLICY | {"updates_per_step": 0.2, "target_entropy": -1.0},
    "td3": _OFF_POLICY
    | {"updates_per_step": 0.1, "uniform_share": 0.3, "target_noise": 0.1, "saturation_penalty": 0},
}


def preset_action(preset: str) -> dict[str, Any]:
    """Return the preset's fields of :class:`RotationAction`. The paper's table is uncentred."""
    check_name("preset", preset, PRESETS)
    return {} if preset == "default" else {"centering": "none"}


def preset_settings(
    preset: str, env: Env, algo: str, action: RotationAction, reward: str | None
) -> dict[str, Any]:
    """Return the settings in which the preset departs from the algorithm's defaults."""
    check_name("algorithm", algo, _PAPER)
    if preset == "default":
        entry = built_in(env)
        return dict(entry.tuned(algo, str(reward))) if entry else {}
    values = dict(_PAPER[algo])
    if algo == "ppo":
        return values | ({"initial_log_std": -2.0} if action.name.endswith("euler") else {})
    if reward == "dense":
        values["her"] = 0.0
    if preset == "paper-cpu":
        values |= {"hidden": (64, 64), "batch": 256}
    return values
