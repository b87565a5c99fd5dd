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
