import numpy as np
import pytest
from PIL import Image, ImageFilter
from scenes import CLASSES, SKY, scene, write_pair

from superdb import UNLABELLED

METHODS = ["exemplar", "local", "mrf", "crf"]


def border_length(labels):
    return (labels[1:] != labels[:-1]).sum() + (labels[:, 1:] != labels[:, :-1]).sum()


def add_classes(collection):
    for name in CLASSES:
        collection.add_class(name)
    return collection


@pytest.mark.parametrize(("method", "least"), list(zip(METHODS, (0.97, 0.88, 0.88, 0.88))))
def test_methods_label_held_out_scenes(stocked, method, least):
    result = stocked.evaluate(method)
    assert result.protocol == "3 test images"
    assert result.pixel_accuracy > least
    if method in ("mrf", "crf"):
        noisy = scene(60)[0] + np.random.default_rng(0).normal(0, 25, (120, 160, 3))
        noisy = noisy.clip(0, 255).astype(np.uint8)
        smooth, rough = (stocked.parse(noisy, name).labels for name in (method, "local"))
        assert border_length(smooth) < border_length(rough)


@pytest.mark.parametrize("method", ["exemplar", "crf"])
@pytest.mark.parametrize("shape", [(8, 8), (1, 1), (3, 900), (100, 1200), (430, 370)])
def test_any_shape_is_labelled_at_its_own_size(stocked, method, shape, small_windows):
    result = stocked.parse(scene(1, *shape)[0], method)
    assert result.labels.shape == result.confidence.shape == shape
    assert set(np.unique(result.labels)) <= {0, 1, 2, 3}
    assert result.confidence.min() >= 0 and result.confidence.max() <= 1


def test_one_flat_tiny_image_is_enough_for_every_method(empty):
    flat = np.full((8, 8, 3), 90, np.uint8)
    empty.add_class("absent")
    wall = empty.add_class("wall")
    empty.add(flat, np.full((8, 8), wall), "flat")
    empty.build("hsn")
    empty.build("graph")
    for method in (*METHODS, "hsn"):
        assert (empty.parse(flat, method).labels == wall).all()
    assert (empty.parse(flat, "crf", superpixels="graph").labels == wall).all()


def test_a_few_scribbles_teach_it(empty):
    image, truth = scene(0)
    scribbles = np.full(truth.shape, UNLABELLED)
    scribbles[[10, 22, 45, 80, 100]] = truth[[10, 22, 45, 80, 100]]
    add_classes(empty).add(image, scribbles, "scribbled")
    image, truth = scene(1)
    assert (empty.parse(image).labels == truth).mean() > 0.85
    assert (empty.parse(image, "crf").labels == truth).mean() > 0.6


def with_kite(seed, top, left):
    image, mask = scene(seed)
    image[top : top + 16, left : left + 16], mask[top : top + 16, left : left + 16] = (
        (230, 0, 120),
        4,
    )
    return image, mask


def test_a_single_example_is_evidence_at_once(copy):
    assert copy.add_class("kite") == 4
    copy.add(*with_kite(20, 80, 10), name="kite")
    image, truth = with_kite(21, 90, 130)
    assert (copy.parse(image).labels[truth == 4] == 4).mean() > 0.6


def test_confidence_sorts_right_from_wrong(stocked):
    image, truth = scene(60)
    result = stocked.parse(np.asarray(Image.fromarray(image).filter(ImageFilter.GaussianBlur(1))))
    right = result.labels == truth
    assert result.confidence[right].mean() > result.confidence[~right].mean() + 0.15
    assert right[result.confidence > 0.9].mean() > 0.99


def test_small_objects_in_large_photos_get_more_patches(empty, tmp_path):
    def dotted(seed):
        image = np.random.default_rng(seed).normal(120, 6, (800, 800, 3)).astype(np.uint8)
        mask = np.zeros((800, 800), np.uint8)
        for y, x in np.random.default_rng(seed).integers(20, 760, (12, 2)):
            image[y : y + 20, x : x + 20], mask[y : y + 20, x : x + 20] = (220, 30, 30), 1
        return image, mask

    folder = write_pair(tmp_path, "dots", *dotted(0), ["ground", "dot"])
    empty.ingest(folder, builds="exemplars", magnification="photos")
    assert empty.sql("SELECT min(width) FROM exemplars")[0]["min"] < 800 / 28
    assert empty.info()["builds"]["exemplars"]["parameters"]["scale"]["detail"] == 2
    image, truth = dotted(1)
    result = empty.parse(image)
    assert (result.labels & truth).sum() / (result.labels | truth).sum() > 0.9
    assert not np.array_equal(result.confidence, empty.parse(image, detail=1).confidence)


def test_no_image_is_its_own_evidence(copy):
    mask = scene(100)[1]
    copy.set_split(["scene100"], "train")
    copy.relabel("scene100", np.where(mask == SKY, copy.add_class("secret"), mask))
    for method in ("exemplar", "crf"):
        scores = copy.evaluate(method, images=["scene100"]).as_dict()
        assert scores["per_class"]["secret"]["accuracy"] == 0
