"""What the usual names of folders, files and classes mean."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED

BACKGROUND = "background"

IMAGE_WORDS = frozenset(
    {"image", "images", "img", "imgs", "jpegimages", "leftimg8bit", "photo", "photos", "rgb"}
    | {"picture", "pictures", "frame", "frames", "original", "originals", "input", "inputs", "sat"}
)
OBJECT_WORDS = frozenset({"instance", "instances", "inst"})
MASK_WORDS = frozenset(
    {"mask", "masks", "label", "labels", "annotation", "annotations", "ann", "anno", "annot"}
    | {"gt", "gts", "groundtruth", "truth", "gtfine", "labelids", "target", "targets", "trimaps"}
    | {"seg", "segs", "segmentation", "segmentations"}
    | OBJECT_WORDS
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


def class_name(written: object) -> str:
    """With one spelling for accents and for spaces. Empty where the file has no name."""
    name = " ".join(unicodedata.normalize("NFC", "" if written is None else str(written)).split())
    return BACKGROUND if name.strip("_").casefold() == BACKGROUND else name


def means_unlabelled(name: str) -> bool:
    """`void` is not among these: it is a real class in materials science."""
    return name.casefold() in {"__ignore__", "_ignore_", "unlabelled", "unlabeled"}


def background_of(classes: Mapping[int, str]) -> int:
    """The value of the pixels that no shape covers."""
    return next((value for value, name in classes.items() if name == BACKGROUND), UNLABELLED)


def written_names(classes: Mapping[int, str]) -> dict[int, str]:
    """Unlabelled pixels need a shape too, or they would come back as background."""
    return {**classes, UNLABELLED: "unlabelled"}


def drawn_names(annotation: Annotation) -> list[str]:
    """The names that its shapes may have, by class id."""
    has_unlabelled = (annotation.labels == UNLABELLED).any()
    names = written_names(annotation.classes) if has_unlabelled else annotation.classes
    return [name for _, name in sorted(names.items()) if name != BACKGROUND]
