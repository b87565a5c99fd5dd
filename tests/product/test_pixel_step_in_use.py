"""The default method's fourth step, on lines far thinner than a patch."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import write_pair

import superdb
from superdb import UNLABELLED
from superdb.methods.exemplar.pixels.blending import HeldOut
from superdb.workflows.review import info

CLASSES = ["plate", "crack"]


def cracked(seed, side=128):
    random = np.random.default_rng(seed)
    mask = np.zeros((side, side), np.uint8)
    for start, end in random.integers(side, size=(8, 2, 2)).tolist():
        cv2.line(mask, start, end, 1)
    grey = random.normal(190 - 130 * mask.astype(float), 8).clip(0, 255).astype(np.uint8)
    return np.dstack([grey] * 3), mask


def crack_iou(collection, seed=50):
    image, truth = cracked(seed)
    labels = collection.parse(image).labels
    return (labels & truth).sum() / (labels | truth).sum()


def ingest(collection, folder, pairs):
    for number, pair in enumerate(pairs):
        write_pair(folder, f"plate{number}", *pair, CLASSES)
    collection.ingest(folder, builds="exemplars")
    return collection


@pytest.fixture(scope="module")
def cracks(new_database, tmp_path_factory):
    with superdb.open(new_database()) as collection:
        yield ingest(collection, tmp_path_factory.mktemp("cracks"), map(cracked, range(3)))


def test_hairlines_are_found_and_info_says_so(cracks):
    step = cracks.info()["pixel_step"]
    assert crack_iou(cracks) > 0.85
    assert step["refines"] and step["gain"] > 0.2 and step["held_out_iou"]["crack"] > 0.8
    assert info.warnings(cracks._database) == []


def test_strokes_on_one_image_are_enough(empty, tmp_path, full_budget):
    image, truth = cracked(0)
    strokes = np.full(truth.shape, 255, np.uint8)
    strokes[40:90][truth[40:90] == 1] = 1
    far = cv2.dilate(truth, np.ones((7, 7), np.uint8)) == 0
    strokes[::16][far[::16]] = 0
    ingest(empty, tmp_path, [(image, strokes)])
    assert empty.info()["pixel_step"]["from_strokes"]
    assert crack_iou(empty) > 0.6


def test_an_explanation_says_that_the_pixels_overruled_the_regions(cracks):
    image, truth = cracked(50)
    y, x = np.argwhere((truth == 1) & (cracks.parse(image).labels == 1))[100].tolist()
    explanation = cracks.explain(image, x, y)
    assert explanation.label == next(iter(explanation.scores)) == "crack"
    assert {pixel.label for pixel in explanation.pixels} == {"crack"}


def test_the_same_labels_give_the_same_result_whatever_came_before(cracks, empty, tmp_path):
    ingest(empty, tmp_path, map(cracked, range(4)))
    empty.relabel("plate0", 1 - cracked(0)[1])
    assert empty.info()["pixel_step"]["held_out_iou"]["crack"] < 0.5
    empty.remove("plate3")
    empty.relabel("plate0", cracked(0)[1])
    one, other = (each.parse(cracked(50)[0]) for each in (cracks, empty))
    assert one.segmenter == other.segmenter and (one.confidence == other.confidence).all()


def test_masks_of_noise_score_at_chance(empty, tmp_path, monkeypatch):
    """Each image has its own colours, which a model that had seen it would remember."""

    def noise(seed):
        random = np.random.default_rng(seed)
        cells = (
            random.integers(256, size=(8, 8, 3), dtype=np.uint8),
            random.integers(2, size=(8, 8), dtype=np.uint8),
        )
        return [each.repeat(16, axis=0).repeat(16, axis=1) for each in cells]

    ingest(empty, tmp_path, map(noise, range(3)))
    assert empty.parse(noise(9)[0]).confidence.mean() < 0.65

    # The blend gave neither stage a say, which would hide a leak.
    monkeypatch.setattr(HeldOut, "blend", lambda _, start, **__: replace(start, patch_weight=4))
    empty.build("exemplars")
    assert max(empty.info()["pixel_step"]["held_out_iou"].values()) < 0.45
    image, mask = noise(0)
    seen = empty.parse(image)
    assert empty.info()["pixel_step"]["refines"] and (seen.labels == mask).mean() > 0.75
    assert empty.evaluate(split="train").pixel_accuracy == pytest.approx(0.5, abs=0.09)


def test_a_class_that_nothing_shows_is_named(empty, tmp_path):
    def invisible(seed):
        return np.full((128, 128, 3), 100 + seed, np.uint8), cracked(seed)[1]

    ingest(empty, tmp_path, map(invisible, range(2)))
    (warning,) = info.warnings(empty._database)
    assert "crack" in warning and "plate" not in warning


def test_samples_are_rows_of_their_image(cracks):
    rows = cracks.sql(
        """SELECT x, y, class_id FROM pixel_samples JOIN images ON id = image_id
           WHERE name = 'plate1'"""
    )
    x, y, classes = np.array([list(row.values()) for row in rows]).T
    assert UNLABELLED not in classes and (cracked(1)[1][y, x] == classes).all()
