"""Finding and opening a user's files."""

import json
import logging
import os
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from superdb.core.errors import SuperdbError
from superdb.formats.images.decoding import IMAGE_SUFFIXES, read_file

log = logging.getLogger("superdb")

# What `parse` leaves in an output folder.
LABELS_ENDING = ".labels.png"
OVERLAY_ENDING = ".overlay.jpg"
SHEET_ENDING = ".sheet.jpg"
LEDGER_NAME = ".superdb-outputs.jsonl"
ANNOTATION_FORMATS = ("labelme", "coco")

_UNREAD_PHOTOS = {".heic", ".heif", ".avif", ".jxl"}
_LITTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


def list_files(root: Path) -> list[Path]:
    """Every file below `root`, sorted, without hidden files and folders. Links are followed."""

    def refuse(error: OSError) -> None:
        raise SuperdbError(
            f"{error.filename}: cannot be listed as a folder ({error.strerror}). "
            "Check the path and its permissions."
        )

    files = []
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        subfolders[:] = [
            name
            for name in subfolders
            if not (name.startswith(".") or name in _LITTER_FOLDERS or _links_back(here / name))
        ]
        files += [here / name for name in names if not name.startswith(".")]
    return sorted(files)


def _links_back(folder: Path) -> bool:
    if not folder.is_symlink():
        return False
    target = folder.resolve()
    return any(parent.resolve().is_relative_to(target) for parent in folder.parents)


def is_image(path: Path) -> bool:
    """Whether it is named like an image, and is not one of superdb's results."""
    is_result = path.name.endswith((LABELS_ENDING, OVERLAY_ENDING, SHEET_ENDING))
    return path.suffix.lower() in IMAGE_SUFFIXES and not is_result


def without_pre_annotations(files: Sequence[Path], root: Path) -> list[Path]:
    """Leave out what `parse --format` wrote into folders below `root`."""
    written = {
        folder
        for parent in {file.parent for file in files}
        for folder in (parent, *parent.parents)
        if folder.name in ANNOTATION_FORMATS
        and root in folder.parents
        and (folder.parent / LEDGER_NAME).exists()
    }
    return [file for file in files if not written or written.isdisjoint(file.parents)]


def find_images(paths: Sequence[Path]) -> list[Path]:
    """The named files, and the images below the named folders, each once."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises where access is denied)
            images = [path]
        else:
            files = without_pre_annotations(list_files(path), path)
            images = list(filter(is_image, files))
            if unread := [file for file in files if file.suffix.lower() in _UNREAD_PHOTOS]:
                log.warning("Left out, until saved as JPEG or PNG: %s.", some_of(unread))
        if not images:
            raise SuperdbError(
                f"{path}: holds no images. Name a folder with JPEG, PNG, WebP or TIFF files."
            )
        for image in images:
            found.setdefault(image.parent.resolve() / image.name, image)
    return list(found.values())


def written_path(text: str) -> PurePosixPath:
    """A path from inside a file, which may have been saved on Windows."""
    return PurePosixPath(text.replace("\\", "/"))


def name_key(name: str) -> str:
    """Equal for names that differ only by case, or by how a file system stores accents."""
    return unicodedata.normalize("NFC", name).casefold()


def read_text(path: Path) -> str:
    try:
        return read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SuperdbError(f"{path}: is not UTF-8 text. Save it again as UTF-8.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise SuperdbError(f"{path}: is not valid JSON ({error}). Save it again.") from error


def some_of(items: Iterable[object], most: int = 3) -> str:
    """The first few items, for a message."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest
