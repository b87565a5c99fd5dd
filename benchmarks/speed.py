"""superdb beside its baselines, and the time of everything else: for docs/performance.md."""

import subprocess
import sys
from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pgvector import HalfVector
from PIL import Image

from benchmarks.bench import Bench
from benchmarks.measuring import alternate, metered, seconds
from superdb.core.workers import core_count, serial_blas
from superdb.evaluation.metrics import count_confusion, headline, total
from superdb.formats.images.decoding import decode_image
from superdb.methods.base import Query
from superdb.methods.exemplar.build import tokens_of
from superdb.methods.superparsing import steps as superparsing
from superdb.store import builds
from superdb.store.database import Database

PLAIN_RADIUS_SEARCH = """
    SELECT query, class_id, count(*)
    FROM unnest(%b::halfvec[]) WITH ORDINALITY AS q (value, query), {table} stored
    WHERE image_id = ANY(%s) AND feature_id = %s AND stored.value <-> q.value <= %s
    GROUP BY query, class_id"""


def run(*arguments: object) -> None:
    command = [sys.executable, "-m", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


def ingest_beside_peer(bench: Bench, name: str) -> dict[str, Any]:
    from benchmarks.peer import Peer

    peer, training = Peer(bench.work / f"peer-{name}"), bench.names(name, "train")
    with bench.open(name, "exemplars") as collection:
        with metered(collection) as ours:
            collection.build("exemplars")
        samples = ((each.pixels, each.mask) for each in map(collection.image, training))
        theirs = seconds(peer.ingest, samples, len(training), max(collection.classes) + 1)
        stored = collection.info()["builds"]["exemplars"]["bytes"]
    peer_bytes = sum(file.stat().st_size for file in peer.folder.iterdir())
    return {
        "ours": ours | {"bytes": stored},
        "peer": {"seconds": theirs, "bytes": peer_bytes},
    }


def adding(bench: Bench) -> dict[str, float]:
    """One more image in a copy of SIFT Flow that has the build `exemplars` alone."""
    photos = bench.test_photos("siftflow")[:15]
    with bench.scratch("siftflow") as collection:
        for name in collection.info()["builds"].keys() - {"exemplars"}:
            collection.drop_build(name)
        masks = {photo: collection.image(photo.stem).mask for photo in photos}

        def add(photo: Path) -> None:
            collection.add(photo, masks[photo], f"added {photo.stem}")

        return alternate({"parse": collection.parse, "add": add}, photos)


def parse_beside_peer(bench: Bench, name: str) -> dict[str, Any]:
    from benchmarks.peer import Peer

    photos, index = bench.test_photos(name), bench.work / f"peer-{name}"
    with bench.open(name, "exemplars") as collection:
        collection.keep_running(False)
    command = ["superdb", "parse", "--db", bench.work / name, "--out", bench.work / "out"]
    processes = {"ours": partial(run, *command), "peer": partial(run, "benchmarks.peer", index)}
    cold = alternate(processes, photos[:4])
    peer = Peer(index).load()
    with bench.open(name, "exemplars") as collection:
        with builds.reading(Database(collection.url), "exemplars") as build:
            pixels = {photo: decode_image(photo.read_bytes(), "") for photo in photos[:30]}
        tasks = {
            "ours": collection.parse,
            "peer": peer.parse,
            "encoder": lambda photo: tokens_of(pixels[photo], build, core_count()),
        }
        warm = alternate(tasks, photos[:30])
        folders = {
            "ours": lambda some: deque(collection.parse_many(some), 0),
            "peer": lambda some: [peer.parse(photo) for photo in some],
            "peer in batches": lambda some: [
                peer.parse(*some[at : at + 4]) for at in range(0, 20, 4)
            ],
        }
        folder = alternate(folders, [photos[at : at + 20] for at in (30, 50, 70, 90)])
        confusions = (
            count_confusion(
                peer.parse(photo)[0].astype(np.uint16), collection.image(photo.stem).mask
            )
            for photo in photos
        )
        accuracy = list(headline(total(confusions)).values())
    throughput = {"ours": 20 / folder.pop("ours"), "peer": 20 / min(folder.values())}
    return {"cold": cold, "warm": warm, "throughput": throughput, "peer_accuracy": accuracy}


def radius_searches(bench: Bench) -> dict[str, Any]:
    photos = bench.test_photos("siftflow")
    with bench.open("siftflow", "slico100") as collection:
        parses = {}
        for method in ("exemplar", "crf"):  # not in turns, or each would evict the other's pages
            parses |= alternate({method: partial(collection.parse, method=method)}, photos[:60])
        database = Database(collection.url)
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

            queries = [Query(collection.image(photo.stem).raster) for photo in photos[:16]]
            found = [superparsing.gather(database, build, query, {}) for query in queries]
            tasks = {
                "plain": plain,
                "one": partial(pruned, 1),
                "all": partial(pruned, core_count()),
            }
            times = alternate(tasks, found)
    recall = sum(float(votes.votes.sum()) for votes in found) / sum(matches.values())
    return times | parses | {"recall": recall}


def everything_else(bench: Bench) -> dict[str, float]:
    photos, large = bench.test_photos("siftflow"), bench.work / "24-megapixels.jpg"
    Image.open(bench.test_photos("voc2007")[0]).resize((6000, 4000)).save(large, quality=92)
    backup, out = bench.work / "backup.superdb", bench.work / "out"
    with bench.open("siftflow", "slico100") as collection:
        command = partial(run, "superdb", "parse", "--db", bench.work / "siftflow", "--out", out)
        quick = {
            "`superdb --help`": lambda _: run("superdb", "--help"),
            "`superdb info`": lambda _: run("superdb", "info", "--db", bench.work / "siftflow"),
            "`superdb parse`, one photo": command,
            "`superdb parse --method crf`, one photo": lambda photo: command(
                photo, "--method", "crf"
            ),
            "`superdb parse`, 24 megapixels": lambda _: command(large),
            "Python: parse, 24 megapixels": lambda _: collection.parse(large),
            "Python: parse and save as rows": lambda photo: collection.parse(photo, save=True),
            "Python: explain, with its sheet": lambda p: collection.contact_sheet(
                collection.explain(p, 99, 99)
            ),
        }
        views = (
            "class_frequency image_cooccurrence label_cooccurrence label_above feature_statistics"
        )
        for view in (*views.split(), f"similar_images('{photos[0].stem}')"):
            quick[f"SQL: `{view.split('(')[0]}`"] = lambda _, view=view: collection.sql(
                f"SELECT * FROM {view}"
            )
        times = alternate(quick, photos[:4])
        times["`superdb parse`, 200 photos"] = seconds(command, *photos)
        times["Python: evaluate, 200 images"] = seconds(collection.evaluate)
        times["Python: audit"] = seconds(collection.audit)
        times["Python: backup"] = seconds(collection.backup, backup, overwrite=True)
    name = bench.names("siftflow", "train")[0]
    with bench.scratch() as collection:
        times["Python: restore"] = seconds(collection.restore, backup)
        times["Python: remove an image"] = seconds(collection.remove, name)
    backup.unlink()
    return times
