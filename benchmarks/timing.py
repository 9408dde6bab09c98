"""The one way in which a call is timed."""

import gc
import time


def best_time(call, most_runs=200, seconds=1.2):
    """The fastest of as many runs as fit in the time, and the call's answer."""
    gc.freeze()
    times, began = [], time.perf_counter()
    while not times or (len(times) < most_runs and time.perf_counter() - began < seconds):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer
