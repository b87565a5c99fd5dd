import base64
import io

import numpy as np
import pytest
from dataset_makers import HEIGHT, WIDTH, photo, plain_folder, read_stripes, save, stripes
from PIL import Image
from pycocotools.mask import encode

from superdb.core.errors import SuperdbError
from superdb.formats import read_dataset

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


def as_base64(array):
    buffer = io.BytesIO()
    Image.fromarray(array).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def band(label, left, right):
    return {"label": label, "shape_type": "rectangle", "points": [[right, HEIGHT], [left, 0]]}


def labelme(*shapes, **fields):
    sizes = {"imageHeight": HEIGHT, "imageWidth": WIDTH}
    return {"shapes": shapes, "imagePath": "a.png", "imageData": None} | sizes | fields


def labelme_folder(root, *shapes, **fields):
    save(root / "a.png", photo())
    save(root / "a.json", labelme(*shapes, **fields))
    return root


@pytest.mark.parametrize(
    ("shape_type", "points", "area", "inside"),
    [
        ("polygon", [[10, 10], [30, 10], [10, 30]], 231, (12, 12)),
        (None, [[10, 10], [30, 10], [10, 30]], 231, (12, 12)),
        ("rectangle", [[30, 20], [10, 10]], 231, (30, 20)),
        ("oriented_rectangle", [[20, 10], [30, 20], [20, 30], [10, 20]], 221, (20, 20)),
        ("quadrilateral", [[10, 10], [30, 10], [30, 20], [10, 20]], 231, (30, 20)),
        ("cuboid", [[10, 10], [20, 10], [20, 20], [10, 20], [30, 10], [30, 20]], 231, (30, 20)),
        ("circle", [[30, 20], [36, 28]], 346, (30, 11)),
        ("line", [[10, 20], [39, 20]], 300, (20, 23)),
        ("linestrip", [[10, 10], [40, 10], [40, 40]], 590, (40, 30)),
        ("point", [[20, 30]], 95, (20, 30)),
        ("points", [[20, 30], [40, 10]], 190, (40, 10)),
        ("mask", [[55, 10], [64, 19]], 5, (57, 12)),
    ],
)
def test_every_labelme_shape(tmp_path, shape_type, points, area, inside):
    shape = {"label": "cat", "shape_type": shape_type, "points": points}
    shape["mask"] = as_base64(np.eye(10, dtype=np.uint8))
    mask = read_dataset(labelme_folder(tmp_path, shape)).entries[0].read().annotation.labels
    assert int(mask.sum()) == pytest.approx(area, rel=0.05)
    assert mask[inside[::-1]] == 1


def test_later_shapes_cover_earlier_ones(tmp_path):
    shapes = band("cat", 10, 60), band("_background_", 20, 30), band("__ignore__", 50, 60)
    root = labelme_folder(tmp_path, *shapes)
    assert read_stripes(root) == [["background", "cat", "background", "cat", None]]
    assert read_stripes(root, ignore=["background"]) == [[None, "cat", None, "cat", None]]


def test_a_class_list_numbers_labelme_classes(tmp_path):
    save(tmp_path / "labels.txt", "__ignore__\n_background_\ndog\ncat\n")
    classes = read_dataset(labelme_folder(tmp_path, band("cat", 0, 9), band("ant", 20, 30))).classes
    assert {v: c.name for v, c in classes.items()} == {
        0: "background",
        1: "dog",
        2: "cat",
        3: "ant",
    }


@pytest.mark.parametrize(
    ("image", "fields"),
    [
        ("photos/a.png", {"imagePath": "..\\photos\\a.png"}),
        ("photos/a.png", {"imagePath": "C:\\work\\a.png"}),
        ("json/a.png", {"imagePath": "before renaming.png"}),
        ("json/a.png", {"imagePath": "a.json"}),
        ("json/a.png", {"imageHeight": None, "imageWidth": None}),
        (None, {"imageData": as_base64(photo())}),
    ],
)
def test_labelme_images_are_found(tmp_path, image, fields):
    if image:
        save(tmp_path / image, photo())
    save(tmp_path / "json/a.json", labelme(band("cat", 0, 9), **fields))
    sample = read_dataset(tmp_path).entries[0].read()
    assert sample.name == "a"
    assert np.array_equal(sample.raster.rgb, photo())


def test_bad_labelme_files_are_named(tmp_path):
    labelme_folder(tmp_path, band("cat", 0, 9))
    save(tmp_path / "settings.json", {"theme": "dark"})
    save(tmp_path / "cut.json", '{"shapes": [')
    save(tmp_path / "lost.json", labelme(imagePath="lost.png"))
    save(tmp_path / "odd.json", labelme(band("cat", 0, 9) | {"shape_type": "spline"}))
    save(tmp_path / "vast.json", labelme(imageHeight=10**6, imageWidth=10**6))
    dataset = read_dataset(tmp_path)
    lost, cut = dataset.problems
    assert "lost.png was not found" in lost and "cut.json: is not valid JSON" in cut
    good, odd, vast = dataset.entries
    assert good.read().annotation.labels.any()
    with pytest.raises(SuperdbError, match=r"odd\.json.*spline"):
        odd.read()
    with pytest.raises(SuperdbError, match="megapixels"):
        vast.read()


def test_masks_beside_json_are_settled_by_options(tmp_path):
    plain_folder(tmp_path, stripes(4))
    images = save(tmp_path / "images/0.json", labelme(band("cat", 0, 60), imagePath="0.png")).parent
    with pytest.raises(SuperdbError, match="several sets"):
        read_dataset(tmp_path)
    assert read_stripes(tmp_path, images=images) == [["cat"]]
    assert read_stripes(tmp_path, images=images, masks=tmp_path / "masks") == [[4]]


def coco(categories, *objects, file_name="a.png"):
    return {
        "images": [{"id": 5, "file_name": file_name, "height": HEIGHT, "width": WIDTH}],
        "categories": [{"id": number, "name": name} for number, name in categories.items()],
        "annotations": [
            {"image_id": 5, "category_id": number, "segmentation": outline, "bbox": [0, 0, 10, 48]}
            for number, outline in objects
        ],
    }


def polygon(left, right):
    return [[left, 0, right, 0, right, HEIGHT, left, HEIGHT]]


def runs(*counts):
    return {"size": [HEIGHT, WIDTH], "counts": counts}


MIDDLE = stripes(0, 1, 0)
COMPRESSED = encode(np.asfortranarray(MIDDLE))["counts"].decode()


@pytest.mark.parametrize(
    "outline",
    [
        polygon(20, 40),
        [*polygon(20, 30), [1, 1, 2, 2], *polygon(30, 40)],
        runs(960, 960, 960),
        runs() | {"counts": COMPRESSED},
    ],
)
def test_coco_outlines_and_sparse_ids(tmp_path, outline):
    save(tmp_path / "images/a.png", photo())
    path = save(tmp_path / "annotations/all.json", coco({90: "cat"}, (90, outline)))
    for named in (tmp_path, path, path.parent):
        assert np.array_equal(read_dataset(named).entries[0].read().annotation.labels, MIDDLE * 90)


def test_coco_draws_small_objects_last_and_bare_boxes_unlabelled(tmp_path):
    save(tmp_path / "a.png", photo())
    objects = (0, polygon(30, 40)), (1, polygon(20, 60)), (1, [])
    save(tmp_path / "x.json", coco({0: "cup", 1: "table"}, *objects))
    assert read_stripes(tmp_path) == [[None, "background", "table", "cup", "table"]]


@pytest.mark.parametrize("annotations", ["annotations/instances_{}.json", "{}/_annotations.json"])
def test_coco_splits_with_equal_names_and_other_ids(tmp_path, annotations):
    for seed, (split, name) in enumerate([("train2017", "cat"), ("val2017", "dog")]):
        save(tmp_path / split / "a.png", photo(seed))
        save(tmp_path / annotations.format(split), coco({1: name}, (1, polygon(0, 60))))
    assert read_stripes(tmp_path) == [["cat"], ["dog"]]
    samples = [entry.read() for entry in read_dataset(tmp_path).entries]
    assert [sample.split for sample in samples] == ["train", "val"]
    assert np.array_equal(samples[1].raster.rgb, photo(1))


@pytest.mark.parametrize(
    "outline",
    [runs(5, 5), runs(2880) | {"size": [60, 48]}, [[0, 0, 1e12, 0, 5, 5]], [[1, 2, 3]], "text"],
)
def test_a_bad_coco_outline_is_named(tmp_path, outline):
    save(tmp_path / "a.png", photo())
    save(tmp_path / "x.json", coco({1: "cat"}, (1, outline)))
    with pytest.raises(SuperdbError, match=r"x\.json.*a\.png"):
        read_dataset(tmp_path).entries[0].read()


@pytest.mark.parametrize("outline", [[], [[]], [[0, 0, 10, 48]], [0, 0, 10, 48], None])
def test_coco_boxes_are_refused_alone_and_unlabelled_inside_an_outline(tmp_path, outline):
    save(tmp_path / "a.png", photo())
    save(tmp_path / "x.json", coco({1: "car"}, (1, outline)))
    with pytest.raises(SuperdbError, match="no polygons"):
        read_dataset(tmp_path)
    save(tmp_path / "x.json", coco({1: "car", 2: "road"}, (1, outline), (2, polygon(0, 60))))
    assert read_stripes(tmp_path) == [[None, "road"]]
    assert "no outline" in read_dataset(tmp_path).notes[0]


def test_coco_images_that_no_one_has_labelled_are_left_out(tmp_path):
    document = coco({1: "cat"}, (1, polygon(0, 30)))
    document["images"].append({"id": 6, "file_name": "later.png"})
    for name, content in {"a.png": photo(), "later.png": photo(1), "x.json": document}.items():
        save(tmp_path / name, content)
    assert read_stripes(tmp_path) == [["cat", "background"]]
    assert "later.png" in read_dataset(tmp_path).notes[0]


def test_roboflows_project_is_no_class(tmp_path):
    document = coco({0: "pets", 1: "cat"}, (1, polygon(0, 30)))
    document["categories"][1]["supercategory"] = "pets"
    save(tmp_path / "a.png", photo())
    classes = read_dataset(save(tmp_path / "x.json", document)).classes
    assert {value: each.name for value, each in classes.items()} == {0: "background", 1: "cat"}


def test_panoptic_pngs_are_never_taken_for_masks(tmp_path):
    save(tmp_path / "images/a.jpg", photo())
    save(tmp_path / "annotations/panoptic/a.png", stripes((9, 1, 0), (7, 3, 0)))
    document = coco({1: "cat"}) | {"annotations": [{"image_id": 5, "segments_info": []}]}
    save(tmp_path / "annotations/panoptic.json", document)
    with pytest.raises(SuperdbError, match="no polygons"):
        read_dataset(tmp_path)


def test_what_labelmes_converter_left_behind_is_passed_over(tmp_path):
    for stem, label in (("a", "cat"), ("b", "dog")):
        save(tmp_path / f"{stem}.png", photo())
        save(tmp_path / f"{stem}.json", labelme(band(label, 0, 60), imagePath=f"{stem}.png"))
        save(tmp_path / f"{stem}_json/label_names.txt", f"_background_\n{label}\n")
        save(tmp_path / f"{stem}_json/img.png", photo())
        save(tmp_path / f"{stem}_json/label.png", stripes(1))
    assert read_stripes(tmp_path) == [["cat"], ["dog"]]


def test_labelme_groups_are_objects_and_strokes_are_not(tmp_path):
    parts = [band("cat", left, left + 10) | {"group_id": 7} for left in (0, 20)]
    line = {"label": "cat", "shape_type": "line", "points": [[55, 0], [55, 48]]}
    root = labelme_folder(tmp_path, *parts, band("cat", 10, 19), line)
    found = read_dataset(root).entries[0].read().annotation
    assert found.objects[9, 5::10].tolist() == [1, 2, 1, 0, 0, 0]
    assert found.labels[9, 55] == 1


@pytest.mark.parametrize("name", [None, "", " "])
def test_a_class_needs_a_name(tmp_path, name):
    labelme_folder(tmp_path / "labelme", band(name, 0, 9))
    save(tmp_path / "coco/a.png", photo())
    save(tmp_path / "coco/x.json", coco({1: name}, (1, polygon(0, 30))))
    for folder in ("labelme", "coco"):
        dataset = read_dataset(tmp_path / folder)
        assert not dataset.entries and "Name" in dataset.problems[0]


@pytest.mark.parametrize("tool", ["Label Studio", "one that ignores EXIF"])
def test_coco_polygons_on_a_turned_photo(tmp_path, tool):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "a.png", np.rot90(photo()), exif=exif)
    # The upright image's left third: in percent of the stored sides, or on the stored pixels.
    corners = (
        [0, 0, 16, 0, 16, 60, 0, 60] if tool == "Label Studio" else [0, 40, 48, 40, 48, 60, 0, 60]
    )
    document = coco({1: "cat"}, (1, [corners])) | {"info": {"contributor": tool}}
    document["images"][0] |= {"height": WIDTH, "width": HEIGHT}
    found = read_dataset(save(tmp_path / "x.json", document)).entries[0].read().annotation
    assert np.array_equal(found.labels, stripes(1, 0, 0))
    assert np.array_equal(found.objects, stripes(1, 0, 0))


@pytest.mark.parametrize("seed", range(5))
def test_coco_run_lengths_agree_with_pycocotools(tmp_path, seed):
    random = np.random.default_rng(seed)
    inside = np.zeros((HEIGHT, WIDTH), np.uint8, order="F")
    inside[seed * 5 :, 7:50] = random.random((HEIGHT - seed * 5, 43)) < 0.02 + seed / 4.2
    outline = runs() | {"counts": encode(inside)["counts"].decode()}
    save(tmp_path / "a.png", photo())
    [entry] = read_dataset(save(tmp_path / "x.json", coco({1: "cat"}, (1, outline)))).entries
    assert np.array_equal(entry.read().annotation.labels, inside)
