import os
import signal
import subprocess
import sys
import time

import psycopg
import pytest
from scenes import scene, write_pair

import superdb
from superdb.store import builds
from superdb.store.superparsing import superpixel_rows

# Images with no mask or classes, and rows of a build whose parts are missing.
HALVES = """
    SELECT id FROM images i WHERE NOT EXISTS (SELECT FROM masks WHERE image_id = i.id)
                               OR NOT EXISTS (SELECT FROM image_classes WHERE image_id = i.id)
    UNION ALL
    SELECT image_id FROM build_images b
    WHERE NOT EXISTS (SELECT FROM exemplars e
                      WHERE (e.build_id, e.image_id) = (b.build_id, b.image_id))
      AND NOT EXISTS (SELECT FROM pair_histograms p
                      WHERE (p.build_id, p.image_id) = (b.build_id, b.image_id))"""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Small ones, since other processes have the usual budget of patches."""
    folder = tmp_path_factory.mktemp("small")
    for seed in range(12):
        write_pair(folder / "train", f"scene{seed}", *scene(seed, 60, 80))
    return folder


def start_ingest(folder, db):
    command = [sys.executable, "-m", "superdb", "ingest", folder, "--db", db]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs ignore Ctrl-C, and so would their children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for_rows(collection, count, process):
    while len(collection.sql("SELECT 1 FROM build_images")) < count:
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)


def is_complete(collection):
    return [build["images"] for build in collection.info()["builds"].values()] == [12, 12]


def test_an_interrupted_ingest_leaves_whole_images_and_a_rerun_completes_it(small, tmp_path):
    for rows, victim, ending in (
        (1, "superdb", signal.SIGINT),
        (7, "server", signal.SIGKILL),
        (14, "superdb", signal.SIGKILL),
    ):
        with superdb.open(tmp_path) as watcher:
            process = start_ingest(small / "train", tmp_path)
            wait_for_rows(watcher, rows, process)
            postmaster = int((tmp_path / "data" / "postmaster.pid").read_text().split()[0])
            os.kill(process.pid if victim == "superdb" else postmaster, ending)
            assert "Traceback" not in process.communicate()[1]
            assert process.returncode != 0
        with superdb.open(tmp_path) as collection:
            assert collection.sql(HALVES) == []
    with superdb.open(tmp_path) as collection:
        collection.ingest(small / "train")
        assert is_complete(collection)


def test_two_ingests_and_a_parse_run_side_by_side(empty, small):
    processes = [start_ingest(small / "train", empty.url) for _ in range(2)]
    wait_for_rows(empty, 2, processes[0])
    image, truth = scene(50, 60, 80)
    assert (empty.parse(image).labels == truth).mean() > 0.9
    assert [process.communicate() and process.returncode for process in processes] == [0, 0]
    assert is_complete(empty) and empty.sql(HALVES) == []


def test_a_failed_rebuild_leaves_the_old_build_answering(copy, monkeypatch):
    before = copy.evaluate("crf").confusion
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(superpixel_rows, "write_pairs", lambda *_: 1 / 0)
        copy.build("slico100")
    assert copy.evaluate("crf").confusion == before
    copy.add(*scene(50), name="next")
    assert [row["active"] for row in copy.sql("SELECT active FROM builds")] == [True, True]


def test_a_notebooks_open_transaction_gives_a_message_not_a_hang(copy, monkeypatch):
    monkeypatch.setattr(builds, "LIMITED_WAIT", "SET LOCAL lock_timeout = '100ms'")
    with psycopg.connect(copy.url) as notebook:
        notebook.execute("TABLE label_cooccurrence")
        with pytest.raises(superdb.SuperdbError, match="Commit or close"):
            copy.drop_build("slico100")
    assert "slico100" in copy.info()["builds"]
