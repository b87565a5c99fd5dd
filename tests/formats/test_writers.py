import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
import tifffile
from dataset_makers import photo, save
from parses import parse_with
from PIL import Image
from pycocotools.coco import COCO
from test_tool_exports import save_map

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.formats import WRITTEN_FORMATS, read_back, read_dataset
from superdb.formats.base import Page
from superdb.formats.images.opening import open_raster
from superdb.formats.registry import writer_of
from superdb.outputs.ledger import Ledger
from superdb.outputs.pre_annotations import PreAnnotations, annotation_files

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")

CLASSES = {0: "background", 1: "café", 2: 'no: "<b>"', 3: "sky"}


def blobs(cells):
    scores = np.random.default_rng(cells).random((cells, cells, 4))
    return cv2.resize(scores, (60, 48), interpolation=cv2.INTER_CUBIC).argmax(2).astype(np.uint16)


def touching_objects():
    """Two that touch, a ring, and one inside that."""
    objects = np.zeros((48, 60), np.int32)
    for number, x, radius in [(1, 10, 8), (2, 20, 8), (3, 44, 14), (0, 44, 9), (4, 44, 4)]:
        cv2.circle(objects, (x, 24), radius, number, cv2.FILLED)
    return Annotation((objects > 0).astype(np.uint16), CLASSES, objects, is_guess=True)


def write(folder, format, annotation, image):
    files = annotation_files(
        format, annotation, {}, image.name, image.read_bytes(), open_raster(image)
    )
    for name, data in files.items():
        save(folder / name, data)
    return folder


def ingested(folder, classes):
    """The sample, and its labels as ids of `classes`."""
    dataset = read_dataset(folder)
    [sample] = [entry.read() for entry in dataset.entries]
    ids = {name: value for value, name in classes.items()}
    lookup = np.full(UNLABELLED + 1, UNLABELLED)
    for value, source in dataset.classes.items():
        lookup[value] = ids.get(source.name, -1)
    return sample, lookup[sample.annotation.labels]


@pytest.mark.parametrize("format", WRITTEN_FORMATS)
@pytest.mark.parametrize(
    "annotation",
    [
        Annotation(blobs(4), CLASSES, is_guess=True),
        Annotation(blobs(30), CLASSES | {0: "sea"}),
        Annotation(np.where(blobs(5) == 3, UNLABELLED, blobs(5)).astype(np.uint16), CLASSES),
        Annotation(blobs(4) * 0, CLASSES, is_guess=True),
        touching_objects(),
    ],
    ids=["blobs", "specks without background", "unlabelled", "empty", "objects"],
)
def test_what_is_written_comes_back_as_foretold(tmp_path, format, annotation):
    image = save(tmp_path / "my ü #1.png", photo())
    sample, labels = ingested(
        write(tmp_path / "out", format, annotation, image), annotation.classes
    )
    assert (sample.name, sample.image) == (image.stem, image.read_bytes())
    assert (labels == annotation.labels).mean() >= 0.995
    assert set(np.unique(labels)) <= set(np.unique(annotation.labels))
    assert np.array_equal(labels, read_back(format, annotation).labels)
    if annotation.objects is not None:
        inside = (annotation.objects > 0) & (labels > 0)
        pairs, counts = np.unique(
            [annotation.objects[inside], sample.annotation.objects[inside]],
            axis=1,
            return_counts=True,
        )
        assert len(set(pairs[1])) == (counts > 10).sum() == 4


def test_other_libraries_find_one_shape_for_each_object(tmp_path):
    annotation, image = touching_objects(), save(tmp_path / "a.png", photo())
    areas = pytest.approx(sorted(np.bincount(annotation.objects.ravel())[1:]), rel=0.1)
    coco = COCO(write(tmp_path / "coco", "coco", annotation, image) / "annotations.json")
    assert all(isinstance(each["segmentation"], list) for each in coco.anns.values())
    assert sorted(coco.annToMask(each).sum() for each in coco.anns.values()) == areas
    text = (write(tmp_path / "geojson", "geojson", annotation, image) / "a.geojson").read_text()
    shapes = shapely.get_parts(shapely.from_geojson(text))
    assert shapely.is_valid(shapes).all() and sorted(shapely.area(shapes)) == areas


@pytest.mark.parametrize("format", ["labelme", "labelstudio"])
def test_a_16_bit_image_is_shown_as_png_and_comes_back_whole(tmp_path, format):
    tifffile.imwrite(image := tmp_path / "a.tif", photo()[..., 0] * np.uint16(16))
    folder = write(tmp_path / "out", format, touching_objects(), image)
    [view] = folder.rglob("*.png")
    assert (Image.open(view).mode, np.ptp(Image.open(view)) > 200) == ("RGB", True)
    assert ingested(folder, CLASSES)[0].image == image.read_bytes()


def test_geojson_of_a_map_is_in_degrees(tmp_path):
    save_map(image := tmp_path / "a.tif", photo()[..., 0], 0)
    annotation = touching_objects()
    folder = write(tmp_path / "out", "geojson", annotation, image)
    centre = shapely.from_geojson((folder / "a.geojson").read_text()).centroid
    assert (centre.x, centre.y) == pytest.approx((-87, 36.14), abs=0.01)
    assert np.array_equal(ingested(folder, CLASSES)[1], read_back("geojson", annotation).labels)


def run(folder, format, image, classes):
    ledger = Ledger(folder)
    writer = PreAnnotations(format, ledger, ledger.may_write)
    parse = parse_with(open_raster(image), np.ones((48, 60), np.uint16), classes)
    ledger.write(writer.prepare(parse, image, 1).files, image.name)
    writer.close()


@pytest.mark.parametrize("format", WRITTEN_FORMATS)
def test_a_later_run_with_other_classes_keeps_the_earlier_names(tmp_path, format):
    for stem, name in (("a", "cat"), ("b", "ant")):
        run(tmp_path / "out", format, save(tmp_path / f"{stem}.png", photo()), {1: name})
    dataset = read_dataset(tmp_path / "out")
    samples = [entry.read() for entry in dataset.entries]
    found = {s.name: dataset.classes[s.annotation.labels[9, 9]].name for s in samples}
    assert found == {"a": "cat", "b": "ant"}


def test_an_edited_class_file_is_kept(tmp_path):
    image = save(tmp_path / "a.png", photo())
    run(tmp_path, "yolo", image, {1: "cat"})
    edited = save(tmp_path / "yolo/data.yaml", json.dumps({"path": "/data", "names": ["cat"]}))
    run(tmp_path, "yolo", image, {1: "cat"})
    with pytest.raises(SuperdbError, match="lacks the class 'ant'"):
        run(tmp_path, "yolo", image, {1: "ant"})
    assert "/data" in Path(edited).read_text()


@pytest.mark.parametrize("format", WRITTEN_FORMATS)
def test_a_very_long_name_is_shortened(tmp_path, format):
    for last in "ab":
        run(
            tmp_path / "out", format, save(tmp_path / f"{'é' * 125}{last}.png", photo()), {1: "cat"}
        )
    assert len({entry.read().name for entry in read_dataset(tmp_path / "out").entries}) == 2


def test_labelme_draws_what_lies_in_a_hole_over_it():
    shapes = writer_of("labelme").record(Page(touching_objects()))["shapes"]
    assert [shape["label"] for shape in shapes] == ["café", "_background_", *["café"] * 3]
    assert {shape["shape_type"] for shape in shapes} == {"polygon"}


def test_no_coco_category_is_zero():
    categories = writer_of("coco").join({}, {0: "sea", 1: "sky"})["categories"]
    assert {each["name"]: each["id"] for each in categories} == {"sky": 1, "sea": 2}
