import gc
import os
import subprocess
import sys
import tempfile
import zipfile

import numpy as np
import pytest
from dataset_makers import (
    photo,
    plain_folder,
    read_stripes,
    save,
    stripe_classes,
    stripes,
    with_palette,
)
from PIL import Image
from scipy.io import savemat

from superdb.core.errors import SuperdbError
from superdb.formats import find_images, read_dataset, read_name_list
from superdb.formats.folder import archives, files


def summary(dataset):
    samples = [entry.read() for entry in dataset.entries]
    return {(s.name, s.split): stripe_classes(dataset, s) for s in samples}


@pytest.mark.parametrize(
    ("image", "mask", "split"),
    [
        ("images/a.jpg", "masks/a.png", None),
        ("Images/a.JPG", "Labels/A.PNG", None),
        ("my data/été/img/a.webp", "my data/été/gt/a.png", None),
        ("segmentation/images/a.jpg", "segmentation/ground truth/a.png", None),
        ("raw/a.jpg", "masks/a.png", None),
        ("images/a.jpg", "masks/a.jpg.png", None),
        ("images/a.tif", "masks/a_mask.tif", None),
        ("images/img_1.jpg", "masks/mask_1.png", None),
        ("a.jpg", "a_gt.png", None),
        ("a.png", "a_L.png", None),
        ("a.jpg", "a.png", None),
        ("train/images/a.jpg", "train/masks/a.png", "train"),
        ("images/validation/a.jpg", "annotations/validation/a.png", "val"),
        ("test_images/a.jpg", "test_masks/a.png", "test"),
        ("val/a.png", "valannot/a.png", "val"),
        ("valid/a.jpg", "valid/a_mask.png", "val"),
        (
            "leftImg8bit/val/ulm/u_1_leftImg8bit.png",
            "gtFine/val/ulm/u_1_gtFine_labelIds.png",
            "val",
        ),
    ],
)
def test_usual_arrangements(tmp_path, image, mask, split):
    path = save(tmp_path / image, photo())
    save(tmp_path / mask, stripes(0, 3))
    dataset = read_dataset(tmp_path)
    assert not dataset.problems
    assert summary(dataset) == {(path.stem, split): [0, 3]}
    assert dataset.entries[0].read().image == path.read_bytes()


def test_equal_stems_keep_their_own_masks(tmp_path):
    plain_folder(tmp_path / "train", stripes(1))
    plain_folder(tmp_path / "test", stripes(2))
    assert summary(read_dataset(tmp_path)) == {("0", "train"): [1], ("0", "test"): [2]}


def test_split_lists_beside_the_folders(tmp_path):
    plain_folder(tmp_path, stripes(1), stripes(2))
    save(tmp_path / "train.txt", "images/0.png masks/0.png\n")
    save(tmp_path / "splits/test.txt", "1\n")
    assert summary(read_dataset(tmp_path)) == {("0", "train"): [1], ("1", "test"): [2]}


def test_litter_is_passed_over_and_strays_are_named(tmp_path):
    plain_folder(tmp_path, stripes(0, 1))
    for name in ("images/._0.png", "masks/Thumbs.db", "__MACOSX/masks/0.png", ".superdb/a.json"):
        save(tmp_path / name, b"litter")
    (tmp_path / "images/loop").symlink_to(tmp_path)
    save(tmp_path / "images/lone.png", photo())
    save(tmp_path / "masks/orphan.png", stripes(1))
    dataset = read_dataset(tmp_path)
    assert len(dataset.entries) == 1
    assert ["orphan.png" in problem for problem in dataset.problems] == [True]
    assert ["lone.png" in note for note in dataset.notes] == [True]


def test_two_folders_of_masks_are_settled_by_options(tmp_path):
    plain_folder(tmp_path, stripes(0), classes="sky\nroad")
    save(tmp_path / "labels/0.png", stripes(1))
    with pytest.raises(SuperdbError, match="--images DIR --masks DIR"):
        read_dataset(tmp_path)
    assert read_stripes(None, images=tmp_path / "images", masks=tmp_path / "labels") == [["road"]]


def test_folders_that_hold_nothing_to_read(tmp_path):
    save(tmp_path / "a.jpg", photo())
    with pytest.raises(SuperdbError, match="no annotations"):
        read_dataset(tmp_path)
    with pytest.raises(SuperdbError, match="No such file"):
        read_dataset(tmp_path / "absent")


@pytest.mark.parametrize("mask_is_upright", [True, False])
def test_masks_line_up_with_a_turned_photo(tmp_path, mask_is_upright):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "images/a.png", np.rot90(photo()), exif=exif)
    upright = stripes(1, 2, 3)
    save(tmp_path / "masks/a.png", upright if mask_is_upright else np.rot90(upright))
    sample = read_dataset(tmp_path).entries[0].read()
    assert np.array_equal(sample.raster.rgb, photo())
    assert np.array_equal(sample.annotation.labels, upright)


def test_a_mask_of_another_size_is_refused(tmp_path):
    [entry] = read_dataset(plain_folder(tmp_path, stripes(0, 1).T)).entries
    with pytest.raises(SuperdbError, match=r"48×60.*60×48"):
        entry.read()


def test_voc(tmp_path):
    root = tmp_path / "VOCdevkit/VOC2007"
    palette = [(value, 0, 9) for value in range(256)]
    for name in "abc":
        save(root / f"JPEGImages/{name}.jpg", photo())
        save(root / f"SegmentationClass/{name}.png", with_palette(stripes(0, 15, 255), *palette))
        save(root / f"SegmentationObject/{name}.png", stripes(0, 1))
    for name, listed in {"train": "a", "val": "b", "trainval": "a\nb", "test": "c"}.items():
        save(root / f"ImageSets/Segmentation/{name}.txt", listed)
    save(root / "ImageSets/Main/test.txt", "a")
    splits = [("a", "train"), ("b", "train"), ("c", "test")]
    assert summary(read_dataset(tmp_path)) == {s: ["background", "person", None] for s in splits}


@pytest.mark.parametrize(
    ("list_name", "text", "mask"),
    [
        ("class_names.txt", "_background_\ncat\ndog", stripes(0, 2)),
        (
            "labelmap.txt",
            "# label:color_rgb:parts:actions\nbackground:0,128,0::\ncat:0,0,0::\ndog:9,8,7::\n",
            stripes((0, 128, 0), (9, 8, 7)),
        ),
    ],
)
def test_near_copies_of_voc(tmp_path, list_name, text, mask):
    save(tmp_path / "JPEGImages/a.jpg", photo())
    save(tmp_path / "SegmentationClass/a.png", mask)
    save(tmp_path / "ImageSets/Segmentation/default.txt", "a")
    save(tmp_path / list_name, text)
    assert summary(read_dataset(tmp_path)) == {("a", None): ["background", "dog"]}


def test_sift_flow(tmp_path):
    for name in "abc":
        save(tmp_path / f"Images/all/{name}.jpg", photo())
    save(tmp_path / "SemanticLabels/all/a.mat", b"damaged")
    for name in "bc":
        variables = {"S": stripes(0, 1, 2), "names": np.array(["awning", "sky"], object)}
        savemat(tmp_path / f"SemanticLabels/all/{name}.mat", variables)
    save(tmp_path / "TestSet1.txt", "all\\c.jpg\r\n")
    save(tmp_path / "ValSet.txt", "all\\b.jpg\r\n")
    dataset = read_dataset(tmp_path)
    with pytest.raises(SuperdbError, match=r"a\.mat"):
        dataset.entries.pop(0).read()
    expected = [None, "awning", "sky"]
    assert summary(dataset) == {("b", "train"): expected, ("c", "test"): expected}


def test_name_lists(tmp_path):
    path = save(
        tmp_path / "list.txt", '\ufeffdir\\a.JPG\r\n\r\nv1.2\n"my photo.png"\nb.jpg b.png\n'
    )
    assert read_name_list(path) == ["a", "v1.2", "my photo", "b"]


def test_find_images(tmp_path):
    names = ["b.JPG", "a/c.png", "._b.JPG", "b.labels.png", "b.overlay.jpg", "notes.txt"]
    first, second, *_ = (save(tmp_path / name, b"") for name in names)
    assert find_images([tmp_path, first]) == [second, first]
    with pytest.raises(SuperdbError, match="absent"):
        find_images([tmp_path / "absent"])


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}_training.tif", "masks/{}_manual1.png"),
        ("images/t{}.tif", "masks/man_seg{}.png"),
        ("images/{}_ch00.png", "masks/v2-{}_Simple Segmentation.png"),
        ("images/scan{}raw.png", "masks/scan{}rawdrawn.png"),
        ("raw/{}.png", "drawn/{}.png"),
        ("{}.png", "{}_outline.png"),
    ],
)
def test_any_consistent_prefix_or_suffix(tmp_path, image, mask):
    for value, core in enumerate(["1", "11", "21", "7"], 1):
        save(tmp_path / image.format(core), photo(value))
        if core != "7":
            save(tmp_path / mask.format(core), stripes(value))
    found = {name: classes for (name, _), classes in summary(read_dataset(tmp_path)).items()}
    stem = image.rpartition("/")[2][:-4]
    assert found == {stem.format(core): [value] for value, core in enumerate(["1", "11", "21"], 1)}


@pytest.mark.parametrize("mask", ["site2_{}", "site1_1{}_mask"])
def test_names_that_differ_in_a_number_are_other_images(tmp_path, mask):
    for number in (1, 2):
        save(tmp_path / f"images/site1_{number}.png", photo())
        save(tmp_path / f"masks/{mask.format(number)}.png", stripes(1))
    with pytest.raises(SuperdbError, match=r"It has images.site1_1.png and 1 like it, masks"):
        read_dataset(tmp_path)


def test_a_field_of_view_is_never_taken_for_the_labels(tmp_path):
    save(tmp_path / "images/21_training.png", photo())
    save(tmp_path / "mask/21_training_mask.png", stripes(0, 255, 255))
    save(tmp_path / "depth/21_training.png", photo(1))
    save(tmp_path / "predictions/21_training.png", stripes(0, 255))
    assert read_stripes(tmp_path) == [[0, 255]]
    drawn = save(tmp_path / "1st_manual/21_manual1.png", stripes(255, 0)).parent
    with pytest.raises(SuperdbError, match=r"1st_manual.*--images DIR --masks DIR"):
        read_dataset(tmp_path)
    assert read_stripes(None, images=tmp_path / "images", masks=drawn) == [[255, 0]]


@pytest.mark.parametrize(
    "mask",
    ["masks/{c}/{i}.png", "masks_{c}/{i}.png", "masks/{i}_{c}_mask.png", "masks/{i}/{c}.png"],
)
def test_one_mask_for_each_class(tmp_path, mask):
    layers = {"dry leaf": stripes(0, 255, 255, 255), "spot": stripes(0, 0, 1, 0)}
    for stem, names in (("a", layers), ("b", ["spot"])):
        save(tmp_path / f"images/{stem}.png", photo())
        for name in names:
            save(tmp_path / mask.format(i=stem, c=name), layers[name])
    assert read_stripes(tmp_path) == [
        ["background", "dry leaf", "spot", "dry leaf"],
        ["background", "spot", "background"],
    ]
    assert read_dataset(tmp_path).entries[0].read().annotation.objects is None


@pytest.mark.parametrize("folder", ["masks", "images"])
def test_a_second_mask_by_suffix_must_be_chosen(tmp_path, folder):
    for stem in "ab":
        save(tmp_path / f"images/{stem}.png", photo())
        save(tmp_path / f"{folder}/{stem}_mask.png", stripes(0, 255, 255))
        save(tmp_path / f"{folder}/{stem}_manual.png", stripes(0, 0, 255))
    with pytest.raises(SuperdbError, match="either may hold the labels"):
        read_dataset(tmp_path)


def test_folders_that_may_be_classes_are_settled_by_a_list(tmp_path):
    for stem, folder in (("a", "oak"), ("b", "elm")):
        save(tmp_path / f"images/{stem}.png", photo())
        save(tmp_path / f"masks/{folder}/{stem}.png", stripes(255))
    with pytest.raises(SuperdbError, match="--classes FILE"):
        read_dataset(tmp_path)
    assert read_stripes(tmp_path, classes=save(tmp_path / "x", "oak\nelm")) == [["elm"], ["oak"]]
    assert read_stripes(tmp_path, classes=save(tmp_path / "x", "tree")) == [["tree"], ["tree"]]


def test_two_peoples_masks_are_not_two_classes(tmp_path):
    save(tmp_path / "images/a.png", photo())
    save(tmp_path / "masks/a_first.png", stripes(0, 1, 1, 1, 0))
    save(tmp_path / "masks/a_second.png", stripes(0, 0, 1, 1, 1))
    with pytest.raises(SuperdbError, match="much the same pixels"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{i}/images/{i}.png", "{i}/masks/f3e{n}ab.png"),
        ("images/{i}.png", "masks/{i}/{n}.png"),
        ("images/{i}.png", "masks/{i}_{n}.png"),
    ],
)
def test_one_mask_for_each_object(tmp_path, image, mask):
    drawn = {1: [stripes(0, 1, 0), stripes(0, 0, 1)], 2: [stripes(1, 0, 0)]}
    for stem, layers in drawn.items():
        save(tmp_path / image.format(i=stem), photo())
        for number, layer in enumerate(layers, 1):
            save(tmp_path / mask.format(i=stem, n=number), layer)
    with pytest.raises(SuperdbError, match="--objects CLASS"):
        read_dataset(tmp_path)
    found = [entry.read().annotation for entry in read_dataset(tmp_path, objects="cell").entries]
    assert np.array_equal(found[0].objects, stripes(0, 1, 2))
    assert np.array_equal(found[1].labels, stripes(1, 0, 0))


def test_numbered_objects(tmp_path):
    numbers = stripes(0, 255, 70_000, 3, dtype=np.int32)
    save(tmp_path / "images/a.png", photo())
    save(tmp_path / "instances/a.tif", numbers)
    with pytest.raises(SuperdbError, match="--objects CLASS"):
        read_dataset(tmp_path)
    assert read_stripes(tmp_path, objects="cell", ignore=["3"]) == [["background", "cell", None]]
    found = read_dataset(tmp_path, objects="cell").entries[0].read().annotation
    assert np.array_equal(found.objects, numbers)
    save(tmp_path / "masks/a.png", stripes(0, 1, 2, 2))
    found = read_dataset(tmp_path).entries[0].read().annotation
    assert np.array_equal(found.labels, stripes(0, 1, 2, 2))
    assert np.array_equal(found.objects, numbers)


def test_a_zip_is_read_in_a_temporary_folder(tmp_path, monkeypatch):
    source = plain_folder(tmp_path / "source", stripes(0, 1), classes="sky\nsea")
    (scratch := tmp_path / "deep/scratch").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    path = save(tmp_path / "downloads/export.zip", b"cut short")
    with pytest.raises(SuperdbError, match=r"export\.zip: is not a whole zip"):
        read_dataset(path)
    with zipfile.ZipFile(path, "w") as archive:
        for file in source.rglob("*.*"):
            archive.write(file, file.relative_to(source))
        archive.writestr("../../escaped.txt", "")
        archive.writestr("masks/orphan.png", "")
    for named in (path, path.parent):
        dataset = read_dataset(named)
        assert summary(dataset) == {("0", None): ["sky", "sea"]}
        assert dataset.entries[0].annotation == path / "masks/0.png"
        assert dataset.problems[0].startswith(str(path / "masks/orphan.png"))
    del dataset
    gc.collect()
    assert list((tmp_path / "deep").rglob("*")) == [scratch]
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(SuperdbError, match="The limit is"):
        read_dataset(path)


def test_a_huge_json_file_is_refused_unread(tmp_path):
    with (tmp_path / "annotations.json").open("wb") as file:
        file.truncate(files.MAX_TEXT_BYTES + 1)
    with pytest.raises(SuperdbError, match="over the limit of 1 GB"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("contents", "tool"),
    [
        ({"ann/a.png.json": {"size": {}, "tags": [], "objects": []}}, "Supervisely.*COCO"),
        ({"via.json": {"a.png1": {"regions": [{"shape_attributes": {}}]}}}, "VIA.*COCO"),
        ({"train.csv": "id,rle\na,1 5 49 5\n"}, "run lengths in CSV"),
        ({"a_seg.png": stripes((10, 1, 9)), "a_atr.txt": "001 # 0"}, "ADE20K"),
        ({"a_seg.png": stripes((10, 1, 9), (10, 1, 99), (0, 0, 0))}, "ADE20K"),
        ({"masks/task-1-annotation-1-by-1-tag-a-0.png": stripes(0, 255)}, "Label Studio.*JSON"),
        ({"labels/a.txt": "0 .5 .5 .2 .2"}, "YOLO boxes"),
        ({"a.xml": "<annotations><track/></annotations>"}, "CVAT for images"),
    ],
)
def test_rare_formats_are_refused_by_name(tmp_path, contents, tool):
    for name, content in (contents | {"a.jpg": photo()}).items():
        save(tmp_path / name, content)
    with pytest.raises(SuperdbError, match=tool):
        read_dataset(tmp_path)


def test_other_files_are_no_fault_of_a_set_of_masks(tmp_path):
    plain_folder(tmp_path, stripes(0, 1))
    save(tmp_path / "metadata.json", '{"a": 1}\n{"a": 2}')
    save(tmp_path / "boxes/0.xml", "<annotation><bndbox></bndbox></annotation>")
    save(tmp_path / "images/0.txt", "A photo of 2 cats")
    dataset = read_dataset(tmp_path)
    assert (len(dataset.entries), dataset.problems, dataset.notes) == (1, [], [])


def test_names_in_any_script_under_an_ascii_locale(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("葉.png", "")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "superdb", "ingest", "export.zip", "--db", "db"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | locale, capture_output=True)
    assert "It has export.zip/葉.png" in done.stderr.decode()
