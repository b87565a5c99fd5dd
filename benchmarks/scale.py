"""Ten times SIFT Flow, made of perturbed stored vectors: for docs/scale.md."""

import re
from typing import Any
from unittest.mock import patch

import numpy as np
import psycopg
from pgvector import HalfVector

from benchmarks.bench import Bench
from benchmarks.measuring import alternate, metered
from superdb.collection import Collection
from superdb.encoders.patches import patch_grid
from superdb.encoders.weights import DEFAULT_ENCODER, PINNED, load_encoder
from superdb.methods.exemplar.patches import retrieval
from superdb.methods.exemplar.patches.clustering import query_centres
from superdb.store import builds, images, loading
from superdb.store.database import Connection, Database
from superdb.store.exemplar import exemplars
from superdb.vision.vectors import normalise

_COPIES = 10  # of the training images, besides the originals
_OFFSET = 100_000
# Length of the noise added to each vector, as a share of the mean distance between two.
_NOISE = 0.35
_COPIED = "image_classes", "build_images", "exemplars"


def _multiply(connection: Connection) -> None:
    """Copies the rows that a parse reads. The vectors get noise, so no two are alike."""
    connection.execute(
        f"""INSERT INTO images (id, name, split, width, height, sha256, pixel_sha256, data)
            SELECT id + n * {_OFFSET}, name || '~' || n, split, width, height, sha256,
                   md5(pixel_sha256 || n), ''
            FROM images, generate_series(1, {_COPIES}) n WHERE split = 'train'"""
    )
    _make_noise(connection)
    connection.execute("SET session_replication_role = replica")  # spares checking the keys
    for table in _COPIED:
        described = connection.execute(f"SELECT * FROM {table} LIMIT 0").description or ()
        columns = {each.name: f"t.{each.name}" for each in described}
        columns["image_id"] += f" + n * {_OFFSET}"
        if table == "exemplars":  # the copies are too noisy to be near-equal
            columns |= {"crowd": "gen_random_uuid()", "indexed": "true"}
            noise = "SELECT v FROM noise WHERE id = hashtext(t.ctid::text || n) & 4095"
            columns["embedding"] = f"l2_normalize(t.embedding + ({noise}))"
        connection.execute(
            f"""INSERT INTO {table} ({", ".join(columns)}) SELECT {", ".join(columns.values())}
                FROM generate_series(1, {_COPIES}) n, LATERAL (
                    SELECT ctid, * FROM {table} WHERE n > 0 AND image_id < {_OFFSET}
                    AND image_id IN (SELECT id FROM images WHERE split = 'train') OFFSET 0) t"""
        )
    connection.execute("RESET session_replication_role")


def _make_noise(connection: Connection) -> None:
    """Differences between stored vectors, so that the noise has the data's own directions."""
    rows = connection.execute("SELECT embedding FROM exemplars ORDER BY random() LIMIT 8000")
    stored = np.array([row[0].to_numpy() for row in rows], np.float32)
    first, second = np.random.default_rng(0).integers(len(stored), size=(2, 4096))
    connection.execute("CREATE TEMP TABLE noise (id int PRIMARY KEY, v halfvec)")
    connection.cursor().executemany(
        "INSERT INTO noise VALUES (%s, %s)",
        enumerate(map(HalfVector, _NOISE * (stored[first] - stored[second]))),
    )


def recall(collection: Collection, photos: list[np.ndarray], tie: float = 0) -> float:
    """The share of a photo's exact neighbours that its search returns.

    A neighbour within `tie` of the last one's likeness could as well be another, and isn't counted.
    """
    database, encoder = collection._database, load_encoder(PINNED[DEFAULT_ENCODER], 2)
    with builds.reading(database, "exemplars") as build, database.transaction() as connection:
        tokens = [encoder.layers(each, *patch_grid(each.shape, 1))[0] for each in photos]
        queries = [query_centres(each.reshape(-1, 384), retrieval.QUERIES) for each in tokens]
        found = [
            {r[:2] for r in exemplars.nearest(database, build, q, retrieval.NEIGHBOURS, ())}
            for q in queries
        ]
        flat = normalise(np.vstack(queries))
        best, keys = np.empty((len(flat), 0), np.float32), np.empty((len(flat), 0), int)
        scan = connection.cursor("scan", binary=True)
        scan.execute(
            "SELECT image_id::bigint * 10000 + exemplar, halfvec_send(embedding) FROM exemplars"
        )
        while rows := scan.fetchmany(20_000):
            block = np.frombuffer(b"".join(row[1] for row in rows), ">f2").reshape(len(rows), -1)
            best = np.hstack([best, flat @ block[:, 2:].astype(np.float32).T])
            keys = np.hstack([keys, np.tile([row[0] for row in rows], (len(flat), 1))])
            top = np.argpartition(-best, retrieval.NEIGHBOURS, axis=1)[:, : retrieval.NEIGHBOURS]
            best, keys = np.take_along_axis(best, top, 1), np.take_along_axis(keys, top, 1)
    keys[best < best.min(axis=1, keepdims=True) + tie] = -1
    exact = [
        {divmod(key, 10000) for key in each[each >= 0].tolist()}
        for each in np.split(keys, len(photos))
    ]
    return sum(len(a & b) for a, b in zip(exact, found)) / sum(map(len, exact))


def _indexes_used(collection: Collection, photo: np.ndarray) -> list[str]:
    """The scans in the plan of a real parse's search."""
    execute, scans = psycopg.Connection.execute, set()

    def explaining(connection: Connection, query: str, *values: Any, **options: Any) -> Any:
        if "<#>" in query:
            plan = "\n".join(row[0] for row in execute(connection, f"EXPLAIN {query}", *values))
            scans.update(re.findall(r"(?:Seq Scan on|Index Scan (?:using|on)) \w+", plan))
        return execute(connection, query, *values, **options)

    with patch.object(psycopg.Connection, "execute", explaining):
        collection.parse(photo)
    return sorted(scans)


def tenfold(bench: Bench) -> dict[str, Any]:
    with bench.scratch("siftflow") as large:
        _enlarge(large)
        return _compare(bench, large)


def _enlarge(large: Collection) -> None:
    with Database(large.url).connection() as connection:
        for build in builds.every(connection):
            loading.prepare_for(connection, build, _COPIES * build.size)
        _multiply(connection)
        for build in builds.every(connection):
            builds.mark_fitted(connection, build, len(images.labelled(connection, "train")))
        connection.execute("VACUUM ANALYZE")


def _index_afresh(collection: Collection) -> dict[str, float]:
    """How a first ingest ends. All that comes before is the same work for every image."""
    with collection._database.connection() as connection:
        with metered(collection) as cost:
            for build in builds.every(connection):
                loading.prepare_for(connection, build, build.size)
                loading.finish_loading(connection, build)
        connection.execute("CHECKPOINT")
        return cost | {"images": len(images.labelled(connection, "train"))}


def _cache_exemplars(collection: Collection) -> None:
    collection.sql("CREATE EXTENSION IF NOT EXISTS pg_prewarm", write=True)
    collection.sql(r"SELECT pg_prewarm(oid, 'read') FROM pg_class WHERE relname ~ '^exemplars_\d'")


def _compare(bench: Bench, large: Collection) -> dict[str, Any]:
    photos = bench.test_photos("siftflow")
    with bench.scratch("siftflow") as small:
        sizes = {"small": small, "large": large}
        pixels = [small.image(photo.stem).pixels for photo in photos[:8]]
        result = {f"index {size}": _index_afresh(each) for size, each in sizes.items()}
        result |= {f"recall {size}": recall(each, pixels) for size, each in sizes.items()}
        result |= {"indexes": _indexes_used(large, pixels[0]), "info": large.info()}
        for collection in sizes.values():
            _cache_exemplars(collection)
        parses = {f"parse {size}": each.parse for size, each in sizes.items()}
        return result | alternate(parses, photos[:20])
