"""Results of `parse --save`, as rows."""

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.objects.measurements import measure_objects
from superdb.outputs.result import ParseResult
from superdb.store import classes, locks
from superdb.store.database import Connection, scalar
from superdb.store.locks import Lock
from superdb.store.mask_objects import copy_objects


def save(
    connection: Connection,
    parse: ParseResult,
    name: str,
    path: str | None,
    contacts: tuple[np.ndarray, np.ndarray],
    slice_number: int | None = None,
    pixel_size: str | None = None,
) -> None:
    """Replaces any earlier result for this photo. `contacts` are class pairs and border lengths."""
    objects = measure_objects(
        parse.annotation, parse.objects, parse.raster, parse.confidence, pixel_size
    )
    # Slices of one stack may have the same pixels.
    identity = [name, parse.raster.digest + (f"/{slice_number}" if slice_number else "")]
    classes.hold(connection, {segment.class_id for segment in parse.segments})
    locks.take(connection, Lock.SAVED_PARSE, "".join(identity))
    connection.execute("DELETE FROM parses WHERE name = %s AND sha256 = %s", identity)
    parse_id = scalar(
        connection,
        """INSERT INTO parses (name, sha256, path, method, height, width, pixel_area, unit, slice)
           VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s) RETURNING id""",
        *identity,
        path,
        parse.method,
        *parse.labels.shape,
        objects.scale.area,
        objects.scale.unit,
        slice_number,
    )
    copy_objects(connection, "parse_objects", "parse_id", parse_id, objects)
    columns = "parse_id, segment, class_id, pixels, confidence, x, y, width, height"
    with connection.cursor().copy(f"COPY parse_segments ({columns}) FROM STDIN") as copy:
        for number, each in enumerate(parse.segments):
            copy.write_row((parse_id, number, each.class_id, each.area, each.confidence, *each.box))
    columns = "parse_id, class_id, neighbour_id, length"
    with connection.cursor().copy(f"COPY parse_contacts ({columns}) FROM STDIN") as copy:
        for (one, other), length in zip(contacts[0].tolist(), contacts[1].tolist()):
            if other != UNLABELLED:
                copy.write_row((parse_id, one, other, length))
                copy.write_row((parse_id, other, one, length))


def reassign(connection: Connection, source: int, target: int | None) -> None:
    """Gives a class's rows to another class, or with None deletes them."""
    for statement in _DELETE if target is None else _MERGE:
        connection.execute(statement, {"source": source, "target": target})


_DELETE = (
    "DELETE FROM parse_segments WHERE class_id = %(source)s",
    "DELETE FROM parse_objects WHERE class_id = %(source)s",
    "DELETE FROM parse_contacts WHERE %(source)s IN (class_id, neighbour_id)",
)
_MERGE = (
    "UPDATE parse_segments SET class_id = %(target)s WHERE class_id = %(source)s",
    "UPDATE parse_objects SET class_id = %(target)s WHERE class_id = %(source)s",
    """DELETE FROM parse_objects USING classes
       WHERE id = class_id AND id = %(target)s AND lower(name) = 'background'""",
    """WITH old AS (
           DELETE FROM parse_contacts WHERE %(source)s IN (class_id, neighbour_id)
           RETURNING parse_id, length, array_replace(
               ARRAY[class_id, neighbour_id], %(source)s::int, %(target)s::int) AS ids)
       INSERT INTO parse_contacts AS c (parse_id, class_id, neighbour_id, length)
       SELECT parse_id, ids[1], ids[2], length FROM old WHERE ids[1] <> ids[2]
       ON CONFLICT (parse_id, class_id, neighbour_id)
       DO UPDATE SET length = c.length + excluded.length""",
)
