"""Kills superdb or its server at random moments, and checks what is left.

Each trial copies a small database, starts a task on it in another process, and sends SIGKILL while
the task runs. The database must then open, hold all that the task had reported as stored, hold
nothing half done, and let the task finish. The images are drawn, so it needs no data set.
"""

import argparse
import json
import multiprocessing
import random
import shutil
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import superdb
from superdb.collection import Collection
from superdb.store import backup, schema
from tests.scenes import GRASS, ROAD, scene, write_scenes

RELEASED = Path(__file__).parents[1] / "tests" / "data" / "format-0001.superdb"
STORED = range(4)
BATCHES = (range(10, 12), range(12, 15))
BUILDS = ("exemplars", "slico30")
VICTIMS = ("superdb", "postmaster", "a server process", "all")
Report = Callable[[Any], None]


def _masks(collection: Collection) -> dict[str, np.ndarray]:
    names = [row["name"] for row in collection.sql("SELECT name FROM images")]
    return {name: collection.image(name).mask for name in names}


def _drawn(seeds: Any, change: Callable[[np.ndarray], np.ndarray] = np.copy) -> dict[str, Any]:
    return {f"scene{seed}": change(scene(seed)[1]) for seed in seeds}


def _same(found: dict[str, Any], expected: dict[str, Any]) -> bool:
    return found.keys() == expected.keys() and all(
        np.array_equal(found[name], mask) for name, mask in expected.items()
    )


def _released() -> dict[str, Any]:
    return {f"scene{seed}": scene(seed, 60, 80)[1] for seed in range(3)}


# A task reports what it has stored. Its check gets the masks that were found, and those reports.


def ingest(collection: Collection, work: Path, report: Report) -> None:
    for seeds in BATCHES:
        folder = work / f"batch{seeds[0]}"
        collection.ingest(folder, builds=BUILDS, on_stored=lambda _, seeds=seeds: report(seeds))


def check_ingest(found: dict[str, Any], reports: list[Any]) -> bool:
    promised = [*STORED, *(seed for seeds in reports for seed in seeds)]
    return _same(found, _drawn({*promised, *(int(name[5:]) for name in found)}))


def correct(collection: Collection, _work: Path, report: Report) -> None:
    for name, mask in _drawn(STORED[:3], np.fliplr).items():
        collection.relabel(name, mask)
        report(name)


def check_correct(found: dict[str, Any], reports: list[Any]) -> bool:
    counts = (len(reports), min(len(reports) + 1, 3))  # one may be stored and not yet reported
    return any(_same(found, _drawn(STORED) | _drawn(STORED[:n], np.fliplr)) for n in counts)


def merge(collection: Collection, _work: Path, report: Report) -> None:
    if "road" in collection.classes.values():
        collection.merge_classes("road", "grass")
    report("merged")


def check_merge(found: dict[str, Any], reports: list[Any]) -> bool:
    merged = _drawn(STORED, lambda mask: np.where(mask == ROAD, GRASS, mask))
    return _same(found, merged) or (not reports and _same(found, _drawn(STORED)))


def rebuild(collection: Collection, _work: Path, _report: Report) -> None:
    for name in BUILDS:
        collection.build(name)


def check_rebuild(found: dict[str, Any], _reports: list[Any]) -> bool:
    return _same(found, _drawn(STORED))


def migrate(collection: Collection, _work: Path, _report: Report) -> None:
    """Opening does it."""
    assert not collection.sql("TABLE pending_upgrades")


def check_migrate(found: dict[str, Any], _reports: list[Any]) -> bool:
    return _same(found, _released())


def restore(collection: Collection, _work: Path, report: Report) -> None:
    collection.restore(RELEASED, replace=True)
    report("restored")


def check_restore(found: dict[str, Any], reports: list[Any]) -> bool:
    return _same(found, _released()) or (not reports and _same(found, _drawn(STORED)))


TASKS = {
    ingest: check_ingest,
    correct: check_correct,
    merge: check_merge,
    rebuild: check_rebuild,
    migrate: check_migrate,
    restore: check_restore,
}


def _prepare(work: Path) -> None:
    for seeds in (STORED, *BATCHES):
        write_scenes(work / f"batch{seeds[0]}", seeds)
    with superdb.open(work / "current") as collection:
        collection.ingest(work / "batch0", builds=BUILDS)
    with (
        superdb.open(work / "released") as collection,
        schema.ddl_transaction(collection._database) as transaction,
        zipfile.ZipFile(RELEASED) as archive,
    ):
        schema.migrate(transaction, "base", down=True)
        schema.migrate(transaction, "0001")
        connection: Any = transaction.connection.driver_connection
        backup._load(connection, archive, json.loads(archive.read(backup._MANIFEST)))


def _run_task(task: Callable[..., None], work: Path, pipe: Connection) -> None:
    pipe.send(("started", None))
    try:
        with superdb.open(work / "trial") as collection:
            task(collection, work, lambda what: pipe.send(("stored", what)))
    except superdb.SuperdbError:
        pass  # the right way to end when the server dies
    except Exception:
        pipe.send(("raw error", traceback.format_exc()))


def _server_processes(folder: Path) -> list[psutil.Process]:
    """The postmaster first."""
    with suppress(OSError, IndexError, psutil.Error):
        postmaster = psutil.Process(int((folder / "data/postmaster.pid").read_text().split()[0]))
        return [postmaster, *postmaster.children()]
    return []


def _trial(
    task: Callable[..., None], work: Path, victim: str, delay: float | None, draw: random.Random
) -> float | None:
    """How long the task ran, or None if the kill came too early or late. It raises for a fault."""
    folder = work / "trial"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(work / ("released" if task is migrate else "current"), folder)
    context = multiprocessing.get_context("forkserver")
    messages, pipe = context.Pipe(duplex=False)
    process = context.Process(target=_run_task, args=(task, work, pipe))
    process.start()
    pipe.close()
    messages.recv()
    start = time.monotonic()
    process.join(delay)
    victims = []
    if process.is_alive():
        own, server = [psutil.Process(process.pid)], _server_processes(folder)
        one = draw.sample(server[1:], min(len(server[1:]), 1))
        victims = dict(zip(VICTIMS, (own, server[:1], one, own + server)))[victim]
    for each in victims:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.join(120)
    seconds = time.monotonic() - start
    if process.is_alive():
        process.kill()
        raise TimeoutError("the task hung")
    received = []
    with suppress(EOFError):
        while True:
            received.append(messages.recv())
    with superdb.open(folder, create=False) as collection:
        reports = [what for kind, what in received if kind == "stored"]
        assert TASKS[task](_masks(collection), reports), f"wrong masks after {reports}"
        assert len(np.unique(collection.parse(scene(50)[0]).labels)) > 1
        task(collection, work, (reports := []).append)
        assert TASKS[task](_masks(collection), reports), "wrong masks after the second run"
        summary = collection.info()
        total = sum(summary["images"].values())
        assert all(build["images"] == total for build in summary["builds"].values()), summary
    assert not _server_processes(folder), "a server was left running"
    assert not (errors := [what for kind, what in received if kind == "raw error"]), errors[0]
    return seconds if victims or delay is None else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    draw = random.Random(arguments.seed)
    # So that kills fall in a task's work, not in its imports.
    multiprocessing.set_forkserver_preload(
        [
            "superdb.collection",
            "superdb.store.backup",
            "alembic.command",
            "numba",
            "sklearn.cluster",
        ]
    )
    kills: Counter[tuple[str, str]] = Counter()
    faults = 0
    with tempfile.TemporaryDirectory() as folder:
        _prepare(work := Path(folder))
        durations = {task: _trial(task, work, "", None, draw) or 0 for task in TASKS}
        while (number := kills.total()) < arguments.kills:
            task = list(TASKS)[number % len(TASKS)]
            victim = VICTIMS[number // len(TASKS) % len(VICTIMS)]
            delay = draw.uniform(0, durations[task])
            try:
                if _trial(task, work, victim, delay, draw) is None:
                    continue
                outcome = "whole"
            except Exception:
                faults += 1
                outcome = traceback.format_exc()
            kills[task.__name__, victim] += 1
            print(f"{number + 1}: {victim}, {delay:.2f} s into {task.__name__}: {outcome}")
    print(f"{kills.total()} kills, {faults} faults")
    raise SystemExit(faults > 0)


if __name__ == "__main__":
    main()
