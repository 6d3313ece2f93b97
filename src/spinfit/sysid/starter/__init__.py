"""A commented first spec for a model and, if there is one, a log."""

from spinfit.sysid.starter.document import Starter, write_starter

__all__ = ["Starter", "write_starter"]
