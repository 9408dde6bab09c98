import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from detmap.base import memory, threads

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "agg"


@pytest.fixture
def fixtures():
    return Path(__file__).parents[1] / "fixtures"


@pytest.fixture(params=[1, 5], ids=["serial", "threaded"])
def thread_count(request, monkeypatch):
    """Makes even the smallest input worth its threads."""
    monkeypatch.setattr(threads, "ROWS_PER_THREAD", 1)
    return request.param


@pytest.fixture
def traced_arrays(monkeypatch):
    """Has numpy allocate every array, so that tracemalloc sees it."""
    monkeypatch.setattr(memory, "_HAS_HUGE_PAGES", False)
