"""Lists of image names, and the splits that they make."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from superdb.formats.folder.files import read_text, written_path
from superdb.formats.folder.names import split_named
from superdb.formats.images.decoding import IMAGE_SUFFIXES

_ENDS_AS_IMAGE = re.compile(
    rf"(.*?)(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?:$|[\s,;\"])", re.IGNORECASE
)


def read_name_list(path: Path) -> list[str]:
    """The stems of the images that a text file lists, one a line."""
    return [listed.name for listed in _read_paths(path)]


def _read_paths(path: Path) -> list[PurePosixPath]:
    """Paths without their extensions. A line may go on to name the image's mask."""
    paths = []
    for line in read_text(path).splitlines():
        if line := line.strip().strip('"'):
            image = _ENDS_AS_IMAGE.match(line)
            paths.append(written_path(image[1] if image else line))
    return paths


class SplitLists:
    """Files such as `train.txt` and `TestSet1.txt`; files of other names are passed over."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[tuple[PurePosixPath, str]]] = {}
        for file in sorted(files, key=_precedence):
            if file.suffix.lower() == ".txt" and (split := _split_of_list(file)):
                for listed in _read_paths(file):
                    self._by_stem.setdefault(listed.name, []).append((listed, split))

    def __bool__(self) -> bool:
        return bool(self._by_stem)

    def split_of(self, image: Path) -> str | None:
        """Of the lines with this stem, the one whose folders agree best decides."""
        parts = (*image.parent.parts, image.stem)
        lines = self._by_stem.get(image.stem, [])
        best = max(lines, key=lambda line: shared_ending(line[0].parts, parts), default=None)
        return best[1] if best else None


def shared_ending(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """How many last parts two paths have in common."""
    pairs = list(zip(reversed(first), reversed(second)))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _split_of_list(file: Path) -> str | None:
    return split_named([re.sub("Set", " ", file.stem)])


def _precedence(file: Path) -> int:
    """An image in two lists is held out, except that VOC's trainval takes in its val."""
    if file.stem.casefold() == "trainval":
        return 1
    return {"test": 0, "val": 2}.get(_split_of_list(file) or "", 3)
