"""The photos that clients are working on: holding, parsing and saving them."""

import hashlib
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from fastapi import HTTPException

from superdb.collection import Collection
from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.formats.images.decoding import decode_image, open_image
from superdb.web import catalogue, grids
from superdb.web.cache import BoundedCache

_ORIGIN = "painted on the page"


@dataclass(frozen=True)
class Photo:
    id: str
    name: str  # with `sha256`, its identity in the collection
    sha256: str
    file_name: str
    data: bytes
    shape: grids.Shape  # upright

    @property
    def grid(self) -> grids.Shape:
        return grids.shape_within(self.shape)


@dataclass(frozen=True)
class Labelling:
    labels: np.ndarray
    coarse_confidence: np.ndarray


class Photos:
    """Files are held longest. Pixels and labels are larger, and are made again when missed."""

    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._files = BoundedCache[Photo](32, 400_000_000)
        self._pixels = BoundedCache[np.ndarray](12, 200_000_000)
        self._labellings = BoundedCache[Labelling](12, 200_000_000)

    def get(self, photo_id: str) -> Photo:
        if photo := self._files.get(photo_id):
            return photo
        raise HTTPException(410, "That photo is no longer held. Send it again.")

    def upload(self, file_name: str, data: bytes) -> dict[str, Any]:
        file = PureWindowsPath(file_name)  # which drops folders written with either slash
        return self._hold(file.stem or "photo", file.name, data)

    def open_stored(self, image: str) -> dict[str, Any]:
        name, data = catalogue.original_file(self._collection, image)
        with open_image(data, name) as opened:
            suffix = str(opened.format).lower().replace("jpeg", "jpg")
        return self._hold(name, f"{name}.{suffix}", data)

    def _hold(self, name: str, file_name: str, data: bytes) -> dict[str, Any]:
        sha256 = hashlib.sha256(data).hexdigest()
        # The id follows from the file, so a client that sends it again can repeat its request.
        photo_id = hashlib.sha256(f"{sha256}{name}".encode()).hexdigest()[:32]
        pixels = self._decode(photo_id, data, file_name)
        height, width = pixels.shape[:2]
        photo = Photo(photo_id, name, sha256, file_name, data, (height, width))
        self._files.put(photo_id, photo, len(data))
        return {
            "id": photo_id,
            "name": name,
            "width": width,
            "height": height,
            "grid": {"width": photo.grid[1], "height": photo.grid[0]},
            "stored": self._stored_name(photo),
        }

    def _decode(self, photo_id: str, data: bytes, file_name: str) -> np.ndarray:
        pixels = decode_image(data, file_name)
        return self._pixels.put(photo_id, pixels, pixels.nbytes)

    def _stored_name(self, photo: Photo) -> str | None:
        return catalogue.stored_name(self._collection, photo.name, photo.sha256)

    def pixels(self, photo: Photo) -> np.ndarray:
        held = self._pixels.get(photo.id)
        return self._decode(photo.id, photo.data, photo.file_name) if held is None else held

    def parse(self, photo: Photo, method: str) -> Labelling:
        result = self._collection.parse(self.pixels(photo), method)
        labelling = Labelling(result.labels, result.coarse_confidence)
        size = result.labels.nbytes + result.coarse_confidence.nbytes
        return self._labellings.put((photo.id, method), labelling, size)

    def last_parse(self, photo: Photo, method: str) -> Labelling:
        return self._labellings.get((photo.id, method)) or self.parse(photo, method)

    def truth(self, photo: Photo) -> np.ndarray:
        """The stored mask, which for a new photo is all unlabelled."""
        if stored := self._stored_name(photo):
            return self._collection.image(stored).mask
        return np.full(photo.shape, UNLABELLED, np.uint16)

    def save(self, photo: Photo, edits: np.ndarray) -> str:
        if (edits == grids.UNTOUCHED).all():
            raise SuperdbError("There is nothing to save. Paint or accept a region first.")
        mask = grids.apply_edits(self.truth(photo), edits)
        return self._collection.add(photo.data, mask, photo.name, _ORIGIN)
