"""Which mask belongs to which image."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from superdb.formats.folder.files import is_image, name_key, some_of
from superdb.formats.folder.names import IMAGE_WORDS, MASK_WORDS
from superdb.formats.sample import Dataset

Place = Callable[[Path], Hashable]  # equal for an image and a mask whose folders correspond


def _affixes(words: Iterable[str]) -> re.Pattern[str]:
    either = "|".join(sorted(words))
    return re.compile(rf"^(?:{either})[-_. ]?(?=\d)|^(?:{either})[-_. ]|(?:[-_. ](?:{either}))+$")


_MASK_SUFFIX = re.compile(rf"(?:[-_. ](?:{'|'.join(sorted(MASK_WORDS))}|l))+$")
_MASK_AFFIXES = _affixes(MASK_WORDS | {"l"})
_IMAGE_AFFIXES = _affixes(IMAGE_WORDS)


@dataclass
class Pairing:
    masks_of: dict[Path, list[Path]] = field(default_factory=dict)  # by image
    problems: list[str] = field(default_factory=list)
    lone_images: list[Path] = field(default_factory=list)

    def report_to(self, dataset: Dataset) -> Dataset:
        dataset.problems.extend(self.problems)
        if self.lone_images:
            dataset.notes.append(f"Images without a mask, left out: {some_of(self.lone_images)}.")
        return dataset


def is_marked_as_mask(path: Path) -> bool:
    return bool(_MASK_AFFIXES.search(_stem(path)))


def pair_up(images: Sequence[Path], masks: Sequence[Path], place: Place) -> Pairing:
    """By equal stems; failing that, by stems without words such as `_mask` and `img_`."""
    by_stem, by_bare_stem = defaultdict(list), defaultdict(list)
    for image in images:
        by_stem[place(image), _stem(image)].append(image)
        by_bare_stem[place(image), _IMAGE_AFFIXES.sub("", _stem(image))].append(image)
    pairing = Pairing()
    for mask in masks:
        where, stem = place(mask), _stem(mask)
        stems = (
            stem,
            _MASK_SUFFIX.sub("", stem),
            _stem(Path(stem)) if _has_two_suffixes(mask) else stem,
        )
        owners = next((by_stem[where, s] for s in stems if (where, s) in by_stem), None)
        owners = owners or by_bare_stem.get((where, _MASK_AFFIXES.sub("", stem)), [])
        owners = [image for image in owners if image.stem == mask.stem] or owners
        if len(owners) == 1:
            pairing.masks_of.setdefault(owners[0], []).append(mask)
        elif owners:
            pairing.problems.append(
                f"{mask}: fits several images ({some_of(owners)}). "
                "Rename one, or choose their folder with --images DIR --masks DIR."
            )
        else:
            pairing.problems.append(
                f"{mask}: has no image of the same name. Add the image or remove the mask."
            )
    pairing.lone_images = [image for image in images if image not in pairing.masks_of]
    return pairing


def _stem(path: Path) -> str:
    return name_key(path.stem)


def _has_two_suffixes(mask: Path) -> bool:
    """As in `photo.jpg.png`."""
    return is_image(Path(mask.stem))
