"""Default sizes of things in a robot's state, and which of them stay where they are put."""

import numpy as np

from spinfit.errors import SpinfitError
from spinfit.sim.simulator import Channel, Layout
from spinfit.sysid.schedule import Schedule
from spinfit.sysid.system import System

# How far off a hand-placed object is, and the speed that covers as much in a tenth of a second.
_TYPICAL = {"m": 0.01, "rad": 0.1, "m/s": 0.1, "rad/s": 1.0, "m/s^2": 1.0, "rad/s^2": 10.0}
SETTLING_TIME = 0.25
FORGOTTEN = 0.35


def typical(channel: Channel) -> float:
    """Return a small but noticeable change in a channel, in its unit."""
    return _TYPICAL.get(channel.unit, 0.1)


def state_scale(system: System) -> np.ndarray:
    """Return :func:`typical` for each freedom of the state."""
    layout = system.simulator.state
    return layout.spread([typical(channel) for channel in layout.channels])


def positions(layout: Layout) -> np.ndarray:
    """Return which freedoms are lengths or angles."""
    return layout.spread([channel.unit in ("m", "rad") for channel in layout.channels])


def stated_spread(system: System) -> np.ndarray:
    """Return the spec's start spread for each freedom of the state, NaN where it has none."""
    layout = system.simulator.state
    spread = np.full(layout.freedoms, np.nan)
    for name, stated in system.spec.start.spread.items():
        own = spread[layout.tangents[name]]
        if np.size(stated) not in (1, len(own)):
            raise SpinfitError(f"the start spread of {name} needs 1 or {len(own)} numbers")
        own[:] = stated
    return spread


def start_spread(system: System) -> np.ndarray:
    """Return how far each freedom of an experiment's start may be off, either way."""
    if system.spec.start.spread:
        return np.nan_to_num(stated_spread(system))
    simulator = system.simulator
    spread = state_scale(system) * positions(simulator.state)
    at_rest = Schedule(np.zeros(1), np.zeros(1), simulator.rest_controls[None])
    values = system.space.from_unit(np.full(len(system.space), 0.5))
    # A nudge this small tips nothing over.
    trace = traces(system, values, simulator.start, at_rest, 0.2 * spread)
    return spread * ~(np.linalg.norm(trace, axis=1) < FORGOTTEN)


def traces(
    system: System, values: np.ndarray, start: np.ndarray, schedule: Schedule, nudge: np.ndarray
) -> np.ndarray:
    """Return what is left, a moment later, of a ``nudge`` to each freedom of ``start``.

    Entry ``[i, j]`` is the change in freedom j over the nudge to i, both in typical scales. Next
    to nothing is left for the height of a body on a table, or for a servo's position. A freedom
    whose ``nudge`` is zero is not tried, and its row is infinite.
    """
    layout, scale = system.simulator.state, state_scale(system)
    tried = np.flatnonzero(nudge)
    moves = np.diag(nudge)[tried]
    starts = layout.displace(start, np.concatenate([np.zeros((1, len(nudge))), moves, -moves]))
    ends = system.propagate(
        np.tile(values, (len(starts), 1)), starts, schedule.frozen(), SETTLING_TIME
    )
    left = np.abs(layout.difference(ends[0], ends[1:]) / scale).reshape(2, len(tried), len(nudge))
    result = np.full((len(nudge), len(nudge)), np.inf)
    result[tried] = left.max(axis=0) / (nudge / scale)[tried, None]
    return result
