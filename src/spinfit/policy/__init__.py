"""Trained policies, which run on NumPy alone."""

from spinfit.policy.policy import Policy
from spinfit.policy.storage import load_policy, policy_name, read_policy, write_policy

__all__ = ["Policy", "load_policy", "policy_name", "read_policy", "write_policy"]
