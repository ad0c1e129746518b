"""From a series of memory readings to a rate of growth."""

import itertools
from collections.abc import Sequence

Readings = Sequence[tuple[float, int, int]]  # step or second, live bytes, resident bytes

ALLOCATOR_SLACK = 4e6  # bytes by which resident memory wanders while nothing leaks
SCRIPT_SLACK = 64e3  # the same, for the lowest readings of a script
UNSEEN = 32e3  # bytes that a script can take from pages which are resident already
FEWEST_READINGS = 24


def of_steps(readings: Readings) -> float | None:
    """KB a step that memory kept growing by in *both* of the last two stretches.

    Warm-up lies before them, a cache that has filled is flat in the last, and one jump is in
    only one. Resident memory adds what bypasses the allocators, and the holes that a small leak
    leaves in the heap, once it is clear of their noise.
    """
    if len(readings) < 3:
        return None
    rates = [
        max(after[1] - before[1], after[2] - before[2] - ALLOCATOR_SLACK) / (after[0] - before[0])
        for before, after in itertools.pairwise(readings[-3:])
    ]
    return min(rates) / 1000


def of_script(readings: Readings) -> tuple[float, float, float] | None:
    """The same for a script, in KB a second, and the least and the most that it could be.

    Nothing collects its garbage for us, so each stretch counts by its lowest reading. The last
    tenth is left out: that is where a script frees things, or saves them.
    """
    if len(readings) < FEWEST_READINGS:
        return None
    rises, seconds = _rises(readings, (0.42, 0.58, 0.74, 0.9))
    lumps, each = _rises(readings, [tenths / 10 for tenths in range(2, 11)])
    steady = max(min(rises), 0) / seconds
    # Noise counts for less if the growth has lasted all through the run.
    least = steady - SCRIPT_SLACK / (each * len(lumps) if min(lumps) > 0 else seconds)
    most = steady + UNSEEN / seconds
    if max(rises) > SCRIPT_SLACK:  # one jump is no leak, but a leak may come in a few lumps
        most = max(most, (sum(lumps) - max(lumps)) / (each * (len(lumps) - 1)))
    late, each = _rises(readings, [twentieths / 20 for twentieths in range(10, 20)])
    # Nor may it have begun only near the end, after a long preparation.
    most = max(most, (sum(late) - max(late) - SCRIPT_SLACK) / (each * (len(late) - 1)))
    return steady / 1000, max(least, 0) / 1000, most / 1000


def _rises(readings: Readings, edges: Sequence[float]) -> tuple[list[int], float]:
    """From each stretch's lowest reading to the next one's, and a stretch's length in seconds."""
    places = [round(len(readings) * edge) for edge in edges]
    lows = [min(reading[2] for reading in readings[a:b]) for a, b in itertools.pairwise(places)]
    seconds = (readings[places[-2]][0] - readings[places[0]][0]) / (len(lows) - 1)
    return [after - before for before, after in itertools.pairwise(lows)], seconds
