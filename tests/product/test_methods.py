import numpy as np
import pytest
from PIL import Image, ImageFilter
from scenes import CLASSES, GRASS, ROAD, SKY, SUN, scene, write_pair

from superdb import UNLABELLED, SuperdbError
from superdb.workflows.explain import Explanation, Region

METHODS = ["exemplar", "local", "mrf", "crf"]


def add_classes(collection):
    for name in CLASSES:
        collection.add_class(name)
    return collection


@pytest.mark.parametrize(("method", "least"), list(zip(METHODS, (0.97, 0.88, 0.88, 0.88))))
def test_methods_label_held_out_scenes(stocked, method, least):
    result = stocked.evaluate(method)
    assert result.protocol == "3 test images"
    assert result.pixel_accuracy > least


@pytest.mark.parametrize("method", ["exemplar", "crf"])
@pytest.mark.parametrize("shape", [(8, 8), (1, 1), (3, 900), (200, 2400), (2600, 1900)])
def test_any_shape_is_labelled_at_its_own_size(stocked, method, shape):
    result = stocked.parse(scene(1, *shape)[0], method)
    assert result.labels.shape == result.confidence.shape == shape
    assert set(np.unique(result.labels)) <= {0, 1, 2, 3}
    assert result.confidence.min() >= 0 and result.confidence.max() <= 1


def test_one_flat_tiny_image_is_enough_for_every_method(empty):
    flat = np.full((8, 8, 3), 90, np.uint8)
    empty.add(flat, np.full((8, 8), empty.add_class("wall")), "flat")
    empty.build("hsn")
    empty.build("graph")
    for method in (*METHODS, "hsn"):
        assert not empty.parse(flat, method).labels.any()
    assert not empty.parse(flat, "crf", superpixels="graph").labels.any()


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
    result = stocked.parse(np.asarray(Image.fromarray(image).filter(ImageFilter.GaussianBlur(3))))
    right = result.labels == truth
    assert result.confidence[right].mean() > result.confidence[~right].mean() + 0.2


def test_small_objects_in_large_photos_get_more_patches(empty, tmp_path):
    def dotted(seed):
        image = np.random.default_rng(seed).normal(120, 6, (800, 800, 3)).astype(np.uint8)
        mask = np.zeros((800, 800), np.uint8)
        for y, x in np.random.default_rng(seed).integers(20, 760, (12, 2)):
            image[y : y + 20, x : x + 20], mask[y : y + 20, x : x + 20] = (220, 30, 30), 1
        return image, mask

    empty.ingest(write_pair(tmp_path, "dots", *dotted(0), ["ground", "dot"]), builds="exemplars")
    assert empty.info()["builds"]["exemplars"]["parameters"]["needed_detail"] == 2
    image, truth = dotted(1)

    def iou(**options):
        labels = empty.parse(image, **options).labels
        return (labels & truth).sum() / (labels | truth).sum()

    assert iou() > max(iou(detail=1), 0.6)


def test_hsn_labels_with_any_segmentations_and_follows_the_collection(copy):
    copy.build("hsn")
    for segmentations in ("ABCDEF", "E"):
        assert copy.evaluate("hsn", segmentations=segmentations).pixel_accuracy > 0.7
    assert copy.explain(scene(50)[0], 5, 110, "hsn").regions[0].label == "grass"
    copy.evaluate("hsn", images=["scene0"], segmentations="A")
    assert len(copy.sql("SELECT DISTINCT fold FROM hsn_classifiers")) == 2
    copy.merge_classes("grass", "road")
    assert GRASS not in copy.parse(scene(50)[0], "hsn", segmentations="A").labels


@pytest.mark.parametrize(("x", "y"), [(0, 0), (80, 100), (159, 119), (33, 57)])
def test_an_explanations_terms_are_the_prediction(stocked, x, y):
    image = scene(50)[0]
    found = stocked.explain(image, x, y)
    assert found.label == CLASSES[stocked.parse(image).labels[y, x]] == next(iter(found.scores))
    own = sum(region.weight for region in found.regions if region.label == found.label)
    assert own == pytest.approx(found.scores[found.label])
    assert sum(found.scores.values()) == pytest.approx(1, abs=0.15)
    assert stocked.contact_sheet(found, 4).width > 1000


def test_a_label_that_won_by_many_small_terms_is_still_shown():
    weights = [("horse", 0.1)] * 3 + [("grass", 0.05)] * 8
    regions = [Region(str(number), *each, (0, 0, 1, 1)) for number, each in enumerate(weights)]
    found = Explanation(0, 0, "exemplar", "grass", {}, regions, [], {}, np.zeros((1, 1, 3)))
    assert [each["image"] for each in found.as_dict(3)["regions"]] == ["0", "3", "4"]
    assert found.leading(20) == regions and found.leading(0) == []


def test_the_thesiss_methods_show_their_retrieval_set_and_votes(stocked):
    found = stocked.explain(scene(50)[0], 5, 110, "crf")
    assert (found.label, len(found.retrieval_set), len(found.votes)) == ("grass", 12, 20)
    assert found.regions[0].label == "grass"


def test_the_audit_ranks_a_wrong_label_first(copy):
    mask = scene(3)[1]
    copy.relabel("scene3", np.where(mask == ROAD, SUN, mask))
    first = copy.audit()[0]
    assert (first.image, first.label, first.suggested) == ("scene3", "sun", "road")


def test_the_audit_sees_all_of_a_wrong_region_that_touches_a_true_one(copy):
    image, mask = scene(200)
    copy.add(image, np.where(mask == SKY, GRASS, mask), "merged")
    first = next(suspect for suspect in copy.audit() if suspect.image == "merged")
    assert (first.label, first.suggested) == ("grass", "sky")
    assert first.area >= (mask == SKY).mean() * 0.9


def test_suggest_prefers_the_unknown_and_skips_repeats(stocked, tmp_path):
    squares = (np.indices((120, 160)) // 10).sum(axis=0) % 2 * 255
    photos = {"known": scene(0)[0], "alike": scene(70)[0], "new": squares, "new_again": squares}
    for name, pixels in photos.items():
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{name}.png")
    names = [each.path.stem for each in stocked.suggest(tmp_path)]
    assert names[0] in ("new", "new_again")
    assert not {"new", "new_again", "known"} & set(names[1:])


def test_tuning_is_stored_and_can_be_set_aside(copy):
    tuning = copy.tune("mrf", metric="class_accuracy", limit=5, smoothing=50)
    assert tuning.after["class_accuracy"] > tuning.before["class_accuracy"]
    copy.build("slico100")
    assert copy.evaluate("mrf").settings == tuning.settings | {"pairwise": "cooccurrence"}
    assert copy.evaluate("mrf", tuned=False).settings["weights"] == [1] * 20


def test_no_image_or_twin_is_its_own_evidence(copy):
    image, mask = scene(100)
    copy.relabel("scene100", np.where(mask == SKY, copy.add_class("secret"), mask))
    copy.add(image, copy.image("scene100").mask, "twin")
    for method in ("exemplar", "crf"):
        scores = copy.evaluate(method, images=["scene100", "twin"]).as_dict()
        assert scores["per_class"]["secret"]["accuracy"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "Choose exemplar"),
        ({"method": "hsn"}, "superdb build hsn"),
        ({"superpixels": "graph"}, "goes with --method"),
        ({"smoothing": 1}, "Its settings are"),
        ({"method": "crf", "smoothing": -1}, "0 or more"),
        ({"detail": 99}, "from 1 to 6"),
    ],
)
def test_bad_choices_name_the_good_ones(stocked, options, message):
    with pytest.raises(SuperdbError, match=message):
        stocked.parse(scene(0)[0], **options)
