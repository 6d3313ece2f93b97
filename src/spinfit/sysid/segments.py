"""Multiple shooting: logs cut into stretches that are each simulated from their own start."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spinfit.sysid.recording import Recording
from spinfit.sysid.schedule import Schedule

WHOLE = 2.0
"""A log of up to this many seconds is one event, and is not cut by default."""
_FEWEST_ROWS = 12
_GAP = 4.5  # usual intervals between rows


@dataclass(frozen=True)
class Segment:
    """Rows ``first`` up to ``last`` of recording number ``log``.

    ``joined`` says that it follows the segment before it with no gap in the controls.
    """

    log: int
    first: int
    last: int
    joined: bool
    schedule: Schedule
    measured: np.ndarray


def cut(recordings: Sequence[Recording], window: float, whole: float, lead: float) -> list[Segment]:
    """Cut each log at its gaps, and what is longer than ``whole`` seconds into ``window``s.

    Schedules keep ``lead`` seconds of earlier controls, for delays.
    """
    segments = []
    for log, recording in enumerate(recordings):
        for first, last in _runs(recording):
            edges = _edges(recording, first, last, window, whole)
            segments += [
                _segment(recordings, log, start, end, start != first, lead)
                for start, end in itertools.pairwise(edges)
            ]
    return [own for own in segments if len(own.measured) > 1 and not np.isnan(own.measured).all()]


def merge(
    recordings: Sequence[Recording], segments: Sequence[Segment], factor: int, lead: float
) -> tuple[list[Segment], list[int]]:
    """Join up to ``factor`` neighbours. Also returns the index of each new one's first part."""
    groups: list[list[int]] = []
    for index, segment in enumerate(segments):
        follows = index and segment.joined and segments[index - 1].last == segment.first
        if follows and len(groups[-1]) < factor:
            groups[-1].append(index)
        else:
            groups.append([index])
    heads = [segments[group[0]] for group in groups]
    merged = [
        _segment(recordings, head.log, head.first, segments[group[-1]].last, head.joined, lead)
        for head, group in zip(heads, groups, strict=True)
    ]
    return merged, [group[0] for group in groups]


def _runs(recording: Recording) -> Iterator[tuple[int, int]]:
    """Split where rows are missing while the controls change: what they did there is unknown."""
    intervals = np.diff(recording.time)
    changed = np.diff(recording.controls, axis=0).any(axis=1)
    gaps = (intervals > max(_GAP * np.median(intervals), 0.02)) & (changed | (intervals > WHOLE))
    return itertools.pairwise([0, *(np.flatnonzero(gaps) + 1).tolist(), len(recording.time)])


def _edges(recording: Recording, first: int, last: int, window: float, whole: float) -> list[int]:
    time = recording.time[first:last]
    duration = time[-1] - time[0]
    count = 1 if duration <= whole else min(round(duration / window), len(time) // _FEWEST_ROWS)
    holes = np.isnan(recording.measured[first:last]).sum(axis=1)
    edges = [0]
    # The offset keeps a rounding error in the times from choosing between two rows.
    for row in np.searchsorted(time, np.linspace(time[0], time[-1], count + 1)[1:-1] - 3e-6):
        # Start on a complete row, if there is one close by.
        row += int(np.argmin(holes[row : row + _FEWEST_ROWS // 2]))
        if edges[-1] + 2 <= row <= len(time) - 2:
            edges.append(int(row))
    return [first + edge for edge in (*edges, len(time))]


def _segment(
    recordings: Sequence[Recording], log: int, first: int, last: int, joined: bool, lead: float
) -> Segment:
    recording = recordings[log]
    origin = recording.time[first]
    earliest = max(0, int(np.searchsorted(recording.time, origin - lead, "right")) - 1)
    times, controls = recording.time[earliest:last] - origin, recording.controls[earliest:last]
    if recording.earlier is not None and not earliest:
        times = np.append(times[0] - lead, times)
        controls = np.vstack([recording.earlier, controls])
    schedule = Schedule(recording.time[first:last] - origin, times, controls)
    return Segment(log, first, last, joined, schedule, recording.measured[first:last])
