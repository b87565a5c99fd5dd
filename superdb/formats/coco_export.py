"""Pre-annotations as COCO JSON: a run-length mask for each segment, exact to the pixel."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from superdb.formats.coco import _OWN_INFO as OWN_INFO
from superdb.formats.folder.names import BACKGROUND
from superdb.vision.runs import find_runs


@dataclass(frozen=True)
class CocoImage:
    width: int
    height: int
    objects: list[tuple[str, dict[str, Any]]]  # a class's name, and an annotation to be numbered


def coco_image(labels: np.ndarray, classes: Mapping[int, str]) -> CocoImage:
    from pycocotools.mask import area, frPyObjects, toBbox  # slow to import

    height, width = labels.shape
    by_column = np.ascontiguousarray(labels.T)  # the order in which COCO counts
    runs = find_runs(by_column)
    objects = []
    for starts, lengths in zip(
        *(np.split(a, runs.firsts[1:]) for a in (runs.starts, runs.lengths))
    ):
        name = classes[int(by_column.flat[starts[0]])]
        if name == BACKGROUND:
            continue
        edges = np.setxor1d(starts, starts + lengths)  # joins runs that go on in the next column
        counts = np.diff(edges[edges < labels.size], prepend=0, append=labels.size).tolist()
        mask = frPyObjects({"counts": counts, "size": [height, width]}, height, width)
        annotation = {
            "segmentation": {"size": [height, width], "counts": mask["counts"].decode()},
            "area": int(area(mask)),
            "bbox": toBbox(mask).tolist(),
            "iscrowd": 0,
        }
        objects.append((name, annotation))
    return CocoImage(width, height, objects)


def coco_document(images: Mapping[str, CocoImage], classes: Mapping[int, str]) -> dict[str, Any]:
    """`images` are keyed by file name."""
    ids = {name: class_id for class_id, name in classes.items() if class_id and name != BACKGROUND}
    # Tools take category 0 for no class, so class 0 gets a new id, as do classes since renamed.
    others = {name for image in images.values() for name, _ in image.objects}
    others = (others | set(classes.values())) - ids.keys() - {BACKGROUND}
    ids |= {name: new for new, name in enumerate(sorted(others), max(classes, default=0) + 1)}
    listed, annotations = [], list[dict[str, Any]]()
    for image_id, (file_name, image) in enumerate(sorted(images.items()), 1):
        listed.append(
            {"id": image_id, "file_name": file_name, "width": image.width, "height": image.height}
        )
        annotations += [
            annotation | {"id": number, "image_id": image_id, "category_id": ids[name]}
            for number, (name, annotation) in enumerate(image.objects, len(annotations) + 1)
        ]
    return {
        "info": OWN_INFO,
        "licenses": [],
        "categories": [{"id": ids[name], "name": name, "supercategory": ""} for name in ids],
        "images": listed,
        "annotations": annotations,
    }


def images_of(document: dict[str, Any]) -> dict[str, CocoImage]:
    """The inverse of `coco_document`, so that a later run can add to an earlier one's file."""
    names = {category["id"]: category["name"] for category in document["categories"]}
    objects = defaultdict(list)
    for annotation in document["annotations"]:
        objects[annotation["image_id"]].append((names[annotation["category_id"]], annotation))
    return {
        image["file_name"]: CocoImage(image["width"], image["height"], objects[image["id"]])
        for image in document["images"]
    }
