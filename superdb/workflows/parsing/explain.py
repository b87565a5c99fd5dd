"""Tells why a point got its label."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from PIL import Image

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Box, Window
from superdb.core.raster import Raster
from superdb.formats.images.opening import ImageLike, name_of, open_raster
from superdb.methods.base import Reasons, Support
from superdb.methods.registry import DEFAULT, Method
from superdb.outputs.contact_sheet import region_picture
from superdb.store import calibration, classes, images
from superdb.store.database import Connection, Database
from superdb.workflows.parsing import segmenters

_AROUND_A_POINT = 64  # pixels


@dataclass(frozen=True)
class Region:
    """A stored region that had a part in a decision."""

    image: str
    label: str
    weight: float
    box: Box


@dataclass(frozen=True)
class Pixel:
    """A stored pixel that looks like the one asked about."""

    image: str
    label: str
    likeness: float  # from 0 to 1
    x: int
    y: int


@dataclass(frozen=True)
class Explanation:
    x: int
    y: int
    method: str
    label: str
    scores: dict[str, float]  # after every step, highest first: the label's
    regions: list[Region] = field(repr=False)  # greatest weight first
    retrieval_set: list[str] = field(repr=False)  # this and `votes` are for the thesis's methods
    votes: dict[str, dict[str, int]] = field(repr=False)  # by feature, then class
    picture: Image.Image = field(repr=False)  # of the point and its surroundings
    # What the regions alone scored, where the pixel step or a random field had the last word.
    region_scores: dict[str, float] = field(default_factory=dict, repr=False)
    overruled: str = ""  # a sentence, if that step chose another class
    pixels: list[Pixel] = field(default_factory=list, repr=False)  # most alike first

    def leading(self, count: int) -> list[Region]:
        """The weightiest, with half kept for the label, which may have won by many small ones."""
        own = [region for region in self.regions if region.label == self.label][: -(-count // 2)]
        kept = set(own)
        chosen = [*own, *(region for region in self.regions if region not in kept)][:count]
        return sorted(chosen, key=lambda region: -region.weight)

    def as_dict(self, regions: int | None = None) -> dict[str, Any]:
        shown = {name: value for name, value in vars(self).items() if name != "picture"}
        listed = self.regions if regions is None else self.leading(regions)
        return shown | {
            "regions": list(map(asdict, listed)),
            "pixels": list(map(asdict, self.pixels)),
        }


def explain(
    database: Database, method: Method, image: ImageLike, x: int, y: int, plane: int = 0
) -> Explanation:
    """Of a large image, only the window that a parse labels this point by is read."""
    with segmenters.current(database, method) as segmenter:
        raster = segmenter.prepare(open_raster(image), name_of(image))
        near = surroundings(raster, x, y, plane)
        label, reasons = segmenter.explain(raster, x, y, plane)
        with database.connection() as connection:
            return _name_reasons(connection, reasons, near, (x, y), method.name, label)


def surroundings(raster: Raster, x: int, y: int, plane: int = 0) -> Image.Image:
    """A picture of a point, close enough to see single pixels."""
    height, width = raster.shape
    if not (0 <= x < width and 0 <= y < height):
        raise SuperdbError(
            f"{x},{y} is outside the image. X is 0 to {width - 1}, and Y 0 to {height - 1}."
        )
    if not 0 <= plane < raster.planes:
        raise SuperdbError(f"There is no plane {plane}. The image's are 0 to {raster.planes - 1}.")
    window = Window(y, x, 1, 1).widened(_AROUND_A_POINT, raster.whole)
    near, column, row = raster.plane(plane).read(window), x - window.left, y - window.top
    if near.valid is not None and not near.valid[row, column]:
        raise SuperdbError(f"The image has no data at {x},{y}, so it gets no label there.")
    return region_picture(near.rgb, (column, row, 1, 1))


def _name_reasons(
    connection: Connection,
    reasons: Reasons,
    picture: Image.Image,
    at: tuple[int, int],
    method: str,
    label: int,
) -> Explanation:
    labels = classes.names(connection)
    supports = sorted(reasons.supports, key=lambda support: -support.weight)
    image_ids = {*reasons.retrieval_set, *(each.image_id for each in [*supports, *reasons.pixels])}
    names = images.names(connection, list(image_ids))
    zooms = calibration.zooms(connection, list(image_ids))

    def box(support: Support) -> Box:
        """In the stored image's own pixels, not those of the collection's size."""
        x, y, width, height = (
            each / zoom for each, zoom in zip(support.box, zooms.get(support.image_id, (1, 1)) * 2)
        )
        return int(x), int(y), math.ceil(width), math.ceil(height)

    def ranked(scores: dict[int, float]) -> dict[str, float]:
        """Of equal scores, the label's comes first."""
        order = sorted(scores, key=lambda id: (-scores[id], id != label))
        return {labels[id]: scores[id] for id in order}

    region_scores = ranked(reasons.retrieved_scores)
    return Explanation(
        *at,
        method,
        labels[label],
        ranked(reasons.scores),
        [Region(names[s.image_id], labels[s.class_id], s.weight, box(s)) for s in supports],
        [names[image_id] for image_id in reasons.retrieval_set],
        {name: {labels[id]: n for id, n in votes.items()} for name, votes in reasons.votes.items()},
        picture,
        region_scores,
        _overruling(method, next(iter(region_scores), labels[label]), labels[label]),
        [
            Pixel(names[s.image_id], labels[s.class_id], s.weight, *box(s)[:2])
            for s in reasons.pixels
        ],
    )


def _overruling(method: str, favoured: str, label: str) -> str:
    if favoured == label:
        return ""
    step = "the pixel step" if method == DEFAULT else "the random field"
    return f"The retrieved regions favoured {favoured}, but {step} overruled them with {label}."
