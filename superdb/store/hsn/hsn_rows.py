"""HSN's superpixels, its training samples and its classifiers."""

from collections.abc import Iterable, Sequence

import numpy as np
from pgvector import SparseVector

from superdb.store import loading, locks
from superdb.store.builds import Build
from superdb.store.database import Connection, integers, scalar
from superdb.store.locks import Lock

FOLDS = 4
NO_FOLD = -1
# By the pixels' digest, so that twins share a fold.
_FOLD = f"get_byte(decode(right(pixel_sha256, 2), 'hex'), 0) %% {FOLDS}"

# The same number of each class, taken from its images in turn, each with the words of all
# superpixels within `hops` steps (section 3 of the paper).
TRAINING_SAMPLE = f"""
    WITH RECURSIVE shuffled AS (
        SELECT image_id, superpixel, class_id, {_FOLD} AS fold, pixel_sha256,
               row_number() OVER (
                   PARTITION BY class_id, image_id ORDER BY hashint4(superpixel)) AS turn
        FROM {{table}} JOIN images ON id = image_id
        WHERE segmentation = %(segmentation)s AND class_id IS NOT NULL AND {_FOLD} <> %(fold)s
    ), sample AS (
        SELECT * FROM (
            SELECT *, row_number() OVER (PARTITION BY class_id ORDER BY turn, pixel_sha256) AS place
            FROM shuffled) ranked
        WHERE place <= %(each)s
    ), reached (image_id, centre, superpixel, hops) AS (
        SELECT image_id, superpixel, superpixel, 0 FROM sample
        UNION
        SELECT image_id, centre, unnest(neighbours), hops + 1
        FROM reached JOIN {{table}} USING (image_id, superpixel)
        WHERE build_id = %(build)s AND segmentation = %(segmentation)s AND hops < %(hops)s
    ), summed AS (
        SELECT image_id, centre AS superpixel, sum(words::vector) AS words
        FROM (SELECT DISTINCT image_id, centre, superpixel FROM reached) r
        JOIN {{table}} USING (image_id, superpixel)
        WHERE build_id = %(build)s AND segmentation = %(segmentation)s GROUP BY image_id, centre
    )
    SELECT summed.words, image_id, s.class_id, fold, x, y, width, height
    FROM sample JOIN summed USING (image_id, superpixel)
    JOIN {{table}} s USING (image_id, superpixel)
    WHERE build_id = %(build)s AND segmentation = %(segmentation)s ORDER BY s.class_id, place"""


def write(
    connection: Connection,
    build: Build,
    image_id: int,
    segmentation: str,
    classes: Iterable[int | None],
    neighbours: Iterable[list[int]],
    boxes: np.ndarray,
    words: np.ndarray,
) -> None:
    columns = (
        "segmentation text, superpixel int4, class_id int4, neighbours int4[], "
        "x int4, y int4, width int4, height int4, words sparsevec"
    )
    rows = zip(range(len(words)), classes, neighbours, *boxes.T.tolist(), map(SparseVector, words))
    named = ((segmentation, *row) for row in rows)
    loading.copy_rows(connection, build, image_id, "hsn_superpixels", columns, named)


def training_sample(
    connection: Connection, build: Build, segmentation: str, hops: int, fold: int, each: int
) -> tuple[np.ndarray, np.ndarray]:
    """Word counts, and rows of image id, class id, fold and box."""
    statement = TRAINING_SAMPLE.format(table=build.partition("hsn_superpixels"))
    values = {
        "build": build.id,
        "segmentation": segmentation,
        "hops": hops,
        "fold": fold,
        "each": each,
    }
    rows = connection.execute(statement, values, binary=True, prepare=False).fetchall()
    return np.array([row[0].to_numpy() for row in rows]), np.array([row[1:] for row in rows])


def fold_to_leave_out(connection: Connection, excluded: Sequence[int]) -> int:
    """The fold of an image and its twins, if any of them is for training."""
    query = f"SELECT {_FOLD} FROM images WHERE id = ANY(%s::int[]) AND split = 'train'"
    fold = scalar(connection, query, integers(excluded))
    return NO_FOLD if fold is None else fold


def locked_classifier(
    connection: Connection, key: tuple[int, str, int], contents: str
) -> bytes | None:
    """The stored classifier if it is current. Others wait until this transaction has fitted it."""
    locks.take(connection, Lock.HSN_CLASSIFIER, str(key))
    row = connection.execute(
        """SELECT arrays FROM hsn_classifiers
           WHERE (build_id, segmentation, fold, contents) = (%s, %s, %s, %s)""",
        [*key, contents],
        binary=True,
    ).fetchone()
    return row[0] if row else None


def store_classifier(
    connection: Connection, key: tuple[int, str, int], contents: str, arrays: bytes
) -> None:
    connection.execute(
        """INSERT INTO hsn_classifiers (build_id, segmentation, fold, contents, arrays)
           VALUES (%s, %s, %s, %s, %s) ON CONFLICT (build_id, segmentation, fold)
           DO UPDATE SET contents = excluded.contents, arrays = excluded.arrays""",
        [*key, contents, arrays],
    )
