"""The objects of each stored image's current mask, as rows."""

import json
from collections.abc import Sequence
from dataclasses import replace as changed

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.geometry import METRES, PixelSize
from superdb.core.raster import Raster
from superdb.formats import BACKGROUND
from superdb.objects.measurements import Objects, measure_objects
from superdb.objects.numbering import objects_of
from superdb.objects.rims import whole_objects
from superdb.objects.splitting import Norms
from superdb.store.database import Connection
from superdb.vision.runs import run_lengths

_SAMPLE = 5_000  # objects of a class; more would not change its norms


def describe(annotation: Annotation, raster: Raster) -> Objects:
    """Needs no class names: the background's regions get rows too, and the views leave them out."""
    numbers = objects_of(changed(annotation, classes={}, is_guess=False))
    found = measure_objects(changed(annotation, is_guess=False), numbers, raster)
    whole = whole_objects(annotation)
    numbered = np.isin(found.columns["object"], [] if whole is None else run_lengths(whole)[1])
    return changed(found, columns=found.columns | {"numbered": numbered})


def replace(connection: Connection, image_id: int, objects: Objects) -> None:
    connection.execute("DELETE FROM mask_scales WHERE image_id = %s", [image_id])
    connection.execute(
        "INSERT INTO mask_scales (image_id, pixel_area, unit) VALUES (%s, %s, %s)",
        [image_id, objects.pixel_size.area, objects.pixel_size.plain_unit],
    )
    copy_objects(connection, "mask_objects", "image_id", image_id, objects)


def copy_objects(
    connection: Connection, table: str, owner: str, owner_id: int, objects: Objects
) -> None:
    columns = objects.columns
    with connection.cursor().copy(
        f"COPY {table} ({owner}, {', '.join(columns)}, means) FROM STDIN"
    ) as copy:
        for row in zip(*(each.tolist() for each in (*columns.values(), objects.means.T))):
            copy.write_row((owner_id, *row))


def numbered_classes(connection: Connection, image_ids: Sequence[int]) -> list[int]:
    """Those whose objects are told apart in any of these images."""
    rows = connection.execute(
        """SELECT DISTINCT class_id FROM mask_objects JOIN classes c ON c.id = class_id
           WHERE numbered AND image_id = ANY(%s) AND lower(c.name) <> %s""",
        [list(image_ids), BACKGROUND],
    )
    return [row[0] for row in rows]


def region_shares(
    connection: Connection, image_ids: Sequence[int]
) -> list[tuple[int, list[float]]]:
    """For each class of each image: its regions' shares of the image. Strokes have no say."""
    return connection.execute(
        """SELECT class_id, array_agg(pixels::float8 / i.width / i.height ORDER BY pixels)
           FROM mask_objects JOIN images i ON i.id = image_id
           WHERE i.id = ANY(%s) AND i.width::bigint * i.height <= (
               SELECT 4 * sum(pixels) FROM image_classes WHERE image_id = i.id)
           GROUP BY i.id, class_id""",
        [list(image_ids)],
    ).fetchall()


_FEW = 50  # objects, which alone say less of a class than its many regions do
_NORMS = """
    SELECT c.id, percentile_disc(ARRAY[0.05, 0.5, 0.95]) WITHIN GROUP (ORDER BY pixels),
           percentile_disc(0.9) WITHIN GROUP (ORDER BY ln(pi() / 4 * major * minor / area)),
           percentile_disc(0.9) WITHIN GROUP (ORDER BY ln(major / minor)), count(*)
    FROM classes c, LATERAL (
        SELECT coalesce(o.area * (%(units)s::jsonb -> s.unit)::float8, o.pixels) AS pixels,
               o.area, -- Pixels are squares, which lengthens the axes of their centres.
               sqrt(o.major_axis ^ 2 + s.pixel_area * 4 / 3) AS major,
               sqrt(o.minor_axis ^ 2 + s.pixel_area * 4 / 3) AS minor
        FROM mask_objects o JOIN mask_scales s USING (image_id) JOIN images i ON i.id = o.image_id
        WHERE {objects} AND o.class_id = c.id AND i.split = 'train'
          AND o.image_id <> ALL(%(excluded)s::int[])
        ORDER BY i.pixel_sha256, o.y, o.x, o.pixels LIMIT %(sample)s) o
    WHERE lower(c.name) <> %(background)s GROUP BY c.id"""
# Of a few masks that are nearly complete, since a stroke or a sample says nothing of sizes.
_REGIONS = """o.image_id = ANY(ARRAY(
    SELECT id FROM images WHERE split = 'train' AND id <> ALL(%(excluded)s::int[])
      AND 0.75 * width * height <= (SELECT sum(pixels) FROM image_classes WHERE image_id = id)
    ORDER BY pixel_sha256 LIMIT 24))"""


def norms(
    connection: Connection, excluded: Sequence[int], metres: float | None
) -> dict[int, Norms]:
    """By class, in pixels of this side: of the objects that people told apart, or else regions."""
    squares = [PixelSize(unit=unit) for unit in METRES]
    pixels = {each.plain_unit: (each.metres / metres) ** 2 for each in squares if metres}
    values: dict[str, object] = {"units": json.dumps(pixels), "excluded": list(excluded)}
    values |= {"sample": _SAMPLE, "background": BACKGROUND}
    found: dict[int, tuple[Norms, int]] = {}
    for told_apart, objects in ((False, _REGIONS), (True, "o.numbered")):
        rows = connection.execute(_NORMS.format(objects=objects), values)
        for class_id, areas, misfit, elongation, count in rows:
            own = Norms(areas[0], areas[1], areas[2], max(misfit, 0), elongation)
            if count < _FEW and count < found.get(class_id, (own, 0))[1]:
                own = found[class_id][0]
            found[class_id] = changed(own, told_apart=told_apart), count
    return {class_id: own for class_id, (own, _) in found.items()}


def numbered(connection: Connection, image_ids: Sequence[int]) -> list[int]:
    """Those of the images in which people have told objects apart."""
    query = "SELECT DISTINCT image_id FROM mask_objects WHERE numbered AND image_id = ANY(%s)"
    return sorted(row[0] for row in connection.execute(query, [list(image_ids)]))
