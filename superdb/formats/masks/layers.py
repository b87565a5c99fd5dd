"""Several masks for one image: one for each class, or one for each object."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from superdb.core.errors import SuperdbError
from superdb.formats.assembly import other_size
from superdb.formats.classes.lists import ClassList
from superdb.formats.classes.numbering import number_classes
from superdb.formats.folder.names import BACKGROUND
from superdb.formats.masks.files import read_layer
from superdb.formats.sample import Dataset, SourceClass
from superdb.formats.shapes.drawing import Shape, Size, bitmap, largest_first
from superdb.formats.shapes.sets import DrawnImage, dataset_of_drawings

_IMAGES_CHECKED = 3


@dataclass(frozen=True)
class Layered:
    image: Path
    names: dict[Path, str]  # the class of each mask
    split: str | None


def are_layers(groups: Sequence[Layered]) -> bool:
    """Whether the first images' masks each hold one thing on an empty ground."""
    masks = [mask for group in _first_of(groups) for mask in [*group.names][:10]]
    try:
        for mask in masks:
            read_layer(mask)
    except SuperdbError:
        return False
    return True


def dataset_of_layers(
    groups: Sequence[Layered], listed: ClassList | None, ignore: Sequence[str], are_objects: bool
) -> Dataset:
    for group in _first_of(groups):
        _refuse_two_opinions(group)
    are_objects |= any(max(Counter(group.names.values()).values()) > 1 for group in groups)
    names = {name for group in groups for name in group.names.values()} - {BACKGROUND}
    named = number_classes(dict.fromkeys(map(SourceClass, sorted(names))), listed, ignore)
    drawings = [
        DrawnImage(min(group.names), group.image, group.split, partial(_shapes, group, are_objects))
        for group in groups
    ]
    layout = f"images and one mask for each {'object' if are_objects else 'class'}"
    return dataset_of_drawings(layout, drawings, named, [], [])


def _first_of(groups: Sequence[Layered]) -> list[Layered]:
    return sorted(groups, key=lambda group: len(group.names) < 2)[:_IMAGES_CHECKED]


def _refuse_two_opinions(group: Layered) -> None:
    """Two people's masks of one thing overlap widely. Classes don't, unless one holds the other."""
    layers = {mask: read_layer(mask) for mask in [*group.names][:5]}
    for (path, one), (other_path, other) in combinations(layers.items(), 2):
        both = np.count_nonzero(one & other) if one.shape == other.shape else 0
        smaller, larger = sorted(map(np.count_nonzero, (one, other)))
        is_nested = both > 0.98 * smaller and smaller < 0.7 * larger
        if 2 * both > smaller and 3 * both > larger and not is_nested:
            raise SuperdbError(
                f"{path} and {other_path} mark much the same pixels, so they are not two classes "
                "or objects. Keep one set in a folder, and choose it with --images DIR --masks DIR."
            )


def _shapes(group: Layered, are_objects: bool, size: Size) -> list[Shape]:
    shapes = []
    for mask, name in group.names.items():
        inside = read_layer(mask)
        if inside.shape != size:
            raise other_size(mask, inside.shape, group.image, size)
        left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
        patch = inside[top : top + height, left : left + width].copy()
        shapes.append(Shape(name, bitmap(patch, left, top), mask if are_objects else None))
    return largest_first(shapes)
