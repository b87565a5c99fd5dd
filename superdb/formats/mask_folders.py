"""Images and masks: in folders of their usual names, side by side, or where the user says."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.formats.base import Found, Rank, Request
from superdb.formats.classes.lists import ClassList, choose_class_list
from superdb.formats.folder.files import is_array, is_image, is_mask, list_files, name_key, some_of
from superdb.formats.folder.names import (
    BACKGROUND,
    IMAGE_WORDS,
    MASK_WORDS,
    NUMBERED_CLASS,
    OBJECT_WORDS,
    class_name,
    own_words,
    split_named,
    tag_of,
    words_of,
)
from superdb.formats.folder.pairing import Match, Pairing, marked_as_masks, pair_up, pairing_of
from superdb.formats.folder.splits import SplitLists
from superdb.formats.masks.files import looks_like_mask
from superdb.formats.masks.layers import Layered, are_layers, dataset_of_layers
from superdb.formats.masks.objects import dataset_of_objects
from superdb.formats.masks.pairs import Pair
from superdb.formats.masks.sets import dataset_of_pairs
from superdb.formats.sample import Dataset

LAYOUT = "images and masks"
_CITYSCAPES_EXTRAS = re.compile(r"_gtFine_(color|instanceIds|labelTrainIds)$")
_RESULT_WORD = re.compile(r"pred|result|output|overlay|^vis|^viz|^out$|preview|^colou?r")
_MOST_KINDS = 100  # of files, of which one each is opened to see whether it is a mask


def find(request: Request) -> list[Found]:
    if request.image_folder:
        return []
    files = _usable(file for file in request.files if file not in request.claimed)
    pictures = [file for file in files if not is_array(file)]
    # Arrays beside another format's files are more often some program's cache than masks.
    for candidates, rank in ((pictures, Rank.USUAL), (files, Rank.DOUBTFUL)):
        pairing = _in_sibling_folders(request, candidates)
        if not pairing.masks_of:
            pairing = _side_by_side(candidates)
        if pairing.masks_of:
            where = next(iter(pairing.tags)).parent
            return [
                Found(f"masks in {where}", partial(_read_unless_rivalled, request, pairing), rank)
            ]
    return []


def read_named(request: Request, images: Path, masks: Path) -> Dataset | None:
    """The folders, or the two files, of `--images` and `--masks`. None if there are no masks."""
    if os.path.isfile(masks) and not is_mask(masks):  # noqa: PTH113 (as in `list_files`)
        return None
    image_files, mask_files = list_files(images), list_files(masks)
    if (image_files, mask_files) == ([images], [masks]):
        pairing = pairing_of([images], [masks], {masks: Match([images])})
    elif images == masks:
        pairing = _side_by_side(_usable(image_files))
    else:
        pairing = _in_named_folders(images, image_files, masks, mask_files)
    if not pairing.masks_of and not pairing.problems:
        return None
    if not pairing.masks_of:
        raise SuperdbError(
            f"No mask in {masks} is named like an image in {images}. Give each mask its image's "
            "stem, with or without a prefix or suffix such as _mask."
        )
    # A class list or split lists may lie beside the folder of masks.
    nearby = sorted({*mask_files, *request.files, *masks.parent.glob("[!.]*.*")})
    return _read(replace(request, root=images, files=nearby), pairing, masks)


def read_by_content(request: Request) -> Dataset | None:
    """Where no name says which files are masks: those that look like masks, if they pair up."""
    kinds = _kinds(_usable(file for file in request.images if file not in request.claimed))
    if not 1 < len(kinds) <= _MOST_KINDS:
        return None
    masks = {file for kind in kinds if looks_like_mask(kind[0]) for file in kind}
    images = [file for kind in kinds for file in kind if file not in masks]
    pairing = _pair_by_place(request, images, sorted(masks))
    return _read(request, pairing, request.root) if 2 * len(pairing.tags) > len(masks) else None


def _usable(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if is_mask(file) and not _CITYSCAPES_EXTRAS.search(file.stem)]


def _kinds(files: list[Path]) -> list[list[Path]]:
    """Files are of a kind if they have the same folder, extension and recurring words."""
    words = {file: set(re.findall(r"[^\W\d_]+", file.stem.casefold())) for file in files}
    counts = Counter(word for own in words.values() for word in own)
    common = {word for word, count in counts.items() if count > max(1, len(files) / 10)}
    kinds = defaultdict(list)
    for file in files:
        kinds[file.parent, file.suffix.lower(), frozenset(words[file] & common)].append(file)
    return list(kinds.values())


def _in_named_folders(
    images: Path, image_files: list[Path], masks: Path, mask_files: list[Path]
) -> Pairing:
    if masks in images.parents:
        mask_files = [file for file in mask_files if images not in file.parents]
    usable = _usable(mask_files)
    named_masks = list(filter(is_image, usable)) or usable
    place = {file: file.relative_to(images).parent for file in filter(is_image, image_files)}
    place |= {file: file.relative_to(masks).parent for file in named_masks}
    named_images = sorted(place.keys() - set(named_masks))
    pairing = pair_up(named_images, named_masks, place.get)
    if not pairing.masks_of:
        pairing = _pair_by_folder(masks, named_images, named_masks)
    return pairing if pairing.masks_of else pair_up(named_images, named_masks, lambda _: None)


def _in_sibling_folders(request: Request, files: list[Path]) -> Pairing:
    role = {file.parent: _role(request.folders_of(file)) for file in files}
    masks = [file for file in files if role[file.parent] & MASK_WORDS]
    images = [file for file in files if not role[file.parent] & MASK_WORDS and is_image(file)]
    # Where there are masks of classes and masks of objects, --objects chooses.
    wanted = [m for m in masks if bool(role[m.parent] & OBJECT_WORDS) == bool(request.objects)]
    return _pair_by_place(request, images, wanted or masks) if masks else Pairing()


def _role(folders: tuple[str, ...]) -> set[str]:
    """The words of the deepest folder whose name tells what it holds."""
    roles = (set(words_of(name)) & (MASK_WORDS | IMAGE_WORDS) for name in reversed(folders))
    return next(filter(None, roles), set())


def _pair_by_place(request: Request, images: list[Path], masks: list[Path]) -> Pairing:
    pairing = pair_up(images, masks, request.place_of)
    if 4 * len(pairing.problems) > len(masks):
        by_folder = _pair_by_folder(request.root, images, masks)
        pairing = max(pairing, by_folder, key=lambda each: len(each.tags))
    if not pairing.masks_of:  # in a folder for each class
        inner = {mask: request.place_of(mask.parent) for mask in masks}
        pairing = pair_up(images, masks, lambda file: inner.get(file, request.place_of(file)))
    if not pairing.masks_of:  # in folders of any names, as long as the splits agree
        pairing = pair_up(images, masks, lambda file: split_named(request.folders_of(file)))
    return pairing


def _pair_by_folder(root: Path, images: list[Path], masks: list[Path]) -> Pairing:
    """Each image has a folder of masks of any names: one named like it, or one that it is in."""
    named, inside = defaultdict(list), defaultdict(list)
    for image in images:
        named[name_key(image.stem)].append(image)
        for folder in image.parents[:2]:
            inside[folder].append(image)
    matches = {}
    for mask in masks:
        for folder in (f for f in mask.parents[:3] if root in f.parents):
            is_its_own = len(inside[folder]) == 1 < len(images) and not split_named([folder.name])
            if owners := inside[folder] if is_its_own else named[name_key(folder.name)]:
                matches[mask] = Match(owners, mask.stem.removeprefix(owners[0].stem))
                break
    return pairing_of(images, masks, matches if 2 * len(matches) > len(masks) else {})


def _side_by_side(files: list[Path]) -> Pairing:
    """`a.jpg` with `a_mask.png`, or else with `a.png` or `a.npy`."""
    pictures = [file for file in files if is_image(file) or is_array(file)]
    stems = Counter(file.with_suffix("") for file in pictures)
    namesakes = {f for f in pictures if f.suffix.lower() == ".png" and stems[f.with_suffix("")] > 1}
    for masks in (set(filter(is_array, files)), marked_as_masks(pictures), namesakes):
        images = [file for file in pictures if file not in masks]
        if (pairing := pair_up(images, sorted(masks), lambda file: file.parent)).masks_of:
            break
    return pairing


def _read_unless_rivalled(request: Request, pairing: Pairing) -> Dataset:
    """What is called `mask` may be only the field of view, with the labels next to it."""
    images_in = defaultdict(list)
    for image in pairing.masks_of:
        for folder in image.parents[:3]:
            images_in[folder, split_named(request.folders_of(image))].append(image)
    for kind in _kinds(pairing.lone_images)[:_MOST_KINDS]:
        folders = request.folders_of(kind[0])
        near = (images_in[folder, split_named(folders)] for folder in kind[0].parents[:3])
        images = next(filter(None, near), [])
        rivals = pair_up(images, kind[:30], lambda _: None)
        if 2 * len(rivals.masks_of) < min(len(images), 30) or not rivals.masks_of:
            continue
        image, (rival, *_) = next(iter(rivals.masks_of.items()))
        is_marked = rivals.tags[rival] or not (rival.parent == image.parent or _role(folders))
        if is_marked and _may_be_labels(rival, [*folders, rivals.tags[rival]]):
            raise _two_masks(image, pairing.masks_of[image][0], rival)
    return _read(request, pairing, request.root)


def _may_be_labels(file: Path, names: list[str]) -> bool:
    is_result = any(_RESULT_WORD.search(word) for name in names for word in words_of(name))
    return not is_result and looks_like_mask(file)


def _two_masks(image: Path, one: Path, other: Path) -> SuperdbError:
    apart = "Move one set into a folder of its own. " * (one.parent == other.parent)
    return SuperdbError(
        f"{image}: has two masks, {one} and {other}, and either may hold the labels. "
        f"{apart}Choose the folder with --images DIR --masks DIR."
    )


def _read(request: Request, pairing: Pairing, mask_root: Path) -> Dataset:
    lists = SplitLists(request.files)
    listed = choose_class_list(request.classes, request.files)
    groups = []
    for image, masks in pairing.masks_of.items():
        tags = {mask: pairing.tags[mask] or _folder_tag(mask, mask_root, image) for mask in masks}
        split = split_named(request.folders_of(image)) or lists.split_of(image)
        groups.append(Layered(image, tags, split))
    if _have_layers(groups) and are_layers(groups) and _are_classes(groups, pairing, listed):
        return pairing.report_to(_read_layers(request, groups, listed))

    pairs = [pair for group in groups if (pair := _one_mask_of(group, pairing))]
    example = pairs[0].mask if pairs else mask_root
    are_instances = not OBJECT_WORDS.isdisjoint(words_of(example.parent.name))
    if request.objects or (are_instances and not request.classes):
        name = _class_of_objects(request, listed, f"{example.parent}: holds masks of objects")
        return pairing.report_to(dataset_of_objects(pairs, name, request.ignore))
    pairs = _with_objects(request, pairs)
    return pairing.report_to(dataset_of_pairs(LAYOUT, pairs, listed, request.ignore))


def _folder_tag(mask: Path, root: Path, image: Path) -> str:
    """What the name of a mask's folder, or of the one above, says that its image's don't."""
    known = {*words_of(str(image))}
    for folder in (f for f in mask.parents[:2] if root in f.parents):
        if set(own_words(folder.name)) - known and not split_named([folder.name]):
            is_number = folder.name.isdecimal() and folder.name != image.stem
            return f"class {folder.name}" if is_number else tag_of(folder.name)
    return ""


def _have_layers(groups: list[Layered]) -> bool:
    """Whether the masks' names are all those of classes, or all those of objects."""
    tags = {tag for group in groups for tag in group.names.values()}
    if len(tags) > 1:
        return "" not in tags
    several = [group.names for group in groups if len(group.names) > 1]
    # The same name in two folders, or with two extensions, is a second copy.
    return bool(several) and all(len({m.stem for m in masks}) == len(masks) for masks in several)


def _are_classes(groups: list[Layered], pairing: Pairing, listed: ClassList | None) -> bool:
    """Where no image has two masks, their folders may as well be batches or people."""
    if any(len(group.names) > 1 for group in groups):
        return True
    tags = sorted({tag for group in groups for tag in group.names.values()})
    if listed:
        names = {name_key(each.name or "") for each in listed.classes.values()}
        return names.issuperset(map(name_key, tags))
    if any(pairing.tags.values()):
        return True
    raise SuperdbError(
        f"The masks are in the folders {some_of(tags)}, which may or may not be their classes. "
        "Name the classes with --classes FILE."
    )


def _listed_name(tag: str, listed: ClassList | None) -> str:
    """A class list knows what `class 2` is."""
    number = NUMBERED_CLASS.fullmatch(tag)
    source = listed.classes.get(int(number[1])) if number and listed else None
    return class_name(source.name if source else tag)


def _read_layers(request: Request, groups: list[Layered], listed: ClassList | None) -> Dataset:
    group = max(groups, key=lambda group: len(group.names))
    tags = {tag for each in groups for tag in each.names.values()}
    names = {tag: _listed_name(tag, listed) for tag in tags}
    # Names that no two images' masks have in common are those of objects.
    are_ids = len(groups) > 1 and 3 < len(tags) == sum(len(each.names) for each in groups)
    if request.objects or tags == {""} or are_ids:
        finding = f"{group.image}: has a mask for each object ({some_of(group.names)})"
        names = dict.fromkeys(tags, _class_of_objects(request, listed, finding))
    named = [replace(g, names={mask: names[tag] for mask, tag in g.names.items()}) for g in groups]
    return dataset_of_layers(named, listed, request.ignore, bool(request.objects))


def _class_of_objects(request: Request, listed: ClassList | None, finding: str) -> str:
    names = {each.name for each in listed.classes.values()} - {BACKGROUND} if listed else set()
    if name := request.objects or (len(names) == 1 and names.pop()):
        return class_name(name)
    raise SuperdbError(f"{finding}, but nothing names their class. Pass --objects CLASS.")


def _one_mask_of(group: Layered, pairing: Pairing) -> Pair | None:
    masks = list(group.names)
    if others := [mask for mask in masks if mask.parent != masks[0].parent]:
        raise _two_masks(group.image, masks[0], others[0])
    plain = [mask for mask in masks if not pairing.tags[mask]] or masks
    for mask in masks:
        if mask not in plain and _may_be_labels(mask, [pairing.tags[mask]]):
            raise _two_masks(group.image, plain[0], mask)
    if len(plain) > 1:
        pairing.problems.append(f"{group.image}: has several masks ({some_of(masks)}). Keep one.")
        return None
    pairing.problems += [
        f"{mask}: is a second mask for {group.image.name}, beside {plain[0].name}. Remove one."
        for mask in masks
        if mask not in plain
    ]
    return Pair(group.image, plain[0], group.split)


def _with_objects(request: Request, pairs: list[Pair]) -> list[Pair]:
    """A folder `instances` beside the masks tells their objects apart."""
    folders = {file.parent: file for file in request.files}
    of_objects = {
        f for f, file in folders.items() if _role(request.folders_of(file)) & OBJECT_WORDS
    }
    files = _usable(file for file in request.files if file.parent in of_objects)
    if not files:
        return pairs
    found = pair_up([pair.image for pair in pairs], files, request.place_of).masks_of
    return [
        replace(pair, objects=own[0]) if len(own := found.get(pair.image, [])) == 1 else pair
        for pair in pairs
    ]
