"""Images and masks: in folders of their usual names, side by side, or where the user says."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.formats.base import Found, Request
from superdb.formats.classes.lists import choose_class_list
from superdb.formats.folder.files import LABELS_ENDING, is_image, list_files, some_of
from superdb.formats.folder.names import IMAGE_WORDS, MASK_WORDS, own_words, split_named, words_of
from superdb.formats.folder.pairing import Pairing, is_marked_as_mask, pair_up
from superdb.formats.folder.splits import SplitLists
from superdb.formats.masks.objects import dataset_of_objects
from superdb.formats.masks.sets import Pair, dataset_of_pairs
from superdb.formats.sample import Dataset

LAYOUT = "images and masks"
_CITYSCAPES_EXTRAS = re.compile(r"_gtFine_(color|instanceIds|labelTrainIds)$")


def find(request: Request) -> list[Found]:
    if request.image_folder:
        return []
    pictures = _pictures([file for file in request.files if file not in request.claimed])
    pairing = _in_sibling_folders(request, pictures)
    if not pairing.masks_of:
        pairing = _side_by_side(pictures)
    if not pairing.masks_of:
        return []
    first_mask = next(iter(pairing.masks_of.values()))[0]
    return [Found(f"masks in {first_mask.parent}", partial(_read, request, pairing))]


def read_named(request: Request, images: Path, masks: Path) -> Dataset | None:
    """The folders of `--images` and `--masks`. None if the second holds no masks."""
    image_files, mask_files = list_files(images), list_files(masks)
    if images == masks:
        pairing = _side_by_side(_pictures(image_files))
    else:
        pairing = _in_named_folders(images, image_files, masks, mask_files)
    if not pairing.masks_of and not pairing.problems:
        return None
    if not pairing.masks_of:
        raise SuperdbError(
            f"No mask in {masks} is named like an image in {images}. Give each mask its image's "
            "stem, with or without a suffix such as _mask."
        )
    # A class list or split lists may lie beside the folder of masks.
    nearby = sorted({*mask_files, *request.files, *masks.parent.glob("[!.]*.*")})
    return _read(replace(request, root=images, files=nearby), pairing)


def _pictures(files: list[Path]) -> list[Path]:
    return [file for file in files if is_image(file) and not _CITYSCAPES_EXTRAS.search(file.stem)]


def _in_named_folders(
    images: Path, image_files: list[Path], masks: Path, mask_files: list[Path]
) -> Pairing:
    if masks in images.parents:
        mask_files = [file for file in mask_files if images not in file.parents]
    named_masks = _pictures(mask_files) or [f for f in mask_files if f.name.endswith(LABELS_ENDING)]
    place = {file: file.parent.relative_to(images) for file in _pictures(image_files)}
    place |= {file: file.parent.relative_to(masks) for file in named_masks}
    named_images = sorted(place.keys() - set(named_masks))
    pairing = pair_up(named_images, named_masks, place.get)
    return pairing if pairing.masks_of else pair_up(named_images, named_masks, lambda _: None)


def _in_sibling_folders(request: Request, pictures: list[Path]) -> Pairing:
    folders = {file.parent: request.folders_of(file) for file in pictures}
    of_masks = {folder for folder, names in folders.items() if _holds_masks(names)}
    masks = [file for file in pictures if file.parent in of_masks]
    images = [file for file in pictures if file.parent not in of_masks]
    place = {
        folder: tuple(word for name in names for word in own_words(name))
        for folder, names in folders.items()
    }
    pairing = pair_up(images, masks, lambda file: place[file.parent])
    if pairing.masks_of:
        return pairing
    # The images' folder may have any name, as long as the splits agree.
    return pair_up(images, masks, lambda file: split_named(folders[file.parent]))


def _holds_masks(folders: tuple[str, ...]) -> bool:
    """The deepest folder whose name tells decides."""
    for name in reversed(folders):
        words = set(words_of(name))
        if words & (MASK_WORDS | IMAGE_WORDS):
            return bool(words & MASK_WORDS)
    return False


def _side_by_side(pictures: list[Path]) -> Pairing:
    """`a.jpg` with `a_mask.png`, or else with `a.png`."""
    masks = set(filter(is_marked_as_mask, pictures))
    pairing = pair_up([f for f in pictures if f not in masks], sorted(masks), lambda f: f.parent)
    if pairing.masks_of:
        return pairing
    stems = Counter(file.with_suffix("") for file in pictures)
    masks = {f for f in pictures if f.suffix.lower() == ".png" and stems[f.with_suffix("")] > 1}
    return pair_up([f for f in pictures if f not in masks], sorted(masks), lambda f: f.parent)


def _read(request: Request, pairing: Pairing) -> Dataset:
    lists = SplitLists(request.files)
    pairs = []
    for image, masks in pairing.masks_of.items():
        if len(masks) == 1:
            split = split_named(request.folders_of(image)) or lists.split_of(image)
            pairs.append(Pair(image, masks[0], split))
        elif len({mask.parent for mask in masks}) > 1:
            raise SuperdbError(
                f"{image}: has masks in several folders ({some_of(masks)}). "
                "Choose with --images DIR --masks DIR."
            )
        else:
            pairing.problems.append(f"{image}: has several masks ({some_of(masks)}). Keep one.")
    if request.objects:
        return pairing.report_to(dataset_of_objects(pairs, request.objects, request.ignore))
    listed = choose_class_list(request.classes, request.files)
    return pairing.report_to(dataset_of_pairs(LAYOUT, pairs, listed, request.ignore))
