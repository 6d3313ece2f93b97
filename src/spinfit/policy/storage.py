"""Policies in a run folder: a description as JSON beside the weights as safetensors."""

import os
from dataclasses import asdict
from typing import Any

from spinfit.actions import RotationAction, RotationSlot
from spinfit.errors import SpinfitError, check_name
from spinfit.learn.actor import Actor, ActorWeights
from spinfit.learn.features import Features
from spinfit.learn.moments import Moments
from spinfit.learn.protocols import EnvSpec
from spinfit.policy.policy import Policy
from spinfit.runs import RunFolder


def load_policy(path: str | os.PathLike[str], seed: int = 0, action: str | None = None) -> Policy:
    """Load a policy from a run folder.

    Args:
        path: The run folder.
        seed: Which of the run's seeds, counted from 0.
        action: Which of a comparison's actions. The default is the one that ranked first, and the
            policy's ``action`` says which that is.
    """
    run = RunFolder.open(path)
    if run.job in ("explore", "asid"):
        return read_policy(run, "policy")
    if "seeds" not in run.config or "actions" not in run.config:
        raise SpinfitError(f"{run.path} is a run of `{run.job}`, which has no task policy.")
    seeds = run.config["seeds"]
    if not 0 <= seed < len(seeds):
        raise SpinfitError(f"seed counts this run's seeds, from 0 to {len(seeds) - 1}: not {seed}.")
    if action is None:
        ranking = run.read_json("result.json")["ranking"]
        action = ranking[0]["action"] if ranking else next(iter(run.config["actions"]))
    check_name("action in this run", action, run.config["actions"])
    name = policy_name(action, seeds[seed])
    if not run.has(f"{name}.json"):
        raise SpinfitError(f"seed {seeds[seed]} of {action} did not finish, so it has no policy.")
    return read_policy(run, name)


def policy_name(action: str, seed: int) -> str:
    """Return where a training run keeps the policy of one action and random seed."""
    return f"policies/{action}/seed-{seed}"


def write_policy(run: RunFolder, name: str, policy: Policy) -> None:
    """Write ``name.safetensors``, and then ``name.json``, whose presence means both are there."""
    arrays = {f"moments.{key}": value for key, value in policy.weights.moments._asdict().items()}
    for index, (weight, bias) in enumerate(policy.weights.layers):
        arrays |= {f"layers.{index}.weight": weight, f"layers.{index}.bias": bias}
    run.write_arrays(f"{name}.safetensors", arrays)
    description = {
        "actor": asdict(policy.actor),
        "layers": len(policy.weights.layers),
        "action": policy.action and asdict(policy.action),
    }
    run.write_json(f"{name}.json", description)


def read_policy(run: RunFolder, name: str) -> Policy:
    """Read what :func:`write_policy` wrote."""
    saved, arrays = run.read_json(f"{name}.json"), run.read_arrays(f"{name}.safetensors")
    try:
        features = saved["actor"].pop("features")
        actor = Actor(Features(_spec(features.pop("spec")), **features), **saved["actor"])
        layers = [
            (arrays[f"layers.{index}.weight"], arrays[f"layers.{index}.bias"])
            for index in range(saved["layers"])
        ]
        moments = Moments(*(arrays[f"moments.{key}"] for key in Moments._fields))
        action = saved["action"] and RotationAction(**saved["action"])
    except (KeyError, TypeError) as error:
        raise SpinfitError(f"{run.path / name} is damaged: {error!r}") from error
    return Policy(actor, ActorWeights(layers, moments), action)


def _spec(saved: dict[str, Any]) -> EnvSpec:
    slots = map(RotationSlot.from_dict, saved["slots"])
    fields = tuple((key, width) for key, width in saved["fields"])
    bounds = tuple(saved["action_low"]), tuple(saved["action_high"])
    return EnvSpec(fields, *bounds, tuple(slots), saved["relabels"])
