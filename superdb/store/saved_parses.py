"""Results of `parse --save`, as rows."""

from pathlib import Path

from superdb.core.limits import UNLABELLED
from superdb.objects.measurements import measure_objects
from superdb.outputs.parse import Parse
from superdb.store import classes, locks
from superdb.store.database import Connection, scalar, storable
from superdb.store.locks import Lock
from superdb.store.mask_objects import copy_objects
from superdb.vision.regions import touching


def save(connection: Connection, whole: Parse, file: Path | None) -> None:
    """Replaces any earlier result for this image, slice by slice."""
    name, path = (storable(file.stem), storable(str(file.resolve()))) if file else ("array", None)
    for number in range(whole.raster.planes):
        _save_plane(
            connection, whole.plane(number), name, path, number + 1 if whole.raster.axes else None
        )


def _save_plane(
    connection: Connection, parse: Parse, name: str, path: str | None, slice_number: int | None
) -> None:
    objects = measure_objects(parse.annotation, parse.objects, parse.raster, parse.confidence)
    # Slices of one stack may have the same pixels.
    identity = [name, parse.raster.digest + (f"/{slice_number}" if slice_number else "")]
    classes.hold(connection, {segment.class_id for segment in parse.segments})
    locks.take(connection, Lock.SAVED_PARSE, "".join(identity))
    connection.execute("DELETE FROM parses WHERE name = %s AND sha256 = %s", identity)
    parse_id = scalar(
        connection,
        """INSERT INTO parses (name, sha256, path, method, height, width, pixel_area, unit, slice,
                               version, segmenter, scale, unfamiliar)
           VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s) RETURNING id""",
        *identity,
        path,
        parse.method,
        *parse.labels.shape,
        objects.pixel_size.area,
        objects.pixel_size.plain_unit,
        slice_number,
        *parse.provenance.values(),
    )
    copy_objects(connection, "parse_objects", "parse_id", parse_id, objects)
    columns = "parse_id, segment, class_id, pixels, confidence, x, y, width, height"
    with connection.cursor().copy(f"COPY parse_segments ({columns}) FROM STDIN") as copy:
        for number, each in enumerate(parse.segments):
            copy.write_row((parse_id, number, each.class_id, each.area, each.confidence, *each.box))
    columns = "parse_id, class_id, neighbour_id, length"
    with connection.cursor().copy(f"COPY parse_contacts ({columns}) FROM STDIN") as copy:
        for (one, other), length in zip(*(each.tolist() for each in touching(parse.labels))):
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
