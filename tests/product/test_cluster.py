import os
import signal
import threading
import time

import numpy as np
import pytest
from distributed import LocalCluster

import superdb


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
            digest = f"SELECT count(*), sum(hashtext(t::text)) FROM {table} t"
            assert remote.sql(digest) == stocked.sql(digest)
        assert remote.evaluate("crf").confusion == stocked.evaluate("crf").confusion
        photos = [scenes / "test" / "images"]
        for (_, there), (_, here) in zip(
            remote.parse_many(photos), stocked.parse_many(photos), strict=True
        ):
            assert np.mean(there.labels == here.labels) > 0.995  # each has its own HNSW graph
