"""Describes the collection as a whole."""

from typing import Any

from superdb.store import builds, classes, images, schema
from superdb.store.database import Connection, Database
from superdb.workflows.parsing.segmenters import scale_of

_LEARNED_IOU = 0.15  # a class that stays under this is mostly missed, or mostly wrong
_NAMED_CLASSES = 8


def info(database: Database) -> dict[str, Any]:
    with database.connection() as connection:
        active = [build for build in builds.every(connection) if build.active]
        return {
            "images": images.count_by_split(connection),
            "classes": list(classes.names(connection).values()),
            "builds": {build.name: builds.summary(connection, build) for build in active},
            "magnification": "fixed" if scale_of(connection).is_fixed else "photos",
            "pixel_step": _pixel_step(connection),
            "format": schema.HEAD,
        }


def held_out_iou(database: Database) -> dict[int, float]:
    """By class id, from 0 to 1. A class that nothing could be left out to test is missing.

    Strokes give none: they lie where a class is plain, and can score 100% with twice its area.
    """
    with database.connection() as connection:
        summary = builds.fitted_summary(connection)
    return {} if summary and summary["from_strokes"] else _by_class(summary, "iou")


def warnings(database: Database) -> list[str]:
    """Says which classes are not being learned."""
    with database.connection() as connection:
        summary, names = builds.fitted_summary(connection), classes.names(connection)
        # Of a larger collection, only a few images are held out: too few to judge a rare class.
        tested = _by_class(summary, "tested_images")
        fair = summary and summary["images"] >= len(images.labelled(connection, images.TRAIN))
    failing = [
        f"{names[class_id]} ({iou:.0%})"
        for class_id, iou in _by_class(summary, "iou").items()
        if iou < _LEARNED_IOU and class_id in names and (fair or tested[class_id] >= 5)
    ]
    if not failing:
        return []
    more = f" and {len(failing) - _NAMED_CLASSES} more" * (len(failing) > _NAMED_CLASSES)
    return [
        f"Not being learned, going by the IoU on held-out pixels: "
        f"{', '.join(failing[:_NAMED_CLASSES])}{more}. Label more examples, and check those "
        "that are stored with `superdb audit`."
    ]


def _by_class(summary: dict[str, Any] | None, fact: str) -> dict[int, float]:
    pairs = zip(summary["classes"], summary[fact]) if summary else ()
    return {class_id: value for class_id, value in pairs if value is not None}


def _pixel_step(connection: Connection) -> dict[str, Any] | None:
    if (summary := builds.fitted_summary(connection)) is None:
        return None
    names = classes.names(connection)
    iou = {names[id]: value for id, value in _by_class(summary, "iou").items() if id in names}
    facts = {fact: summary[fact] for fact in ("refines", "gain", "images", "from_strokes")}
    weights = {name: summary["blend"][name] for name in ("network_weight", "patch_weight")}
    return facts | weights | {"patch_side": scale_of(connection).patch_side, "held_out_iou": iou}
