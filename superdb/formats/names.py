"""What the usual names of folders, files and classes mean."""

import re
from collections.abc import Iterable

BACKGROUND = "background"

IMAGE_WORDS = frozenset(
    {"image", "images", "img", "imgs", "jpegimages", "leftimg8bit", "photo", "photos", "rgb"}
    | {"picture", "pictures", "frame", "frames", "original", "originals", "input", "inputs", "sat"}
)
MASK_WORDS = frozenset(
    {"mask", "masks", "label", "labels", "annotation", "annotations", "ann", "anno", "annot"}
    | {"gt", "gts", "groundtruth", "truth", "gtfine", "labelids", "target", "targets", "trimaps"}
    | {"seg", "segs", "segmentation", "segmentations"}
)
_FILLER_WORDS = frozenset({"dir", "ground", "set", "data"})
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=Mask|Image|Label)|(?<=[a-z])(?=annot$)", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


def own_words(name: str) -> list[str]:
    """The words that a folder of images shares with its folder of masks."""
    roles = IMAGE_WORDS | MASK_WORDS | _FILLER_WORDS
    return [word for word in words_of(name) if word not in roles]


def split_named(names: Iterable[str]) -> str | None:
    """The split of the last name that is one, such as `valid`, `train2017` or `test_images`."""
    for name in reversed(list(names)):
        words = [word.rstrip("0123456789") for word in own_words(name) if not word.isdigit()]
        if len(words) == 1 and words[0] in _SPLIT_WORDS:
            return _SPLIT_WORDS[words[0]]
    return None


def class_name(written: str) -> str:
    name = written.strip()
    return BACKGROUND if name.strip("_").casefold() == BACKGROUND else name


def means_unlabelled(name: str) -> bool:
    """`void` is not among these: it is a real class in materials science."""
    return name.casefold() in {"__ignore__", "_ignore_", "unlabelled", "unlabeled"}
