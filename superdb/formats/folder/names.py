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
NUMBERED_CLASS = re.compile(r"(?:class|cls)[-_ ]?(\d+)", re.IGNORECASE)
_FILLER_WORDS = frozenset({"dir", "ground", "set", "data"})
_UNTELLING_WORDS = frozenset({"l", "ome", "obj", "object", "objects", "roi", "png", "jpg", "tif"})
_INVISIBLE = re.compile("[\0\u200b\ufeff]")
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


def tag_of(text: str) -> str:
    """The class that a part of a mask's name may stand for: `leaf` in `_leaf_mask_03`."""
    if numbered := NUMBERED_CLASS.search(text):
        return numbered[0]
    kept = []
    for word, gap in re.findall(r"([^\W_]+)([\W_]*)", text):
        is_id = re.fullmatch(r"(?=.*\d)[\da-f]+", word, re.IGNORECASE)
        word = word.rstrip("0123456789")
        if not is_id and set(own_words(word)) - _UNTELLING_WORDS - _SPLIT_WORDS.keys():
            kept += [word, gap[:1]]
    return "".join(kept[:-1])


def split_named(names: Iterable[str]) -> str | None:
    """The split of the last name that is one, such as `valid`, `train2017` or `test_images`."""
    for name in reversed(list(names)):
        words = [word.rstrip("0123456789") for word in own_words(name) if not word.isdigit()]
        if len(words) == 1 and words[0] in _SPLIT_WORDS:
            return _SPLIT_WORDS[words[0]]
    return None


def class_name(written: object) -> str:
    """With one spelling for accents and for spaces. Empty where the file has no name."""
    visible = _INVISIBLE.sub("", "" if written is None else str(written))
    name = " ".join(unicodedata.normalize("NFC", visible).split())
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
