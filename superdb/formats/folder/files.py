"""Finding and opening a user's files."""

import json
import os
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from superdb.core.errors import SuperdbError
from superdb.formats.images.decoding import IMAGE_SUFFIXES, read_file

MAX_TEXT_BYTES = 1_000_000_000  # twice COCO's own training set

# What `parse` leaves in an output folder.
LABELS_ENDING = ".labels.png"
OVERLAY_ENDING = ".overlay.jpg"
SHEET_ENDING = ".sheet.jpg"
LEDGER_NAME = ".superdb-outputs.jsonl"
ORIGINAL_ENDING = ".original"
_RESULT_ENDINGS = (
    *(LABELS_ENDING, OVERLAY_ENDING, SHEET_ENDING),
    *(".labels.tif", ".probabilities.tif", ".objects.png", ".objects.tif"),
)

_LITTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


def list_files(root: Path) -> list[Path]:
    """Every file at or below `root`, sorted, without hidden ones. Links are followed."""

    def refuse(error: OSError) -> None:
        raise SuperdbError(
            f"{error.filename}: cannot be listed as a folder ({error.strerror}). "
            "Check the path and its permissions."
        )

    if os.path.isfile(root):  # noqa: PTH113 (Path.is_file raises where access is denied)
        return [root]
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
    is_result = path.name.endswith(_RESULT_ENDINGS)
    return path.suffix.lower() in IMAGE_SUFFIXES and not is_result


def is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def is_mask(path: Path) -> bool:
    """Whether it may be one. The labels that superdb wrote are masks, though they are no images."""
    return is_image(path) or is_array(path) or path.name.endswith((LABELS_ENDING, ".labels.tif"))


def original_bytes(image: Path) -> bytes:
    """Of the image, or of the file that it stands in for where a tool can't show that one."""
    original = f"{image}{ORIGINAL_ENDING}"
    return read_file(Path(original) if os.path.isfile(original) else image)  # noqa: PTH113


def written_path(text: str) -> PurePosixPath:
    """A path from inside a file, which may have been saved on Windows."""
    return PurePosixPath(text.replace("\\", "/"))


def name_key(name: str) -> str:
    """Equal for names that differ only by case, or by how a file system stores accents."""
    with suppress(UnicodeError):  # under an ASCII locale, file names come as escaped bytes
        name = name.encode(errors="surrogateescape").decode()
    return unicodedata.normalize("NFC", name).casefold()


def opening_of(path: Path) -> bytes:
    """Enough of a file to tell its format. Nothing, if it can't be read."""
    try:
        with path.open("rb") as file:
            return file.read(8192)
    except OSError:
        return b""


def read_text(path: Path) -> str:
    with suppress(OSError):  # reading says why
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise SuperdbError(
                f"{path}: is over the limit of {MAX_TEXT_BYTES / 1e9:g} GB for a text, JSON or XML "
                "file. Export it in several parts."
            )
    try:
        return read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SuperdbError(f"{path}: is not UTF-8 text. Save it again as UTF-8.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise SuperdbError(f"{path}: is not valid JSON ({error}). Save it again.") from error


def read_xml(path: Path) -> Element:
    from defusedxml.ElementTree import fromstring

    try:
        return fromstring(read_text(path).lstrip())
    except (ParseError, ValueError) as error:
        raise SuperdbError(f"{path}: is not valid XML ({error}). Save it again.") from error


def encode_json(document: object) -> bytes:
    """As ASCII, which tools read rightly whatever their system's encoding."""
    return json.dumps(document).encode() + b"\n"


def some_of(items: Iterable[object], most: int = 3) -> str:
    """The first few items, for a message."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest
