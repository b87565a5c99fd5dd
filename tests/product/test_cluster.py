import logging
import os
import pickle
import signal
import threading
import time

import numpy as np
import pytest
from distributed import LocalCluster

import superdb
from superdb import SuperdbError
from superdb.core import workers
from superdb.store.database import Database
from superdb.store.server.process import _memory_bytes


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        yield cluster


def test_a_cluster_gives_the_local_results_even_when_a_worker_dies(
    cluster, stocked, scenes, new_database
):
    with superdb.open(new_database(), scheduler=cluster.scheduler_address) as remote:
        killed = []

        def kill_a_worker():
            while not remote.sql("SELECT 1 FROM build_images"):
                time.sleep(0.02)
            worker = cluster.workers[0].process.process
            killed.append(worker.pid)
            os.kill(worker.pid, signal.SIGKILL)

        threading.Thread(target=kill_a_worker, daemon=True).start()
        remote.ingest(scenes / "train")
        remote.ingest(scenes / "test", split="test")
        assert killed
        assert cluster.scheduler.n_tasks >= 2 * 15  # each image, for each build
        for table in ("exemplars", "superpixel_features"):
            row = "to_jsonb(t) - 'crowd' - 'indexed'"  # those two depend on the order of arrival
            digest = f"SELECT count(*), sum(hashtext(({row})::text)) FROM {table} t"
            assert remote.sql(digest) == stocked.sql(digest)
        assert remote.evaluate("crf").confusion == stocked.evaluate("crf").confusion
        photos = [scenes / "test" / "images"]
        for (_, there), (_, here) in zip(
            remote.parse_many(photos), stocked.parse_many(photos), strict=True
        ):
            assert np.mean(there.labels == here.labels) > 0.995  # each has its own HNSW graph


def test_a_scheduler_without_workers_says_so_and_gives_up(monkeypatch, caplog):
    monkeypatch.setattr(workers, "_WORKERLESS_SECONDS", 0.2)
    caplog.set_level(logging.INFO, "superdb")
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as idle,
        pytest.raises(SuperdbError, match="dask worker"),
    ):
        list(workers.Workers(idle.scheduler_address).map(abs, [-1], "test"))
    assert "Waiting for a worker" in caplog.text


def test_the_memory_keeps_to_a_containers_limit(tmp_path):
    (tmp_path / "memory.max").write_text("max\n")
    assert _memory_bytes(tmp_path) > 4096
    (tmp_path / "memory.max").write_text("4096\n")
    assert _memory_bytes(tmp_path) == 4096


def test_a_task_carries_no_password():
    database = Database("postgresql://me:hunter2@db.invalid/labels?sslpassword=hunter3")
    assert b"hunter" not in pickle.dumps(database)
    assert pickle.loads(pickle.dumps(database)).url == "user=me dbname=labels host=db.invalid"
