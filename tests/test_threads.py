import os
import threading
import time

import pytest

from detmap.base import memory, threads
from support.commands import run_python


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_a_containers_quota_limits_the_threads(files, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "CONTROL_GROUP", str(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("LOCAL_WORLD_SIZE", raising=False)
    assert threads.thread_count(None, 10**9) == expected


def test_calls_within_tasks_share_the_threads_of_the_outer_call():
    running, most, both = [], [], threading.Barrier(2, timeout=30)

    def inner(task):
        running.append(task)
        time.sleep(0.002)
        most.append(len(running))
        running.pop()
        return task

    def outer(task):
        both.wait()
        return threads.run_all(inner, range(task, task + 20), 3)

    assert threads.run_all(outer, [0, 100], 3) == [list(range(20)), list(range(100, 120))]
    assert max(most) <= 3


def test_the_first_failure_is_raised_however_the_threads_ran():
    later_failed = threading.Event()

    def work(task):
        if task == 0:
            later_failed.wait(30)
        later_failed.set()
        raise ValueError(task)

    with pytest.raises(ValueError, match="0"):
        threads.run_all(work, range(50), 2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_gets_threads_of_its_own_and_none_outlives_its_work():
    code = """
import os, threading
from detmap.base import threads
def meet():
    both = threading.Barrier(2, timeout=30)
    return sorted(threads.run_all(lambda _: both.wait(), "ab", 2)) == [0, 1]
assert meet()
if os.fork() == 0:
    os._exit(0 if meet() else 1)
assert os.wait()[1] == 0
for thread in set(threading.enumerate()) - {threading.current_thread()}:
    thread.join(30)
assert threading.active_count() == 1
"""
    finished = run_python("-c", code)
    assert finished.returncode == 0, finished.stderr


def test_ctrl_c_is_raised_before_an_earlier_failure():
    both = threading.Barrier(2, timeout=30)

    def work(error):
        both.wait()
        raise error

    with pytest.raises(KeyboardInterrupt):
        threads.run_all(work, [ValueError(), KeyboardInterrupt()], 2)


def test_an_array_without_room_is_a_memory_error():
    with pytest.raises(MemoryError):
        memory.empty(1 << 50)
