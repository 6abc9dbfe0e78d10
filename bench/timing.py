"""Times several contenders in turns, so that a drift of the machine falls on them all alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

TURN_SECONDS = 0.1
MIN_ROUNDS = 3


@dataclass(frozen=True)
class Timing:
    median_ms: float
    min_ms: float
    calls: int


def settle() -> None:
    """Waits, for half a second at most, until the last contender's workers stop spinning."""
    pause = 0.005
    for _ in range(100):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return


def _turn(call: Callable[[], object], seconds: float) -> list[float]:
    """The first call wakes the threads and fills the caches, so it counts only if it is long."""
    times = []
    start = now = time.perf_counter()
    while now - start < seconds:
        before = now
        call()
        now = time.perf_counter()
        times.append(now - before)
    return times[1:] or times


def interleave(
    calls: Mapping[str, Callable[[], object]], seconds: float, between: Callable[[], None] = settle
) -> dict[str, Timing]:
    """Gives each contender about `seconds` in all, and at least MIN_ROUNDS turns."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    turn_seconds = min(TURN_SECONDS, seconds / MIN_ROUNDS)
    end = time.perf_counter() + seconds * len(calls)
    rounds = 0
    while rounds < MIN_ROUNDS or time.perf_counter() < end:
        for name, call in calls.items():
            between()
            times[name] += _turn(call, turn_seconds)
        rounds += 1
    return {
        name: Timing(1e3 * statistics.median(samples), 1e3 * min(samples), len(samples))
        for name, samples in times.items()
    }
