"""Shards on a Dask cluster of two worker processes."""

import multiprocessing
import os
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import pytest
from distributed import Client, LocalCluster

import detmap
from support import scenes
from support.sharding import RULES, bits, split, tied_scene


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        yield client


class Fatal:
    """Ends the worker that receives it."""

    def __reduce__(self):
        return os._exit, (1,)


@pytest.mark.parametrize("rules", RULES, ids=lambda rules: "-".join(rules.values()))
def test_a_cluster_gives_the_bits_of_one_call(client, rules):
    truth, found = tied_scene(1, rules)
    result = detmap.evaluate_shards(split(truth, found, 1, 4), client.get_executor(), as_given=True, **rules)
    assert bits(result) == bits(detmap.evaluate(truth, found, as_given=True, **rules))


def test_a_refusal_comes_back_whole(client):
    with pytest.raises(detmap.InputError, match="in shard 0") as caught:
        detmap.evaluate_shards([("missing.json", [])], client.get_executor())
    assert "missing.json" in caught.value.where


def test_a_killed_worker_changes_nothing(client):
    truth, found = scenes.natural(0)
    before = client.run(os.getpid)

    def pairs():
        for number, pair in enumerate(split(truth, found, 0, 12)):
            if number == 6:
                os.kill(min(before.values()), 9)
            yield pair

    result = detmap.evaluate_shards(pairs(), client.get_executor(), in_flight=4, as_given=True)
    assert bits(result) == bits(detmap.evaluate(truth, found, as_given=True))


def test_a_pool_that_loses_a_worker_gives_an_error_and_no_score():
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with pool, pytest.raises(BrokenExecutor, match="in shard 0, so no score"):
        detmap.evaluate_shards([(scenes.natural(0)[0], Fatal())], pool)
