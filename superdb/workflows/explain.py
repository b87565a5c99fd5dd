"""What `explain` and `audit` return: findings in names, with their pictures."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.core.workers import core_count, serial_blas
from superdb.methods.base import Query, Reasons
from superdb.methods.registry import Method
from superdb.outputs.contact_sheet import Box, contact_sheet, region_picture
from superdb.store import builds, classes, images
from superdb.store.database import Connection, Database
from superdb.workflows.audit import Suspect
from superdb.workflows.images import load


@dataclass(frozen=True)
class Region:
    """A stored region that had a part in a decision."""

    image: str
    label: str
    weight: float
    box: Box


@dataclass(frozen=True)
class Explanation:
    x: int
    y: int
    method: str
    label: str
    scores: dict[str, float]  # highest first
    regions: list[Region] = field(repr=False)  # greatest weight first
    retrieval_set: list[str] = field(repr=False)  # this and `votes` are for the thesis's methods
    votes: dict[str, dict[str, int]] = field(repr=False)  # by feature, then class
    image: np.ndarray = field(repr=False)

    def leading(self, count: int) -> list[Region]:
        """The weightiest, with half kept for the label, which may have won by many small ones."""
        own = [region for region in self.regions if region.label == self.label][: -(-count // 2)]
        kept = set(own)
        chosen = [*own, *(region for region in self.regions if region not in kept)][:count]
        return sorted(chosen, key=lambda region: -region.weight)

    def as_dict(self, regions: int | None = None) -> dict[str, Any]:
        shown = {name: value for name, value in vars(self).items() if name != "image"}
        listed = self.regions if regions is None else self.leading(regions)
        return shown | {"regions": [asdict(region) for region in listed]}


def explain(database: Database, method: Method, raster: Raster, x: int, y: int) -> Explanation:
    height, width = raster.shape
    if not (0 <= x < width and 0 <= y < height):
        raise SuperdbError(
            f"{x},{y} is outside the image. X is 0 to {width - 1}, and Y 0 to {height - 1}."
        )
    with builds.reading(database, method.build_name) as build, serial_blas:
        evidence = method.gather(database, build, Query(raster, threads=core_count()))
        label = int(evidence.decide(method.settings(build)).labels[y, x])
        reasons = evidence.explain(method.settings(build), x, y)
    with database.connection() as connection:
        return _name_reasons(connection, reasons, raster.rgb, (x, y), method.name, label)


def _name_reasons(
    connection: Connection,
    reasons: Reasons,
    image: np.ndarray,
    at: tuple[int, int],
    method: str,
    label: int,
) -> Explanation:
    labels = classes.names(connection)
    supports = sorted(reasons.supports, key=lambda support: -support.weight)
    names = images.names(connection, [*reasons.retrieval_set, *(s.image_id for s in supports)])
    return Explanation(
        *at,
        method,
        labels[label],
        {labels[id]: score for id, score in sorted(reasons.scores.items(), key=lambda s: -s[1])},
        [Region(names[s.image_id], labels[s.class_id], s.weight, s.box) for s in supports],
        [names[image_id] for image_id in reasons.retrieval_set],
        {name: {labels[id]: n for id, n in votes.items()} for name, votes in reasons.votes.items()},
        image,
    )


def draw(database: Database, findings: Explanation | Sequence[Suspect], count: int) -> Image.Image:
    def tile(found: Region | Suspect, caption: str) -> tuple[Image.Image, str]:
        stored = load(database, found.image)
        return region_picture(stored.pixels, found.box), f"{found.image}\n{caption}"

    if not isinstance(findings, Explanation):
        return contact_sheet([tile(s, f"{s.label}, or {s.suggested}?") for s in findings[:count]])
    side = max(min(findings.image.shape[:2]) // 20, 1)
    point = max(findings.x - side // 2, 0), max(findings.y - side // 2, 0), side, side
    asked = region_picture(findings.image, point), f"Your point\n{findings.label}"
    regions = findings.leading(count)
    return contact_sheet([asked, *(tile(r, f"{r.label}, weight {r.weight:.2g}") for r in regions)])
