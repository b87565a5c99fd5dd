"""What `explain` and `audit` return: findings in names, with their pictures."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from superdb.export.contact_sheet import Box, contact_sheet, region_picture
from superdb.methods.base import Reasons, Suspect
from superdb.store import classes, images
from superdb.store.database import Connection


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


def name_reasons(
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


def draw(
    connection: Connection, findings: Explanation | Sequence[Suspect], count: int
) -> Image.Image:
    def tile(found: Region | Suspect, caption: str) -> tuple[Image.Image, str]:
        stored = images.load(connection, *images.resolve(connection, [found.image]))
        return region_picture(stored.pixels, found.box), f"{found.image}\n{caption}"

    if not isinstance(findings, Explanation):
        return contact_sheet([tile(s, f"{s.label}, or {s.suggested}?") for s in findings[:count]])
    side = max(min(findings.image.shape[:2]) // 20, 1)
    point = max(findings.x - side // 2, 0), max(findings.y - side // 2, 0), side, side
    asked = region_picture(findings.image, point), f"Your point\n{findings.label}"
    regions = findings.leading(count)
    return contact_sheet([asked, *(tile(r, f"{r.label}, weight {r.weight:.2g}") for r in regions)])
