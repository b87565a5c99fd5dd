"""superdb beside its baselines: for docs/performance.md."""

import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pgvector import HalfVector
from PIL import Image

from benchmarks import fine_sets, peer_classifiers
from benchmarks.bench import Bench
from benchmarks.measuring import alternate, seconds
from superdb.collection import Collection
from superdb.core.workers import core_count, serial_blas
from superdb.evaluation.metrics import count_confusion, headline, total
from superdb.methods.base import Query
from superdb.methods.superparsing import steps as superparsing
from superdb.methods.superparsing.settings import LocalSettings
from superdb.store import builds

PLAIN_RADIUS_SEARCH = """
    SELECT query, class_id, count(*)
    FROM unnest(%b::halfvec[]) WITH ORDINALITY AS q (value, query), {table} stored
    WHERE image_id = ANY(%s) AND feature_id = %s AND stored.value <-> q.value <= %s
    GROUP BY query, class_id"""


def run(*arguments: object) -> None:
    command = [sys.executable, "-m", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


@cache
def _peer_command() -> list[str]:
    """In an environment of its own, which uv makes."""
    script = str(Path(__file__).with_name("peer.py"))
    subprocess.run(["uv", "sync", "--quiet", "--script", script], check=True)
    python = subprocess.check_output(["uv", "python", "find", "--script", script], text=True)
    return [python.strip(), "-P", script]


def run_peer(*arguments: object) -> None:
    subprocess.run([*_peer_command(), *map(str, arguments)], check=True, capture_output=True)


def ingest_beside_peer(bench: Bench, name: str) -> dict[str, Any]:
    """Two whole processes. Ours makes the database that the other measurements then use."""
    folder, index = bench.work / name, bench.work / f"peer-{name}"
    shutil.rmtree(folder, ignore_errors=True)
    data = bench.data / name
    ours = seconds(run, "superdb", "ingest", data, "--build", "exemplars", "--db", folder)
    with TemporaryDirectory(dir=bench.work) as samples:
        dataset, _ = bench.dataset(name), _peer_command()
        for each in (entry.read() for entry in dataset.entries):
            if each.split == "train":
                arrays = {"image": each.raster.rgb, "mask": each.annotation.labels}
                np.savez(Path(samples, each.name), classes=max(dataset.classes) + 1, **arrays)
        theirs = seconds(run_peer, "ingest", index, samples)
    with bench.open(name) as collection:
        stored = collection.info()["builds"]["exemplars"]["bytes"]
    return {
        "ours": {"seconds": ours, "bytes": stored},
        "peer": {"seconds": theirs, "bytes": sum(file.stat().st_size for file in index.iterdir())},
    }


def parse_beside_peer(bench: Bench, name: str) -> dict[str, Any]:
    photos, index = bench.test_photos(name), bench.work / f"peer-{name}"
    out = bench.work / f"out-{name}"
    processes = {
        "ours": partial(run, "superdb", "parse", "--db", bench.work / name, "--out", out / "ours"),
        "peer": partial(run_peer, "parse", index, out / "peer"),
    }
    cold = alternate(processes, photos[:3])
    folder = {who: seconds(process, *photos) / len(photos) for who, process in processes.items()}
    serving = [*_peer_command(), "serve", str(index)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with bench.open(name) as collection, subprocess.Popen(serving, **pipes) as peer:

        def ask(photo: Path) -> None:
            print(photo, file=peer.stdin, flush=True)
            peer.stdout.readline()

        warm = alternate({"ours": collection.parse, "peer": ask}, photos[:25])

        def accuracy(who: str) -> list[float]:
            confusions = (
                count_confusion(
                    np.asarray(Image.open(out / who / f"{photo.stem}.labels.png"), np.uint16),
                    collection.image(photo.stem).mask,
                )
                for photo in photos
            )
            return list(headline(total(confusions)).values())

        scores = {who: accuracy(who) for who in processes}
    return {"cold": cold, "warm": warm, "folder": folder, "accuracy": scores}


def parse_beside_classifiers(bench: Bench, name: str) -> dict[str, Any]:
    """Whole processes on a fine set's test images, after five labelled ones."""
    folder, tests = bench.work / f"fine-{name}", fine_sets.split(bench, name, "test")
    shutil.rmtree(folder, ignore_errors=True)
    with fine_sets.as_folder(bench, name, fine_sets.training(bench, name, "5")) as labelled:
        run("superdb", "ingest", labelled, "--build", "exemplars", "--db", folder / "db")
    processes = {"ours": partial(run, "superdb", "parse", "--db", folder / "db", "--out")}
    for peer in peer_classifiers.PEERS:
        peer_classifiers.save_fitted(bench, peer, name, folder / f"{peer}.pickle")
        processes[peer] = partial(run, "benchmarks.peer_classifiers", folder / f"{peer}.pickle")
    photos = [pair.image for pair in tests]
    return {
        who: seconds(process, folder / who, *photos) / len(photos)
        for who, process in processes.items()
    }


def changing(bench: Bench) -> dict[str, float]:
    """One more image, and a correction, in all of SIFT Flow and in 20 of its images."""
    photos, training = bench.test_photos("siftflow")[:8], bench.names("siftflow", "train")[:20]
    with bench.scratch("siftflow") as large, bench.scratch() as small:
        small.ingest(dataset=bench.part("siftflow", training), builds="exemplars")
        mirrored = {photo: large.image(photo.stem) for photo in photos}

        def correct(collection: Collection, name: str) -> None:
            mask = collection.image(name).mask
            mask[:16, :16] = mask[-1, -1]
            collection.relabel(name, mask)

        def add(photo: Path) -> None:
            image = mirrored[photo]
            large.add(image.pixels[:, ::-1], image.mask[:, ::-1], f"mirrored {photo.stem}")

        corrections = {"small": partial(correct, small), "large": partial(correct, large)}
        times = alternate(corrections, training[:8])
        return times | alternate({"parse": large.parse, "add": add}, photos)


def radius_searches(bench: Bench) -> dict[str, Any]:
    photos = bench.test_photos("siftflow")
    with bench.open("siftflow", "slico100") as collection:
        parses = {}
        for method in ("exemplar", "crf"):  # not in turns, or each would evict the other's pages
            parses |= alternate({method: partial(collection.parse, method=method)}, photos[:30])
        database = collection._database
        with (
            builds.reading(database, "slico100") as build,
            database.connection() as connection,
            serial_blas,
        ):
            statement = PLAIN_RADIUS_SEARCH.format(table=build.partition("superpixel_features"))
            radii, matches = builds.arrays(database, build)["radii"].tolist(), {}

            def plain(votes: superparsing.Votes) -> None:
                matches[id(votes)] = sum(
                    row[2]
                    for feature, values in enumerate(votes.described.features)
                    for row in connection.execute(
                        statement,
                        [list(map(HalfVector, values)), votes.retrieved, feature, radii[feature]],
                    )
                )

            def pruned(threads: int, votes: superparsing.Votes) -> None:
                superparsing.count_neighbours(
                    database, build, votes.retrieved, votes.described.features, threads
                )

            queries = [Query(collection.image(photo.stem).raster) for photo in photos[:10]]
            found = [
                superparsing.gather(database, build, (), query, LocalSettings())
                for query in queries
            ]
            tasks = {
                "plain": plain,
                "one": partial(pruned, 1),
                "all": partial(pruned, core_count()),
            }
            times = alternate(tasks, found)
    recall = sum(float(votes.votes.sum()) for votes in found) / sum(matches.values())
    return times | parses | {"recall": recall}
