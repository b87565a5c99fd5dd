"""The photos that clients are working on: finding, describing and saving them."""

import hashlib
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote_to_bytes, urlsplit
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache, cached, cachedmethod
from fastapi import HTTPException

from superdb.collection import Collection
from superdb.core.errors import SuperdbError
from superdb.vision.painting import Edit
from superdb.web.drafts import Draft, Drafts, Sight

if TYPE_CHECKING:
    from superdb.page.canvas import Canvas, StoredPiece

_SENT_BYTES = 400_000_000
_MAX_SENT = 32
_OPEN_PIXELS = 100_000_000
_MAX_OPEN = 8
_GLANCED_BYTES = 250_000


@dataclass(frozen=True)
class Photo:
    id: str
    name: str  # under which it is stored
    file_name: str
    source: Path | bytes | int = field(repr=False, compare=False)  # or a stored image's id

    @classmethod
    def of_file(cls, path: Path) -> Photo:
        name = os.fsencode(path.name).decode(errors="backslashreplace")
        return cls(_digest(os.fsencode(path)), Path(name).stem, name, path)

    @classmethod
    def of_bytes(cls, file_name: str, data: bytes) -> Photo:
        """The id follows from the file, so a client that sends it again can repeat its request."""
        file = PureWindowsPath(file_name)  # which drops folders written with either slash
        name = file.stem or "photo"
        return cls(_digest(data, name.encode()), name, file.name, data)

    @classmethod
    def of_draft(cls, photo_id: str, draft: Draft) -> Photo:
        path = Path(os.fsdecode(unquote_to_bytes(urlsplit(draft.path or "").path)))
        return cls(photo_id, draft.name, draft.file_name, path)


def stored_photo_id(image_id: int) -> str:
    return f"image-{image_id}"


def _digest(*parts: bytes) -> str:
    joined = b"".join(hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(joined).hexdigest()[:32]


def _room_for_file(photo: Photo) -> int:
    assert isinstance(photo.source, bytes)
    return max(len(photo.source), _SENT_BYTES // _MAX_SENT)


def _room_for_canvas(canvas: Canvas) -> int:
    """Two always fit, so that a look at a stored region doesn't close the photo."""
    height, width = canvas.raster.shape
    return min(max(height * width, _OPEN_PIXELS // _MAX_OPEN), _OPEN_PIXELS // 2)


class Photos:
    def __init__(self, collection: Collection, drafts: Drafts) -> None:
        self._collection, self._drafts = collection, drafts
        self._listed: dict[str, Photo] = {}
        self._sent = LRUCache[str, Photo](_SENT_BYTES, _room_for_file)
        self._canvases = LRUCache[Any, "Canvas"](_OPEN_PIXELS, _room_for_canvas)
        self._guard = threading.Condition()

    def get(self, photo_id: str) -> Photo:
        with self._guard:
            photo = self._listed.get(photo_id) or self._sent.get(photo_id)
        if photo:
            return photo
        if (draft := self._drafts.get(photo_id)) and draft.path:
            return Photo.of_draft(photo_id, draft)
        if stored := re.fullmatch(r"image-([0-9]{1,9})", photo_id):
            return Photo(photo_id, "", "", int(stored[1]))
        raise HTTPException(
            410, "That photo is no longer held. Send it again, or drop it on the page."
        )

    def add_file(self, path: Path) -> Photo:
        photo = Photo.of_file(path)
        return self._listed.setdefault(photo.id, photo)

    def hold(self, photo: Photo) -> Photo:
        """Keeps a photo that a program sent, in memory and for a while."""
        self.canvas(photo)  # refuses what is no image
        with self._guard:
            self._sent[photo.id] = photo
        self.change(photo, image_ids=frozenset())
        return photo

    def keep(self, photo: Photo, data: bytes) -> Photo:
        """Keeps a dropped file until it is taken off the queue."""
        canvas = self.canvas(photo)
        path = self._drafts.keep_upload(photo.id, data).as_uri()
        names = {"name": canvas.name, "file_name": canvas.file_name}
        draft = self.change(photo, path=path, is_upload=True, image_ids=frozenset(), **names)
        return Photo.of_draft(photo.id, draft)

    @cachedmethod(
        lambda self: self._canvases,
        key=lambda _, photo: (photo.id, _age(photo.source)),
        condition=lambda self: self._guard,
    )
    def canvas(self, photo: Photo) -> Canvas:
        return self._collection.canvas(photo.source, photo.file_name)

    def edits(self, photo: Photo) -> tuple[Edit, ...]:
        return self.change(photo).edits if self._drafts.get(photo.id) else ()

    def follow_renamed_files(self) -> None:
        """Gives the drafts of files that are gone to the listed files with the same contents."""
        for old_id, draft in self._drafts.all().items():
            path = Photo.of_draft(old_id, draft).source
            if not (draft.path and draft.sight and isinstance(path, Path)) or path.exists():
                continue
            for photo in self._listed.values():
                assert isinstance(photo.source, Path)
                if not self._drafts.get(photo.id) and _glance(photo.source) == draft.sight.file:
                    place = {"name": photo.name, "file_name": photo.file_name}
                    moved = draft.model_copy(update=place | {"path": photo.source.as_uri()})
                    self._drafts.change(photo.id, moved, lambda same: same)
                    self._drafts.forget(old_id)
                    break

    def edit(self, photo: Photo, how: Callable[[Draft], Draft]) -> Draft:
        path = photo.source.as_uri() if isinstance(photo.source, Path) else None
        blank = Draft(name=self.canvas(photo).name, file_name=photo.file_name, path=path)
        if not isinstance(photo.source, Path):
            return self._drafts.change(photo.id, blank, how)
        sight = _sight(self.canvas(photo), photo.source)
        return self._drafts.change(photo.id, blank, lambda draft: how(draft.seen_as(sight)))

    def change(self, photo: Photo, **changes: Any) -> Draft:
        return self.edit(photo, lambda draft: draft.model_copy(update=changes))

    def _look_up(self, photo: Photo) -> tuple[Draft, tuple[StoredPiece, ...], bool]:
        """Its draft, what is stored of it, and whether some of that has been removed."""
        pieces = self.canvas(photo).pieces()
        draft = self.change(photo)
        expected = 1 if isinstance(photo.source, int) else len(draft.image_ids)
        if len(pieces) < expected:
            return draft, pieces, True
        return self.change(photo, image_ids=frozenset(each.id for each in pieces)), pieces, False

    def describe(self, photo: Photo) -> dict[str, Any]:
        stamp = self._collection.catalogue().stamp()
        canvas = self.canvas(photo)
        draft, pieces, is_removed = self._look_up(photo)
        raster = canvas.raster
        return {
            "id": photo.id,
            "name": canvas.name,
            "width": raster.shape[1],
            "height": raster.shape[0],
            "stored": pieces[0].image if pieces else None,
            "planes": raster.planes,
            "axes": dict(raster.axes),
            "bands": raster.band_count,
            "by_window": canvas.preview.goes_by_window(),
            "pieces": [each.as_dict() for each in pieces],
            "labelled_planes": sorted({each.plane for each in (*pieces, *draft.edits)}),
            "is_removed": is_removed,
            "unsaved": len(draft.edits),
            "undone": len(draft.undone),
            "version": _digest(stamp.encode(), *(edit.id.encode() for edit in draft.edits)),
        }

    def save(self, photo: Photo, edits: tuple[Edit, ...]) -> None:
        canvas = self.canvas(photo)
        if self._look_up(photo)[2]:
            raise SuperdbError(
                f"This image was removed from the collection, so nothing was saved. "
                f"To store {canvas.name} again, treat it as new."
            )
        canvas.save(edits)
        self.edit(photo, lambda draft: draft.without(edits))
        self._look_up(photo)


def _glance(path: Path) -> str:
    """A digest of a file's size and its two ends, since it may have gigabytes."""
    with suppress(OSError), path.open("rb") as file:
        start, size = file.read(_GLANCED_BYTES), file.seek(0, os.SEEK_END)
        file.seek(max(size - _GLANCED_BYTES, 0))
        return _digest(start, file.read(), str(size).encode())
    return ""


@cached(WeakKeyDictionary(), lambda canvas, _: canvas, threading.Lock())
def _sight(canvas: Canvas, path: Path) -> Sight:
    whole = canvas.raster.whole
    part = canvas.middle.read(
        whole.centred((1024, 1024), whole) if canvas.raster.is_large else whole, (32, 32)
    )
    picture = part.rgb.mean(axis=2).astype(np.uint8).tobytes()
    return Sight(file=_glance(path), shape=whole.shape, picture=picture)


def _age(source: Path | bytes | int) -> object:
    """A file that is changed on disk is opened again."""
    try:
        return source.stat().st_mtime_ns if isinstance(source, Path) else None
    except OSError:
        return None
