"""PASCAL VOC, and the near copies that labelme and CVAT export."""

from functools import partial
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.formats.base import Found, Request
from superdb.formats.classes.lists import ClassList, choose_class_list
from superdb.formats.folder.files import is_image, list_files, some_of
from superdb.formats.folder.pairing import pair_up
from superdb.formats.folder.splits import SplitLists
from superdb.formats.masks.pairs import Pair
from superdb.formats.masks.sets import dataset_of_pairs
from superdb.formats.sample import Dataset, SourceClass

_NAMES = (
    *("background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat"),
    *("chair", "cow", "diningtable", "dog", "horse", "motorbike", "person", "pottedplant"),
    *("sheep", "sofa", "train", "tvmonitor"),
)
_VOC_CLASSES = ClassList(
    "PASCAL VOC's classes",
    {value: SourceClass(name) for value, name in enumerate(_NAMES)},
    states_values=True,
)


def find(request: Request) -> list[Found]:
    folders = request.folders_named("SegmentationClass")
    request.claimed.update(request.files if folders else ())
    return [Found(f"PASCAL VOC in {f.parent}", partial(_read, request, f)) for f in folders]


def _read(request: Request, mask_folder: Path) -> Dataset:
    root = mask_folder.parent
    folder = {path.name.casefold(): path for path in root.iterdir()}
    image_folder = request.image_folder or folder.get("jpegimages") or folder.get("images")
    if not image_folder:
        raise SuperdbError(
            f"{root}: has masks but no folder JPEGImages. Name the images with --images DIR."
        )
    images = list(filter(is_image, list_files(image_folder)))
    # Older versions of labelme keep arrays in SegmentationClass, and the pictures next door.
    mask_folder = folder.get("segmentationclasspng", mask_folder)
    masks = list(filter(is_image, request.below(mask_folder)))
    place = {image: image.parent.relative_to(image_folder) for image in images}
    place |= {mask: mask.parent.relative_to(mask_folder) for mask in masks}
    pairing = pair_up(images, masks, place.get)

    files = request.below(root)
    lists = SplitLists(file for file in files if file.parent.name.casefold() == "segmentation")
    # SegmentationObject has the same files, with a number for each object.
    numbered = folder.get("segmentationobjectpng") or folder.get("segmentationobject") or root
    objects = {mask_folder / f.relative_to(numbered): f for f in request.below(numbered)}
    pairs = [
        Pair(image, mask, lists.split_of(image), objects.get(mask) if numbered != root else None)
        for image, masks in pairing.masks_of.items()
        for mask in [min(masks, key=lambda mask: mask.suffix.lower() != ".png")]
    ]
    listed = choose_class_list(request.classes, (file for file in files if file.parent == root))
    dataset = dataset_of_pairs("PASCAL VOC", pairs, listed or _VOC_CLASSES, request.ignore)
    if not listed:
        dataset.notes.append("The classes have VOC's names. For others, pass --classes FILE.")
    if lists and (unlisted := [pair.image for pair in pairs if not pair.split]):
        dataset.notes.append(f"In none of the split lists: {some_of(unlisted)}.")
    return pairing.report_to(dataset)
