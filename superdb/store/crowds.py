"""Decides which exemplars the HNSW index holds.

A crowd of nearly equal exemplars fills a search's beam and cuts the graph apart. So one of them
leads the crowd in the index, and a search reaches the others through it. When a leader is deleted,
a trigger puts a follower in its place. A small build needs no index, and has none.
"""

from collections.abc import Sequence
from uuid import UUID, uuid4

import numpy as np
from pgvector import HalfVector

from superdb.store.builds import Build
from superdb.store.database import Connection, scalar
from superdb.vision.near_equal import LEAST_CROWD, NEAR_EQUAL, crowd_leaders, sketch

# An exact search costs about 12 ms a tile for each 1,000 exemplars. A few images are worth more,
# since every exemplar counts there, and the same labels then always give the same result.
EXACT_EXEMPLARS = 3_000
EXACT_IMAGES, EXACT_EXEMPLARS_OF_FEW_IMAGES = 8, 10_000

# A new exemplar follows the nearest indexed one, if those that are near-equal to it are a crowd.
_CROWDS_TO_JOIN = """
    SELECT (SELECT (array_agg(crowd ORDER BY distance))[1]
            FROM (SELECT crowd, {embedding} <#> new AS distance FROM {table} WHERE indexed
                  ORDER BY distance LIMIT {least}) nearest
            WHERE distance <= -{near_equal}
            HAVING count(*) = {least} OR bool_or(EXISTS (
                SELECT FROM {table} WHERE NOT indexed AND crowd = nearest.crowd OFFSET 0)))
    FROM unnest(%b::halfvec[]) WITH ORDINALITY AS incoming (new, number) ORDER BY number"""


def index_name(build: Build) -> str:
    return f"{build.partition('exemplars')}_embedding"


def indexed_embedding(build: Build) -> str:
    """Encoders differ in width, so the column has none and each build's index has its own."""
    return f"embedding::halfvec({int(build.parameters['encoder']['width'])})"


def is_small(connection: Connection, build: Build) -> bool:
    """Whether the build is searched exactly."""
    ((count, images),) = connection.execute(
        f"""SELECT count(*), count(DISTINCT image_id) FROM (
                SELECT image_id FROM {build.partition("exemplars")} LIMIT %s) first""",
        [EXACT_EXEMPLARS_OF_FEW_IMAGES + 1],
    )
    return count <= (EXACT_EXEMPLARS_OF_FEW_IMAGES if images <= EXACT_IMAGES else EXACT_EXEMPLARS)


def place(connection: Connection, build: Build, embeddings: np.ndarray) -> list[tuple[UUID, bool]]:
    """The `crowd` and `indexed` of one image's new exemplars."""
    if not scalar(connection, "SELECT to_regclass(%s)", index_name(build)):
        return [(uuid4(), True) for _ in embeddings]  # `regroup` runs before an index is made
    statement = _CROWDS_TO_JOIN.format(
        embedding=indexed_embedding(build),
        table=build.partition("exemplars"),
        least=LEAST_CROWD,
        near_equal=NEAR_EQUAL,
    )
    leaders = crowd_leaders(embeddings).tolist()
    asked = sorted(set(leaders))
    rows = connection.execute(statement, [list(map(HalfVector, embeddings[asked]))])
    joined = {leader: row[0] for leader, row in zip(asked, rows)}
    crowds = {leader: crowd or uuid4() for leader, crowd in joined.items()}
    return [
        (crowds[leader], leader == number and not joined[leader])
        for number, leader in enumerate(leaders)
    ]


def regroup(connection: Connection, build: Build) -> None:
    """Finds the whole build's crowds afresh. For a build whose index is about to be made."""
    table, keys, sketches = build.partition("exemplars"), [], []
    with connection.transaction(), connection.cursor("regroup", binary=True) as scan:
        scan.execute(f"SELECT image_id, exemplar, indexed, halfvec_send(embedding) FROM {table}")
        while rows := scan.fetchmany(10_000):
            keys.append(np.array([row[:3] for row in rows], np.int32))
            sketches.append(sketch(unpack_embeddings([row[3] for row in rows])))
        image_ids, numbers, indexed = np.vstack(keys).T
        leaders = crowd_leaders(np.vstack(sketches))
        changed = np.flatnonzero((np.bincount(leaders)[leaders] > 1) | (indexed == 0))
        crowds = {leader: uuid4() for leader in np.unique(leaders[changed]).tolist()}
        connection.execute(
            f"""UPDATE {table} stored SET crowd = new.crowd, indexed = new.indexed
                FROM unnest(%b::int[], %b::int[], %b::uuid[], %b::bool[])
                     AS new (image_id, exemplar, crowd, indexed)
                WHERE (stored.image_id, stored.exemplar) = (new.image_id, new.exemplar)""",
            [
                image_ids[changed].tolist(),
                numbers[changed].tolist(),
                [crowds[leader] for leader in leaders[changed].tolist()],
                (leaders[changed] == changed).tolist(),
            ],
        )


def unpack_embeddings(sent: Sequence[bytes]) -> np.ndarray:
    """From `halfvec_send`, whose bytes NumPy reads far quicker than a vector at a time."""
    halves = np.frombuffer(b"".join(sent), ">f2").reshape(len(sent), -1 if sent else 0)
    return halves[:, 2:].astype(np.float32)  # after a header of four bytes
