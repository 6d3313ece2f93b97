"""Active system identification: explore the real system once, identify it, and act."""

from spinfit.asid.system import RealSystem

__all__ = ["RealSystem"]
