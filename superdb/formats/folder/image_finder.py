"""Finding the image that an annotation names, wherever the folder has been moved since."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from superdb.core.errors import SuperdbError
from superdb.formats.folder.files import name_key, some_of
from superdb.formats.folder.names import split_named
from superdb.formats.folder.splits import shared_ending


class ImageFinder:
    def __init__(self, images: Iterable[Path], *, chosen: bool) -> None:
        """If the user has `chosen` these images, no others are used."""
        self._chosen = chosen
        self.images = list(images)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in self.images:
            self._by_stem[name_key(image.stem)].append(image)

    def namesakes(self, annotation: Path) -> list[Path]:
        """The images in its folder that have its stem."""
        same_stem = self._by_stem.get(name_key(annotation.stem), [])
        return [image for image in same_stem if image.parent == annotation.parent]

    def beside(self, annotation: Path, written: PurePosixPath) -> Path | None:
        """The file at the written path, or of the written name, from the annotation's folder."""
        for candidate in () if self._chosen else (written, written.name):
            path = Path(os.path.normpath(annotation.parent / candidate))
            if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises where access is denied)
                return path
        return None

    def has(self, written: PurePosixPath) -> bool:
        return name_key(written.stem) in self._by_stem

    def find(
        self,
        annotation: Path,
        written: PurePosixPath,
        split: str | None = None,
        *,
        any_suffix: bool = False,
    ) -> Path:
        """Of the images of that name, the one whose folders agree best."""
        same_stem = self._by_stem.get(name_key(written.stem), [])
        name = name_key(written.name)
        candidates = [image for image in same_stem if any_suffix or name_key(image.name) == name]
        split = split or split_named(annotation.parent.parts[-2:])

        def split_agrees(image: Path) -> int:
            own = split_named(image.parent.parts[-2:])
            return 0 if not (own and split) else 1 if own == split else -1

        def fit(image: Path) -> tuple[int, ...]:
            nearness = len(set(image.parents) & set(annotation.parents))
            ending = shared_ending(image.parent.parts, written.parent.parts)
            return ending, split_agrees(image), nearness, -len(image.parts)

        ranked = sorted(candidates, key=fit, reverse=True)
        if not (ranked or any_suffix) and (outside := self.beside(annotation, written)):
            return outside
        # A namesake in another split is another photo, unless all splits share its folder.
        if any_suffix:
            written = PurePosixPath(f"{written.stem}.*")
        if not ranked or (len(ranked) > 1 and split_agrees(ranked[0]) < 0):
            raise SuperdbError(
                f"{annotation}: its image {written} was not found. "
                "Put it in this folder, or name its folder with --images DIR."
            )
        if len(ranked) > 1 and fit(ranked[0]) == fit(ranked[1]):
            raise SuperdbError(
                f"{annotation}: its image {written} may be any of {some_of(ranked)}. "
                "Name the right folder with --images DIR."
            )
        return ranked[0]
