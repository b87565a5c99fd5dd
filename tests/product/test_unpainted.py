"""What nobody labelled doesn't become a class."""

import json

import cv2
import numpy as np
import pytest
import tifffile
from nuclei import nuclei
from PIL import Image
from scenes import scene

from superdb import UNLABELLED, SuperdbError


def write(folder, image, mask, name="a"):
    for kind, array in (("images", image), ("masks", mask)):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(array).save(folder / kind / f"{name}.png")
    return folder


def strokes_on(seed):
    """1 inside nuclei, 2 on the background, and 0 where nothing was painted."""
    pixels, numbers = nuclei(seed)
    strokes = cv2.erode(np.uint8(numbers > 0), np.ones((11, 11), np.uint8))
    strokes[46:49], strokes[:, 46:49] = 2, 2
    return pixels, strokes


def test_strokes_on_zero_leave_the_rest_unknown_and_that_is_remembered(unbuilt, tmp_path):
    pixels, strokes = strokes_on(0)
    report = unbuilt.ingest(write(tmp_path, pixels, strokes))
    assert "strokes or samples" in str(report) and "--ignore 0" in str(report)
    assert list(unbuilt.classes.values()) == ["class_1", "class_2"]
    unbuilt.ingest(write(tmp_path, *strokes_on(1), "b"))
    assert np.array_equal(unbuilt.image("b").mask == UNLABELLED, strokes_on(1)[1] == 0)
    unbuilt.ingest(tmp_path, background=True)
    assert np.array_equal(unbuilt.image("a").mask, strokes)


def test_strokes_on_a_clear_ground(unbuilt, tmp_path):
    pixels, strokes = strokes_on(0)
    inks = np.array([(0, 0, 0, 0), (255, 0, 0, 180), (0, 255, 0, 180)], np.uint8)
    unbuilt.ingest(write(tmp_path, pixels, inks[strokes]))
    assert np.array_equal(unbuilt.image("a").mask == UNLABELLED, strokes == 0)


def test_outlines_on_zero_keep_their_background(unbuilt, tmp_path):
    pixels, numbers = nuclei(0)
    mask = np.uint8(numbers > 0) + (numbers > 4)
    unbuilt.ingest(write(tmp_path, pixels + 50 * np.uint8(mask == 2), mask))
    assert np.array_equal(unbuilt.image("a").mask, mask)


def polygons(folder, **boxes):
    Image.fromarray(scene(0)[0]).save(folder / "a.png")
    shapes = [{"label": k, "shape_type": "rectangle", "points": v} for k, v in boxes.items()]
    (folder / "a.json").write_text(json.dumps({"shapes": shapes, "imagePath": "a.png"}))
    return folder


def test_sample_polygons_of_two_classes_are_samples(unbuilt, tmp_path):
    unbuilt.ingest(polygons(tmp_path, sky=[[3, 3], [50, 9]], ground=[[3, 105], [50, 114]]))
    assert set(unbuilt.classes.values()) == {"sky", "ground"}
    assert (unbuilt.image("a").mask == UNLABELLED).mean() > 0.9


def test_samples_of_one_class_are_asked_about(unbuilt, tmp_path):
    folder = polygons(tmp_path, sky=[[3, 3], [75, 9]])
    with pytest.raises(SuperdbError, match=r"a\.json.*--ignore background.*--background"):
        unbuilt.ingest(folder)
    assert not unbuilt.classes
    unbuilt.ingest(folder, background=True)
    assert set(unbuilt.classes.values()) == {"sky", "background"}


def test_blank_slices_are_background_only_if_they_are_empty(unbuilt, tmp_path):
    images, masks = map(np.array, zip(*map(nuclei, range(7))))
    images[6] = np.random.default_rng(0).normal(30, 4, images[6].shape)
    masks[4:] = 0
    for kind, stack in (("images", images), ("instances", masks)):
        (tmp_path / kind).mkdir()
        tifffile.imwrite(tmp_path / kind / "s.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    unbuilt.ingest(tmp_path, objects="nucleus")
    names = {row["name"] for row in unbuilt.sql("SELECT name FROM images")}
    assert names == {f"s_z{number}" for number in (0, 1, 2, 3, 6)}
