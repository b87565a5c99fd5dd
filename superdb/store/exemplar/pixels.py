"""The pixel step's rows: samples and patch grids of some training images, and what is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pgvector import Vector
from psycopg.types.json import Jsonb

from superdb.core.limits import UNLABELLED
from superdb.store.builds import Build, pack_arrays, unpack_arrays
from superdb.store.database import Connection, integers, scalar

_COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_COPY_TRAILER = b"\xff\xff"
_NO_RIM = -1


@dataclass(frozen=True)
class PixelSamples:
    """One row of each array for each sample."""

    y: np.ndarray
    x: np.ndarray
    classes: np.ndarray  # or UNLABELLED
    weights: np.ndarray  # the labelled pixels that each stands for
    rims: np.ndarray  # NaN where unknown
    responses: np.ndarray  # (samples, filters) float32


@dataclass(frozen=True)
class PatchGrid:
    """What it takes to score a stored image's patches again, without the encoder."""

    shape: tuple[int, int]  # of the image, at the collection's pixel size
    bands: int
    is_strokes: bool
    tokens: np.ndarray  # (rows, columns, width)
    guide: np.ndarray  # the small RGB image whose edges the scores follow


def write(
    connection: Connection,
    build: Build,
    image_id: int,
    grid: PatchGrid,
    samples: PixelSamples,
    quota: int,
) -> None:
    forget(connection, build, [image_id])
    arrays = pack_arrays(
        {"tokens": grid.tokens.astype(np.float16), "guide": grid.guide, "shape": grid.shape}
    )
    connection.execute(
        """INSERT INTO patch_grids (build_id, image_id, bands, is_strokes, quota, arrays)
           VALUES (%s, %s, %s, %s, %s, %b)""",
        [build.id, image_id, grid.bands, grid.is_strokes, quota, arrays],
    )
    count, filters = samples.responses.shape
    columns = {
        "build_id": (">i4", build.id),
        "image_id": (">i4", image_id),
        "sample": (">i4", np.arange(count)),
        "x": (">i4", samples.x),
        "y": (">i4", samples.y),
        "class_id": (">i4", samples.classes),
        "weight": (">f4", samples.weights),
        "rim": (">f4", np.nan_to_num(samples.rims, nan=_NO_RIM)),
    }
    # Rows of one size are packed by NumPy, many times quicker than one at a time.
    layout: list[tuple] = [("fields", ">i2")]
    for name, (kind, _) in columns.items():
        layout += [(f"{name} size", ">i4"), (name, kind)]
    rows = np.zeros(count, [*layout, ("size", ">i4"), *_vector_layout(filters)])
    rows["fields"], rows["size"], rows["length"] = len(columns) + 1, 4 + 4 * filters, filters
    rows["responses"] = samples.responses
    for name, (_, values) in columns.items():
        rows[f"{name} size"], rows[name] = 4, values
    statement = f"COPY pixel_samples ({', '.join(columns)}, responses) FROM STDIN (FORMAT binary)"
    with connection.cursor().copy(statement) as copy:
        copy.write(_COPY_HEADER + rows.tobytes() + _COPY_TRAILER)


def _vector_layout(filters: int) -> list[tuple]:
    """pgvector's binary form."""
    return [("length", ">i2"), ("unused", ">i2"), ("responses", ">f4", (filters,))]


def forget(connection: Connection, build: Build, image_ids: Sequence[int]) -> None:
    for table in ("pixel_samples", "patch_grids"):
        connection.execute(
            f"DELETE FROM {table} WHERE build_id = %s AND image_id = ANY(%s::int[])",
            [build.id, integers(image_ids)],
        )


def panel(connection: Connection, size: int) -> list[int]:
    """Training images in an order as good as random, except that the classes take turns."""
    rows = connection.execute(
        """SELECT id FROM (
               SELECT id, pixel_sha256,
                      row_number() OVER (PARTITION BY class_id ORDER BY pixel_sha256, id) AS turn
               FROM image_classes JOIN images ON id = image_id WHERE split = 'train') turns
           GROUP BY id, pixel_sha256 ORDER BY min(turn), pixel_sha256, id LIMIT %s""",
        [size],
    )
    return [row[0] for row in rows]


def serials(connection: Connection, build: Build, image_ids: Sequence[int]) -> dict[int, int]:
    """Of those images that are in the build, in their order: a number that changes with each."""
    rows = connection.execute(
        """SELECT image_id, serial FROM build_images
           JOIN unnest(%s::int[]) WITH ORDINALITY wanted (image_id, place) USING (image_id)
           WHERE build_id = %s ORDER BY place""",
        [integers(image_ids), build.id],
    )
    return {row[0]: row[1] for row in rows}


def any_in_training(connection: Connection, image_ids: Sequence[int]) -> bool:
    query = "SELECT EXISTS (SELECT FROM images WHERE split = 'train' AND id = ANY(%s::int[]))"
    return scalar(connection, query, integers(image_ids))


def quotas(connection: Connection, build: Build) -> dict[int, int]:
    """By image: how many samples were asked of it."""
    query = "SELECT image_id, quota FROM patch_grids WHERE build_id = %s"
    return {row[0]: row[1] for row in connection.execute(query, [build.id])}


def read_grid(connection: Connection, build: Build, image_id: int) -> PatchGrid | None:
    row = connection.execute(
        "SELECT bands, is_strokes, arrays FROM patch_grids WHERE build_id = %s AND image_id = %s",
        [build.id, image_id],
        binary=True,
    ).fetchone()
    if row is None:
        return None
    arrays = unpack_arrays(row[2])
    tokens = arrays["tokens"].astype(np.float32)
    return PatchGrid(tuple(arrays["shape"].tolist()), row[0], row[1], tokens, arrays["guide"])


def read_samples(
    connection: Connection, build: Build, image_id: int, count: int
) -> PixelSamples | None:
    """The first `count`."""
    packed, found = connection.execute(
        """SELECT string_agg(int4send(y) || int4send(x) || int4send(class_id) || float4send(weight)
                             || float4send(rim) || vector_send(responses), ''), count(*)
           FROM (SELECT * FROM pixel_samples WHERE build_id = %s AND image_id = %s AND sample < %s
                 ORDER BY sample) first""",
        [build.id, image_id, count],
        binary=True,
    ).fetchall()[0]
    if not found:
        return None
    filters = len(packed) // found // 4 - 6
    layout = [("whole", ">i4", (3,)), ("real", ">f4", (2,)), *_vector_layout(filters)]
    rows = np.frombuffer(packed, layout)
    y, x, classes = rows["whole"].astype(int).T
    weights, rims = rows["real"].astype(np.float32).T
    rims = np.where(rims == _NO_RIM, np.nan, rims)
    return PixelSamples(y, x, classes, weights, rims, rows["responses"].astype(np.float32))


def most_alike(
    connection: Connection,
    build: Build,
    responses: np.ndarray,
    gains: np.ndarray,
    excluded: Sequence[int],
    count: int,
) -> list[tuple[int, int, int, int, float]]:
    """Image, class, x, y and distance of the labelled samples with the nearest responses."""
    return connection.execute(
        """SELECT image_id, class_id, x, y, (responses * %(gains)b) <-> %(point)b AS distance
           FROM pixel_samples
           WHERE build_id = %(build)s AND class_id <> %(unlabelled)s
             AND image_id <> ALL(%(excluded)s::int[])
           ORDER BY distance, image_id, sample LIMIT %(count)s""",
        {
            "gains": Vector(gains),
            "point": Vector(responses * gains),
            "build": build.id,
            "unlabelled": UNLABELLED,
            "excluded": integers(excluded),
            "count": count,
        },
    ).fetchall()


def write_model(
    connection: Connection,
    build: Build,
    source: str,
    summary: dict[str, Any],
    arrays: dict[str, np.ndarray],
) -> None:
    drop_model(connection, build)
    connection.execute(
        "INSERT INTO pixel_models (build_id, source, summary, arrays) VALUES (%s, %s, %s, %b)",
        [build.id, source, Jsonb(summary), pack_arrays(arrays)],
    )


def drop_model(connection: Connection, build: Build) -> None:
    connection.execute("DELETE FROM pixel_models WHERE build_id = %s", [build.id])


def model_source(connection: Connection, build: Build) -> str | None:
    return scalar(connection, "SELECT source FROM pixel_models WHERE build_id = %s", build.id)


def read_model(
    connection: Connection, build: Build
) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
    query = "SELECT summary, arrays FROM pixel_models WHERE build_id = %s"
    row = connection.execute(query, [build.id], binary=True).fetchone()
    return (row[0], unpack_arrays(row[1])) if row else None
