"""The pixel step's rows: samples and patch grids of some training images, and what is fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pgvector import Vector
from psycopg.types.json import Jsonb

from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.store.builds import Build, pack_arrays, unpack_arrays
from superdb.store.database import Connection, integers, scalar
from superdb.vision.pixel_view import View

_COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_COPY_TRAILER = b"\xff\xff"
_NO_RIM = -1


def write(connection: Connection, build: Build, image_id: int, view: View) -> None:
    arrays = {"layers": view.layers.astype(np.float16), "guide": view.guide, "window": view.window}
    arrays |= view.looks
    connection.execute(
        """INSERT INTO patch_grids (build_id, image_id, copy, bands, is_strokes, arrays)
           VALUES (%s, %s, %s, %s, %s, %b)""",
        [build.id, image_id, view.copy, view.bands, view.is_strokes, pack_arrays(arrays)],
    )
    count, filters = view.responses.shape
    columns = {
        "build_id": (">i4", build.id),
        "image_id": (">i4", image_id),
        "copy": (">i4", view.copy),
        "sample": (">i4", np.arange(count)),
        "x": (">i4", view.x),
        "y": (">i4", view.y),
        "class_id": (">i4", view.classes),
        "weight": (">f4", view.weights),
        "rim": (">f4", np.nan_to_num(view.rims, nan=_NO_RIM)),
    }
    # Rows of one size are packed by NumPy, many times quicker than one at a time.
    layout: list[tuple] = [("fields", ">i2")]
    for name, (kind, _) in columns.items():
        layout += [(f"{name} size", ">i4"), (name, kind)]
    rows = np.zeros(count, [*layout, ("size", ">i4"), *_vector_layout(filters)])
    rows["fields"], rows["size"], rows["length"] = len(columns) + 1, 4 + 4 * filters, filters
    rows["responses"] = view.responses
    for name, (_, values) in columns.items():
        rows[f"{name} size"], rows[name] = 4, values
    statement = f"COPY pixel_samples ({', '.join(columns)}, responses) FROM STDIN (FORMAT binary)"
    with connection.cursor().copy(statement) as copy:
        copy.write(_COPY_HEADER + rows.tobytes() + _COPY_TRAILER)


def _vector_layout(filters: int) -> list[tuple]:
    """pgvector's binary form."""
    return [("length", ">i2"), ("unused", ">i2"), ("responses", ">f4", (filters,))]


def forget(connection: Connection, build: Build, kept: Sequence[int], count: int) -> None:
    """All but the first `count` views of the `kept` images."""
    for table in ("pixel_samples", "patch_grids"):
        connection.execute(
            f"""DELETE FROM {table}
                WHERE build_id = %s AND (image_id <> ALL(%s::int[]) OR copy >= %s)""",
            [build.id, integers(kept), count],
        )


def panel(connection: Connection, size: int, are_sparse: bool) -> list[int]:
    """Training images that are under a quarter labelled, or else the others.

    Their order is as good as random, except that the classes take turns.
    """
    rows = connection.execute(
        """SELECT id FROM (
               SELECT id, pixel_sha256,
                      row_number() OVER (PARTITION BY class_id ORDER BY pixel_sha256, id) AS turn
               FROM image_classes JOIN images ON id = image_id
               WHERE split = 'train' AND %s = (width::bigint * height > (
                   SELECT 4 * sum(pixels) FROM image_classes WHERE image_id = id))) turns
           GROUP BY id, pixel_sha256 ORDER BY min(turn), pixel_sha256, id LIMIT %s""",
        [are_sparse, size],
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


def lacking(
    connection: Connection, build: Build, image_ids: Sequence[int], wanted: int
) -> list[tuple[int, int]]:
    """Each image that has fewer views, and how many. One with strokes gets no copies."""
    return connection.execute(
        """SELECT id, count(copy) FROM unnest(%s::int[]) id
           LEFT JOIN patch_grids ON (build_id, image_id) = (%s, id)
           GROUP BY id HAVING count(copy) < %s AND bool_or(is_strokes) IS NOT TRUE""",
        [integers(image_ids), build.id, wanted],
    ).fetchall()


def read(connection: Connection, build: Build, image_id: int, count: int) -> list[View]:
    """An image's first `count` views."""
    found = connection.execute(
        """SELECT copy, bands, is_strokes, arrays, samples.* FROM patch_grids g, LATERAL (
               SELECT count(*), string_agg(
                   int4send(y) || int4send(x) || int4send(class_id) || float4send(weight)
                   || float4send(rim) || vector_send(responses), '')
               FROM (SELECT * FROM pixel_samples
                     WHERE (build_id, image_id, copy) = (g.build_id, g.image_id, g.copy)
                     ORDER BY sample) ordered) samples
           WHERE build_id = %s AND image_id = %s AND copy < %s ORDER BY copy""",
        [build.id, image_id, count],
        binary=True,
    )
    return [_view(*row) for row in found]


def _view(copy: int, bands: int, is_strokes: bool, grid: bytes, count: int, packed: bytes) -> View:
    arrays, filters = unpack_arrays(grid), len(packed) // count // 4 - 6
    layout = [("whole", ">i4", (3,)), ("real", ">f4", (2,)), *_vector_layout(filters)]
    rows = np.frombuffer(packed, layout)
    y, x, classes = rows["whole"].astype(int).T
    weights, rims = (rows["real"][:, n].astype(np.float32) for n in (0, 1))
    rims, responses = np.where(rims == _NO_RIM, np.nan, rims), rows["responses"].astype(np.float32)
    window, layers = Window(*arrays.pop("window").tolist()), arrays.pop("layers").astype(np.float32)
    samples = y, x, classes, weights, rims, responses
    return View(copy, window, bands, is_strokes, layers, arrays.pop("guide"), *samples, arrays)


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
           WHERE build_id = %(build)s AND copy = 0 AND class_id <> %(unlabelled)s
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
