"""The photos to label, with those that would teach the collection most at the front."""

import hashlib
import logging
import secrets
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from superdb.collection import Collection
from superdb.core.errors import SuperdbError
from superdb.web.drafts import Drafts
from superdb.web.photos import Photo, Photos

log = logging.getLogger("superdb")

# Encoding thousands of photos would take the cores from the brush for many minutes. So a first
# ranking looks at a sample, and each later one, after a save, at that many more.
_NEW_A_RANKING = 24
_AT_ONCE = 4  # between looks at whether the server is stopping
_RANKED = 20


class PhotoQueue:
    def __init__(
        self, collection: Collection, photos: Photos, drafts: Drafts, files: Sequence[Path]
    ) -> None:
        self._collection, self._drafts = collection, drafts
        kept = sorted(drafts.all().items(), key=lambda item: item[1].changed_at)
        dropped = [Photo.of_draft(id, draft) for id, draft in kept if draft.is_upload]
        self._order = {photo.id: photo for photo in [*map(photos.add_file, files), *dropped]}
        photos.follow_renamed_files()
        self._visited: set[str] = set()
        self._encoded: set[Path] = set()
        self._parts: dict[Any, Any] = {}  # `suggest`'s cache
        self._lock = threading.Lock()
        self._ranking = ThreadPoolExecutor(1)
        self._ranked_for: object = None
        self._is_ranked = self._is_closed = False
        self._changes = secrets.token_hex(4)

    @property
    def stamp(self) -> str:
        unsaved = frozenset(id for id, draft in self._drafts.all().items() if draft.edits)
        return f"{self._changes}{hash(unsaved):x}"

    def close(self) -> None:
        self._is_closed = True
        self._ranking.shutdown(cancel_futures=True)

    def add(self, photo: Photo) -> None:
        with self._lock:
            self._order[photo.id] = photo
            self._is_ranked = False
            self._changes = secrets.token_hex(4)

    def photos(self) -> list[Photo]:
        with self._lock:
            return list(self._order.values())

    def visit(self, photo_id: str) -> None:
        with self._lock:
            self._visited.add(photo_id)
            self._changes = secrets.token_hex(4)

    def remove(self, photo_id: str) -> None:
        with self._lock:
            self._order.pop(photo_id, None)
            self._drafts.forget(photo_id)
            self._changes = secrets.token_hex(4)

    def listing(self) -> dict[str, Any]:
        """It also starts a ranking, if the collection or the queue has changed since the last."""
        catalogue, drafts = self._collection.catalogue(), self._drafts.all()
        stamp = catalogue.stamp()
        with self._lock:
            photos, is_ranked = list(self._order.values()), self._is_ranked
        done = self._done(photos, catalogue.files())
        if (occasion := (stamp, frozenset(photos))) != self._ranked_for:
            self._ranked_for = occasion
            self._ranking.submit(self._rank, occasion, [p for p in photos if p.id not in done])

        def entry(photo_id: str, name: str) -> dict[str, Any]:
            return {
                "id": photo_id,
                "name": name,
                "is_done": photo_id in done,
                "is_visited": photo_id in self._visited,
                "unsaved": photo_id in drafts and bool(drafts[photo_id].edits),
            }

        latest = sorted(drafts.items(), key=lambda item: -item[1].changed_at)
        return {
            "photos": [entry(photo.id, photo.name) for photo in photos],
            "unsaved": [entry(id, draft.name) for id, draft in latest if draft.edits],
            "is_ranked": is_ranked,
        }

    def _done(self, photos: list[Photo], stored: list[dict[str, Any]]) -> set[str]:
        """Those that have been seen to be stored, or whose very file is."""
        ids, sizes, digests = ({each[key] for each in stored} for key in ("id", "size", "sha256"))
        done = {id for id, draft in self._drafts.all().items() if draft.image_ids & ids}
        for photo in photos:
            with suppress(OSError):
                facts = _path(photo).stat()
                if facts.st_size in sizes and _sha256(_path(photo), facts.st_mtime_ns) in digests:
                    done.add(photo.id)
        return done

    def _rank(self, occasion: object, todo: list[Photo]) -> None:
        if occasion != self._ranked_for:
            return
        paths = {_path(photo): photo.id for photo in todo if photo.id not in self._visited}
        try:
            best = [paths[path] for path in self._most_useful(list(paths))]
        except Exception as error:  # nobody awaits this thread, and the page waits for an order
            is_fault = not isinstance(error, SuperdbError)
            log.warning("The queue keeps its order: %s", error, exc_info=is_fault)
            best = []
        with self._lock:
            # What has been looked at keeps its place, so that Previous always leads back.
            todo_ids = {photo.id for photo in todo}
            places = {photo_id: place for place, photo_id in enumerate(best)}
            movable = [id for id in self._order if id not in self._visited]
            movable.sort(key=lambda id: (id not in todo_ids, places.get(id, len(places))))
            ids = [id if id in self._visited else movable.pop(0) for id in self._order]
            self._order = {id: self._order[id] for id in ids}
            self._is_ranked = occasion == self._ranked_for
            self._changes = secrets.token_hex(4)

    def _most_useful(self, paths: list[Path]) -> list[Path]:
        paths = [path for path in paths if path.is_file()]
        if len(paths) < 2:
            return paths
        unseen = [path for path in paths if path not in self._encoded]
        sample = unseen[:: max(len(unseen) // _NEW_A_RANKING, 1)][:_NEW_A_RANKING]
        for start in range(0, len(sample), _AT_ONCE):
            if self._is_closed:
                return []
            with suppress(SuperdbError):  # none of these is readable, as opening one will say
                self._collection.suggest(sample[start : start + _AT_ONCE], 1, cache=self._parts)
        self._encoded.update(sample)
        seen = [path for path in paths if path in self._encoded]
        return [each.path for each in self._collection.suggest(seen, _RANKED, cache=self._parts)]


def _path(photo: Photo) -> Path:
    assert isinstance(photo.source, Path)
    return photo.source


@lru_cache(100_000)
def _sha256(path: Path, _changed_at: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
