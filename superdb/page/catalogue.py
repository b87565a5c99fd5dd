"""What the page asks about the collection as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from superdb.core.limits import UNLABELLED
from superdb.methods.registry import METHODS
from superdb.store import builds, catalogue, classes, dismissals, images
from superdb.store.catalogue import Rows, Together
from superdb.store.database import Database
from superdb.workflows.labels.classes import legend
from superdb.workflows.review.info import held_out_iou


@dataclass(frozen=True)
class Catalogue:
    """Read-only listings, each ready to be sent as JSON."""

    _database: Database

    def identity(self) -> str:
        with self._database.connection() as connection:
            return catalogue.identity(connection)

    def stamp(self) -> str:
        """Changes with the classes, the images, their masks and the builds."""
        with self._database.connection() as connection:
            return catalogue.stamp(connection)

    def overview(self) -> dict[str, Any]:
        with self._database.connection() as connection:
            counts, shares = images.count_by_split(connection), catalogue.class_shares(connection)
            built = {build.name for build in builds.every(connection) if build.active}
            successors, retired = classes.successors(connection), classes.retired(connection)
            sources = catalogue.source_names(connection)
            made_again = list(classes.lacking_pixels(connection).values())
        colours, iou = legend(self._database)[1], held_out_iou(self._database)
        usable = built if counts.get(images.TRAIN) else set()
        return {
            "images": counts,
            "methods": [name for name, method in METHODS.items() if method.build in usable],
            "classes": [
                each | {"colour": colours[each["id"]], "iou": iou.get(each["id"])}
                for each in shares
                if each["id"] in colours  # it may have been merged a moment ago
            ],
            "successors": successors,
            "sources": sources,
            "retired": [each.name for each in retired] + made_again,
        }

    def has_had_class(self, label: int) -> bool:
        """Whether a mask may hold that value, now or through a merge."""
        with self._database.connection() as connection:
            return label in {
                UNLABELLED,
                *classes.names(connection),
                *classes.successors(connection),
            }

    def images(
        self, class_id: int | None, split: str | None, find: str, offset: int, limit: int
    ) -> Rows:
        with self._database.connection() as connection:
            return catalogue.images(connection, class_id, split, find, offset, limit)

    def image_id(self, name: str) -> int:
        with self._database.connection() as connection:
            return images.resolve_one(connection, name)

    def revisions(self, image_ids: Sequence[int]) -> dict[int, int]:
        """The current one of each image that is still stored."""
        with self._database.connection() as connection:
            found = catalogue.current_revisions(connection, image_ids, [])
        return {each["id"]: each["revision"] for each in found}

    def dismissals(self) -> Rows:
        """What people have upheld against any audit."""
        with self._database.connection() as connection:
            return [
                {"id": id, "image_id": image_id, "image": f"{name}#{image_id}", "name": name}
                | {"label_id": class_id, "box": pixels.box}
                for id, image_id, name, class_id, pixels in dismissals.every(connection)
            ]

    def take_back_dismissal(self, image_id: int, suspect_id: str) -> None:
        with self._database.connection() as connection:
            dismissals.remove(connection, image_id, suspect_id)

    def files(self) -> Rows:
        with self._database.connection() as connection:
            return catalogue.files(connection)

    def cooccurrence(self, together: Together) -> Rows:
        with self._database.connection() as connection:
            return catalogue.cooccurrence(connection, together)
