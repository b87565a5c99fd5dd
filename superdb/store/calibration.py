"""Each image's bands, values and scale, and the collection's calibration that follows from them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import median_low
from typing import Any

from psycopg.types.json import Jsonb

from superdb.core.calibration import (
    Bands,
    Calibration,
    ImageFacts,
    checked_pages,
    has_unnamed_pages,
    pages_question,
    parse_bands,
)
from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_ENLARGED_PIXELS
from superdb.core.raster import Raster
from superdb.core.samples import Levels
from superdb.formats.images.opening import open_raster
from superdb.store.database import Connection, scalar

_COLUMNS = (
    "band_count, value_type, is_colour, low, high, pixel_metres, pages_are_bands, chosen_bands, "
    "band_names, pixel_aspect"
)


def examine(raster: Raster, name: str, pages: str | None = None) -> ImageFacts:
    """The facts of an image that is to be stored with a mask of one plane."""
    pages_are_bands = checked_pages(pages) == "bands" and has_unnamed_pages(raster)
    if pages_are_bands:
        raster = raster.with_pages_as_bands()
    elif has_unnamed_pages(raster) and not pages:
        raise pages_question(raster, name)
    if raster.axes:
        raise SuperdbError(
            f"{name}: is a stack of {raster.planes} slices, but its labels are of one. "
            "Ingest it with a mask of the same shape, or save the labelled slice by itself."
        )
    return ImageFacts.of(raster, pages_are_bands)


def admit(
    connection: Connection, image_id: int, name: str, facts: ImageFacts, bands: Bands = None
) -> None:
    """Records an image, or refuses it. `bands` holds for all files with as many bands."""
    alike = _facts(connection, "band_count = %s LIMIT 1", facts.band_count)
    chosen = alike[0].chosen_bands if alike else None
    if bands is not None:
        chosen = parse_bands(bands, facts.band_count, name)
    facts = replace(facts, chosen_bands=chosen)
    if not alike or chosen != alike[0].chosen_bands:
        if others := _facts(connection, "band_count <> %s", facts.band_count):
            Calibration.of(others).check_bands(len(facts.bands), name)
        update = "UPDATE image_facts SET chosen_bands = %s WHERE band_count = %s"
        connection.execute(update, [chosen and list(chosen), facts.band_count])
    if facts.band_names:
        named = _facts(connection, "band_names <> '{}' AND image_id <> %s LIMIT 9", image_id)
        Calibration.of(named).check_names(facts.band_names, name)
    if facts.pixel_metres:
        scaled = _facts(connection, "pixel_metres > 0 AND image_id <> %s LIMIT 9", image_id)
        Calibration.of(scaled).check_size(facts.pixel_metres, name)
    record(connection, image_id, facts)
    if facts.pixel_metres:
        _check_enlargement(connection, name)


def _check_enlargement(connection: Connection, name: str) -> None:
    """Of every image, since a new one may make the collection's pixels finer."""
    row = connection.execute(
        """WITH sized AS (SELECT name, width, height, pixel_metres AS side
                          FROM image_facts JOIN images ON id = image_id WHERE pixel_metres > 0),
           usual AS (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY side) AS side FROM sized)
           SELECT name, sized.side / usual.side FROM sized, usual
           WHERE (sized.side / usual.side) ^ 2 * width * height > %s LIMIT 1""",
        [MAX_ENLARGED_PIXELS],
    ).fetchone()
    if row and row[1] > 1.05:
        raise SuperdbError(
            f"{name}: with it, {row[0]} would be enlarged {row[1]:.1f} times to the collection's "
            f"pixel size, past the limit of {MAX_ENLARGED_PIXELS // 10**6} megapixels. Crop "
            f"{row[0]} to its labels, or keep the two scales in two databases."
        )


def current(connection: Connection) -> Calibration | None:
    """None for a collection that has no training image."""
    stored = """SELECT settings FROM calibration WHERE EXISTS (SELECT FROM image_facts)
                ORDER BY revision DESC LIMIT 1"""
    settings = scalar(connection, stored)
    return Calibration.from_json(settings) if settings else _measure(connection)


def of_build(connection: Connection, build_name: str) -> Calibration | None:
    """What the active build was made with. It goes on answering while it is being made again."""
    row = connection.execute(
        """SELECT settings FROM builds
           LEFT JOIN calibration ON revision = coalesce((parameters ->> 'calibration')::int, 0)
           WHERE name = %s AND active AND EXISTS (SELECT FROM image_facts)""",
        [build_name],
    ).fetchone()
    if row is None:
        return current(connection)
    return Calibration.from_json(row[0]) if row[0] else Calibration()


def zooms(connection: Connection, image_ids: Sequence[int]) -> dict[int, tuple[float, float]]:
    """By image that states its pixel size: the factors by which builds see its width and its
    height enlarged."""
    fitted = current(connection) or Calibration()
    rows = connection.execute(
        """SELECT image_id, pixel_metres, pixel_aspect FROM image_facts
           WHERE image_id = ANY(%s) AND pixel_metres > 0""",
        [list(image_ids)],
    )
    factors = (
        (id, fitted.zoom_for(size), fitted.stretch_for(aspect) ** 0.5) for id, size, aspect in rows
    )
    return {id: (zoom / stretch, zoom * stretch) for id, zoom, stretch in factors}


def typical_area(connection: Connection, image_ids: Sequence[int]) -> tuple[float, bool]:
    """The images' median, at the collection's pixel size, and whether any states its own."""
    enlarged = zooms(connection, image_ids)
    rows = connection.execute(
        "SELECT id, width, height FROM images WHERE id = ANY(%s)", [list(image_ids)]
    )
    return median_low(
        width * height * math.prod(enlarged.get(id, ())) for id, width, height in rows
    ), bool(enlarged)


def symmetry(connection: Connection, image_id: int) -> float | None:
    return scalar(connection, "SELECT symmetry FROM image_facts WHERE image_id = %s", image_id)


def record_symmetry(connection: Connection, image_id: int, value: float) -> None:
    connection.execute(
        "UPDATE image_facts SET symmetry = %s WHERE image_id = %s", [value, image_id]
    )


def renew(connection: Connection) -> dict[str, int]:
    """Follows the training images. Returns an option for every build.

    That option changes whenever the builds are outdated, and photos have none.
    """
    row = connection.execute(
        "SELECT revision, settings FROM calibration ORDER BY revision DESC LIMIT 1"
    ).fetchone()
    revision, old = (row[0], Calibration.from_json(row[1])) if row else (0, Calibration())
    new = _measure(connection) or old
    revision += not old.shows_alike(new)
    if not row or new != old:
        connection.execute(
            """INSERT INTO calibration (revision, settings) VALUES (%s, %s)
               ON CONFLICT (revision) DO UPDATE SET settings = excluded.settings""",
            [revision, Jsonb(asdict(new))],
        )
    return {"calibration": revision} if revision else {}


def open_stored(connection: Connection, data: bytes, name: str) -> Raster:
    """A stored image's one plane, in memory, with the collection's bands and levels."""
    calibration = current(connection) or Calibration()
    raster = open_raster(data, name)
    if calibration.pages_are_bands and has_unnamed_pages(raster):
        raster = raster.with_pages_as_bands()
    return calibration.fit_stored(raster.plane(0).read())


def _measure(connection: Connection) -> Calibration | None:
    training = _facts(connection, "split = 'train' ORDER BY pixel_sha256")
    return Calibration.of(training) if training else None


def _facts(connection: Connection, condition: str, *values: Any) -> list[ImageFacts]:
    listed = ", ".join(f"f.{column}" for column in _COLUMNS.split(", "))
    rows = connection.execute(
        f"SELECT {listed} FROM image_facts f JOIN images ON id = image_id WHERE {condition}", values
    )
    return [
        ImageFacts(
            count,
            value_type,
            is_colour,
            low and Levels(tuple(low), tuple(high)),
            metres,
            paged,
            chosen and tuple(chosen),
            tuple(names),
            aspect,
        )
        for count, value_type, is_colour, low, high, metres, paged, chosen, names, aspect in rows
    ]


def record(connection: Connection, image_id: int, facts: ImageFacts) -> None:
    levels, chosen = facts.levels, facts.chosen_bands
    values = (
        *(image_id, facts.band_count, facts.value_type, facts.is_colour),
        *(levels and list(levels.low), levels and list(levels.high)),
        *(facts.pixel_metres, facts.pages_are_bands, chosen and list(chosen)),
        *(list(facts.band_names), facts.pixel_aspect),
    )
    new = ", ".join(f"excluded.{column}" for column in _COLUMNS.split(", "))
    connection.execute(
        f"""INSERT INTO image_facts (image_id, {_COLUMNS})
            VALUES ({", ".join(["%s"] * len(values))})
            ON CONFLICT (image_id) DO UPDATE SET ({_COLUMNS}) = ({new})""",
        values,
    )
