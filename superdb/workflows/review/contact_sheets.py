"""Draws the stored regions of an explanation or an audit."""

from collections.abc import Sequence

from PIL import Image

from superdb.outputs.contact_sheet import contact_sheet, region_picture
from superdb.store.database import Database
from superdb.workflows.labels.images import load
from superdb.workflows.parsing.explain import Explanation, Pixel, Region, surroundings
from superdb.workflows.review.suspects import Suspect

_PIXELS_DRAWN = 5


def draw(database: Database, findings: Explanation | Sequence[Suspect], count: int) -> Image.Image:
    def tile(found: Region | Suspect, caption: str) -> tuple[Image.Image, str]:
        stored = load(database, found.image)
        return region_picture(stored.pixels, found.box), f"{found.image}\n{caption}"

    def close_up(pixel: Pixel) -> tuple[Image.Image, str]:
        picture = surroundings(load(database, pixel.image).raster, pixel.x, pixel.y)
        return picture, f"{pixel.image}\nA pixel of {pixel.label}, likeness {pixel.likeness:.2f}"

    if not isinstance(findings, Explanation):
        return contact_sheet([tile(s, f"{s.label}, or {s.suggested}?") for s in findings[:count]])
    return contact_sheet(
        [
            (findings.picture, f"Your point\n{findings.label}"),
            *(tile(r, f"{r.label}, weight {r.weight:.2g}") for r in findings.leading(count)),
            *map(close_up, findings.pixels[:_PIXELS_DRAWN]),
        ]
    )
