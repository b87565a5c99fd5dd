"""What was painted on the page stands in every parse of that image, as it does on the page."""

from dataclasses import replace

import numpy as np

from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.formats.images.pieces import Piece
from superdb.objects.mending import overlaid
from superdb.outputs.layers import in_steps
from superdb.outputs.parse import Parse
from superdb.store import catalogue, masks
from superdb.store.database import Database

ORIGIN = "painted on the page"


def with_painted_labels(database: Database, result: Parse) -> Parse:
    """Only training images have a say. Others are there to be compared with their parses."""
    raster, layers = result.raster, result.layers
    with database.connection() as connection:
        rows = catalogue.training_images_from(connection, ORIGIN)
    if raster.axes or raster.is_large:
        places = [Piece.of("", raster, n, raster.whole).plane for n in range(raster.planes) if rows]
        rows = [each for each in rows if each["fingerprint"] == raster.fingerprint]
    else:
        rows = [each for each in rows if (each["height"], each["width"]) == raster.shape]
        places = [each["plane"] for each in rows if each["digest"] == raster.digest][:1]
    for row in (each for each in rows if each["plane"] in places):
        number = places.index(row["plane"])
        top, left = (row["y"], row["x"]) if raster.is_large else (0, 0)
        window = Window(top, left, row["height"], row["width"])
        if raster.plane(number).read(window).digest != row["digest"]:
            continue
        with database.connection() as connection:
            own = replace(masks.load(connection, row["id"]).annotation, classes=result.classes)
        part, is_own = window.slices, own.labels != UNLABELLED
        labels, confidence = (layers.plane(name, number) for name in ("labels", "confidence"))
        if window == raster.whole:
            both = overlaid(result.plane(number).annotation, own, result.norms)
            layers.plane("objects", number)[part] = both.objects
        labels[part] = np.where(is_own, own.labels, labels[part])
        confidence[part] = np.where(is_own, in_steps("confidence", np.ones(1)), confidence[part])
        result = replace(result)  # which forgets the arrays that it has read
    return result
