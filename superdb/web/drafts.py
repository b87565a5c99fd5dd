"""Unsaved edits and dropped files, kept on disk so that they outlast the tab and the server."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from platformdirs import user_state_path
from pydantic import BaseModel, ConfigDict, ValidationError

from superdb.core.errors import SuperdbError
from superdb.vision.painting import Edit, turned

log = logging.getLogger("superdb")


def drafts_folder(database: str) -> Path:
    return user_state_path("superdb") / "drafts" / database


class Sight(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    file: str  # a digest
    shape: tuple[int, int]
    picture: bytes  # a small square, in grey

    def turn_to(self, other: Sight) -> tuple[int, bool] | None:
        """The quarter turns and the mirroring that make this the other. None if none does."""
        side = math.isqrt(len(self.picture))
        own, seen = (np.frombuffer(e.picture, np.uint8).reshape(side, side) for e in (self, other))
        errors = {
            (turns, step < 0): np.abs(np.rot90(own[:, ::step], turns) - seen.astype(int)).mean()
            for step in (1, -1)
            for turns in range(4)
            if self.shape[:: -1 if turns % 2 else 1] == other.shape
        }
        best = min(errors, key=errors.__getitem__, default=None)
        return best if best and errors[best] <= max(own.std() / 2, 1) else None


class Draft(BaseModel):
    """One photo's unsaved work, with what is needed to find the photo again."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    name: str
    file_name: str
    path: str | None = None  # as a URI, since a path's bytes need not be text
    is_upload: bool = False
    image_ids: frozenset[int] = frozenset()  # the stored images that it has been seen to be
    edits: tuple[Edit, ...] = ()
    undone: tuple[Edit, ...] = ()
    changed_at: float = 0
    # Of the file on which the edits were made. It may be renamed, turned or replaced meanwhile.
    sight: Sight | None = None

    def adding(self, edit: Edit) -> Draft:
        """A request that is repeated, because its reply was lost, adds nothing."""
        if any(each.id == edit.id for each in self.edits):
            return self
        return self.model_copy(update={"edits": (*self.edits, edit), "undone": ()})

    def undoing(self, count: int = 1) -> Draft:
        kept = max(len(self.edits) - count, 0)
        undone = self.edits[kept:] + self.undone
        return self.model_copy(update={"edits": self.edits[:kept], "undone": undone})

    def redoing(self) -> Draft:
        edits = self.edits + self.undone[:1]
        return self.model_copy(update={"edits": edits, "undone": self.undone[1:]})

    def seen_as(self, sight: Sight) -> Draft:
        """Its edits follow a file that was turned. On another picture, they are undone."""
        if not (self.sight and (self.edits or self.undone)) or self.sight.file == sight.file:
            return self.model_copy(update={"sight": sight})
        if (turn := self.sight.turn_to(sight)) is None:
            return self.undoing(len(self.edits)).model_copy(update={"sight": sight})
        edits, undone = (
            tuple(turned(each, self.sight.shape, *turn) for each in kept)
            for kept in (self.edits, self.undone)
        )
        return self.model_copy(update={"sight": sight, "edits": edits, "undone": undone})

    def without(self, saved: tuple[Edit, ...]) -> Draft:
        ids = {edit.id for edit in saved}
        edits = tuple(edit for edit in self.edits if edit.id not in ids)
        return self.model_copy(update={"edits": edits, "undone": ()})


class Drafts:
    """By photo id. The folder is the user's alone, and holds nothing once all is saved."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._drafts: dict[str, Draft] = {}
        self.stamp = secrets.token_hex(4)
        for file in sorted(folder.glob("*.json")):
            try:
                self._drafts[file.stem] = Draft.model_validate_json(file.read_bytes())
            except ValidationError:
                log.warning("%s is damaged, so the unsaved strokes in it are left out.", file)

    def all(self) -> dict[str, Draft]:
        with self._lock:
            return dict(self._drafts)

    def get(self, photo_id: str) -> Draft | None:
        return self._drafts.get(photo_id)

    def change(self, photo_id: str, blank: Draft, how: Callable[[Draft], Draft]) -> Draft:
        with self._lock:
            before = self._drafts.get(photo_id)
            draft = how(before or blank)
            if draft == before:
                return draft
            if draft.edits != (before or blank).edits or not before:
                draft = draft.model_copy(update={"changed_at": time.time()})
            file = self._folder / f"{photo_id}.json"
            if draft.edits or draft.undone or draft.is_upload:
                self._write(file, draft.model_dump_json().encode())
            else:
                file.unlink(missing_ok=True)
            if before or draft.edits or draft.is_upload:
                self.stamp = secrets.token_hex(4)
            self._drafts[photo_id] = draft
            return draft

    def keep_upload(self, photo_id: str, data: bytes) -> Path:
        return self._write(self._folder / f"{photo_id}.upload", data)

    def forget(self, photo_id: str) -> None:
        with self._lock:
            if self._drafts.pop(photo_id, None):
                for ending in ("json", "upload"):
                    (self._folder / f"{photo_id}.{ending}").unlink(missing_ok=True)
                self.stamp = secrets.token_hex(4)

    def _write(self, file: Path, data: bytes) -> Path:
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            partial = file.with_suffix(f".{secrets.token_hex(4)}.partial")
            partial.write_bytes(data)
            return partial.replace(file)
        except OSError as error:
            raise SuperdbError(
                f"Can't keep unsaved work in {self._folder}: {error.strerror}. "
                "Make room there, or name another folder in XDG_STATE_HOME."
            ) from error
