"""Spread work over threads."""

import contextlib
import functools
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import ClassVar, Generic, TypeVar

import numpy as np

from detmap.base.errors import InputError, shown

Task = TypeVar("Task")
Answer = TypeVar("Answer")

ROWS_PER_THREAD = 20_000  # less work than this does not pay for starting a thread
CONTROL_GROUP = "/sys/fs/cgroup"
_LINGERING_SECONDS = 0.02
_TURNS: ContextVar[threading.Semaphore | None] = ContextVar("turns", default=None)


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


class _Helper:
    """A thread that stays for a moment after its job, since starting one for each step takes a tenth of a call."""

    idle: ClassVar[list["_Helper"]] = []

    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.thread = threading.Thread(target=self._serve, name="detmap", daemon=True)
        self.thread.start()

    @classmethod
    def end_idle(cls) -> None:
        """Python warns of a fork while the system counts other threads, which it does for a moment after they end."""
        with contextlib.suppress(IndexError):
            while helper := cls.idle.pop():
                helper.jobs.put(None)
                helper.thread.join()
                time.sleep(0.001)

    @classmethod
    def start(cls, job: Callable[[], None]) -> None:
        try:
            helper = cls.idle.pop()
        except IndexError:
            helper = cls()
        helper.jobs.put(job)

    def _serve(self) -> None:
        while True:
            try:
                if (job := self.jobs.get(timeout=_LINGERING_SECONDS)) is None:
                    return
                job()
                self.idle.append(self)
            except Empty:
                with contextlib.suppress(ValueError):  # it was just taken, and its job is on the way
                    self.idle.remove(self)
                    return


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_Helper.end_idle, after_in_child=_Helper.idle.clear)


class _Run(Generic[Task, Answer]):
    """Tasks that several threads take in order."""

    def __init__(self, work: Callable[[Task], Answer], tasks: Sequence[Task]) -> None:
        self.waiting = deque((place, functools.partial(work, task)) for place, task in enumerate(tasks))
        self.answers: dict[int, Answer] = {}
        self.failures: dict[int, BaseException] = {}

    def drain(self) -> None:
        """After a failure or Ctrl-C, no further task starts."""
        while True:
            try:
                place, task = self.waiting.popleft()
            except IndexError:
                return
            try:
                self.answers[place] = task()
            except BaseException as error:
                self.failures[place] = error
                self.waiting.clear()

    def drain_in_turn(self, turns: threading.Semaphore, busy: contextlib.AbstractContextManager[object]) -> None:
        with turns, busy:
            outer = _TURNS.set(turns)
            try:
                self.drain()
            finally:
                _TURNS.reset(outer)


def run_all(work: Callable[[Task], Answer], tasks: Sequence[Task], threads: int) -> list[Answer]:
    """The answers to all tasks, in order. The calling thread works too, and calls within tasks share the threads."""
    if threads == 1 or len(tasks) < 2:
        return [work(task) for task in tasks]
    run, shared = _Run(work, tasks), _TURNS.get()
    turns = shared or threading.Semaphore(threads)
    busy = [threading.Lock() for _ in range(min(threads, len(tasks)) - 1)]
    try:
        for lock in busy:
            _Helper.start(functools.partial(run.drain_in_turn, turns, lock))
        if shared:  # this thread has its turn already
            run.drain()
        else:
            run.drain_in_turn(turns, contextlib.nullcontext())
    finally:
        run.waiting.clear()
        for lock in busy:  # a helper that has not begun will find nothing to do
            with lock:
                pass
    if run.failures:
        # Ctrl-C comes first, and then the same one however the threads ran.
        raise run.failures[min(run.failures, key=lambda place: (isinstance(run.failures[place], Exception), place))]
    return [run.answers.pop(place) for place in range(len(tasks))]  # a late helper keeps `run` alive


def even_slices(length: int, count: int) -> list[slice]:
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]


def run_on_rows(work: Callable[[slice], object], rows: int, requested: int | None, rows_per_unit: int) -> None:
    """Share out light work on a column, of which `rows_per_unit` rows take as long as matching one detection."""
    if (threads := thread_count(requested, rows // rows_per_unit)) == 1:
        work(slice(0, rows))
    else:
        run_all(work, even_slices(rows, threads), threads)


def balanced_slices(starts: np.ndarray, threads: int) -> list[slice]:
    """A run of groups for each thread, of about equal work. `starts` is the work before each group."""
    groups = len(starts) - 1
    if threads == 1:
        return [slice(0, groups)]
    cuts = np.searchsorted(starts, np.arange(1, threads) * starts[-1] / threads).tolist()
    return [slice(*pair) for pair in pairwise([0, *sorted({*cuts} - {0, groups}), groups])]
