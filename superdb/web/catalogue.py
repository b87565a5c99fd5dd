"""What the page asks about the collection as a whole."""

from typing import Any, Literal

from superdb.collection import Collection
from superdb.core.errors import SuperdbError

_BUILD_OF_METHOD = {
    "exemplar": "exemplars",
    "crf": "slico100",
    "mrf": "slico100",
    "local": "slico100",
    "hsn": "hsn",
}
Together = Literal["image", "touching"]
_PAIRS = {
    "image": "SELECT label, other, images AS count, probability FROM image_cooccurrence",
    "touching": """SELECT label, neighbour AS other, pairs AS count, probability
                   FROM label_cooccurrence""",
}


def methods(info: dict[str, Any]) -> list[str]:
    """Those that can parse now, the best first."""
    builds = info["builds"] if info["images"].get("train") else {}
    return [method for method, build in _BUILD_OF_METHOD.items() if build in builds]


def overview(collection: Collection) -> dict[str, Any]:
    classes = collection.sql(
        """SELECT c.id, c.name, f.images, f.share
           FROM classes c JOIN class_frequency f ON f.label = c.name ORDER BY f.share DESC, c.id"""
    )
    info, colours = collection.info(), collection.colours
    return {
        "images": info["images"],
        "methods": methods(info),
        "classes": [each | {"colour": colours[each["id"]]} for each in classes],
    }


def list_images(
    collection: Collection, label: str | None, offset: int, limit: int
) -> list[dict[str, Any]]:
    """The newest first or, for a class, those with most of it."""
    return collection.sql(
        """SELECT i.name || '#' || i.id AS image, i.name, i.split, l.share
           FROM images i LEFT JOIN image_labels l ON l.image_id = i.id AND l.label = %(label)s
           WHERE %(label)s::text IS NULL OR l.label IS NOT NULL
           ORDER BY l.share DESC, i.id DESC OFFSET %(offset)s LIMIT %(limit)s""",
        {"label": label, "offset": offset, "limit": limit},
    )


def cooccurrence(collection: Collection, together: Together) -> list[dict[str, Any]]:
    return collection.sql(_PAIRS[together])


def stored_name(collection: Collection, name: str, sha256: str) -> str | None:
    query = "SELECT name || '#' || id AS image FROM images WHERE name = %s AND sha256 = %s"
    return next((row["image"] for row in collection.sql(query, [name, sha256])), None)


def original_file(collection: Collection, image: str) -> tuple[str, bytes]:
    stored = collection.image(image)
    for row in collection.sql("SELECT data FROM images WHERE id = %s", [stored.id]):
        return stored.name, row["data"]
    raise SuperdbError(f"{image} has just been removed. Reload the page.")
