"""Spread work over threads. The pool is made for each call, since a kept one hangs after `fork`."""

import contextlib
import functools
import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from detmap.base.errors import InputError, shown

Task = TypeVar("Task")
Answer = TypeVar("Answer")

ROWS_PER_THREAD = 20_000  # less work than this does not pay for starting a thread
CONTROL_GROUP = "/sys/fs/cgroup"


@functools.cache
def cpu_quota(group: str) -> int | None:
    """How many CPUs' worth of time a container gets. Past that, threads only get it throttled."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # versions 2 and 1
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, " ".join(Path(group, name).read_text() for name in names).split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


def thread_count(requested: int | None, rows: int) -> int:
    """How many threads a job of this many rows gets: by default, this process's share of its CPUs."""
    if requested is not None and not (isinstance(requested, Integral) and requested >= 1):
        raise InputError(f"threads must be a whole number of 1 or more, not {shown(requested)}.")
    if rows < 2 * ROWS_PER_THREAD:
        return 1
    if requested is None:
        cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        cpus = min(cpus, cpu_quota(CONTROL_GROUP) or cpus)
        siblings = os.environ.get("LOCAL_WORLD_SIZE", "")
        requested = cpus // max(int(siblings), 1) if siblings.isdecimal() else cpus
    return max(1, min(requested, rows // ROWS_PER_THREAD))


def run_all(work: Callable[[Task], Answer], tasks: Sequence[Task], threads: int) -> list[Answer]:
    """The answers to all tasks, in order."""
    if threads == 1 or len(tasks) < 2:
        return [work(task) for task in tasks]
    from concurrent.futures import ThreadPoolExecutor

    answers: list[Any] = [None] * len(tasks)
    waiting = deque(range(len(tasks)))

    def drain() -> None:
        """The calling thread works too. After a failure or Ctrl-C, no further task starts."""
        try:
            while True:
                try:
                    place = waiting.popleft()
                except IndexError:
                    return
                try:
                    answers[place] = work(tasks[place])
                except Exception as error:
                    failures[place] = error
                    return
        finally:
            waiting.clear()

    failures: dict[int, Exception] = {}
    with ThreadPoolExecutor(helpers := min(threads, len(tasks)) - 1) as pool:
        for _ in range(helpers):
            pool.submit(drain)
        drain()
    if failures:
        raise failures[min(failures)]  # the same one, however the threads ran
    return answers


def even_slices(length: int, count: int) -> list[slice]:
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]


def balanced_slices(starts: np.ndarray, threads: int) -> list[slice]:
    """A run of groups for each thread, of about equal work. `starts` is the work before each group."""
    groups = len(starts) - 1
    if threads == 1:
        return [slice(0, groups)]
    cuts = np.searchsorted(starts, np.arange(1, threads) * starts[-1] / threads).tolist()
    return [slice(*pair) for pair in pairwise([0, *sorted({*cuts} - {0, groups}), groups])]
