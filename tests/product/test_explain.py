import numpy as np
import pytest
import tifffile
from scenes import CLASSES, ROAD, SUN, scene, write_pair

from superdb import SuperdbError
from superdb.methods.registry import Method
from superdb.workflows.parsing.explain import Explanation, Region, explain


@pytest.mark.parametrize("method", ["exemplar", "crf", "mrf", "local"])
def test_the_top_score_is_the_label_that_a_parse_shows_even_at_its_least_sure(stocked, method):
    image = scene(50)[0]
    parse = stocked.parse(image, method)
    for y in [0, *np.argsort(parse.confidence[:, 80])[:2].tolist()]:
        found = stocked.explain(image, 80, y, method)
        assert found.label == CLASSES[parse.labels[y, 80]] == next(iter(found.scores))
        assert found.scores[found.label] == max(found.scores.values())


def test_the_regions_weights_sum_to_their_classes_scores(stocked):
    found = stocked.explain(scene(50)[0], 80, 60)
    scores = found.region_scores or found.scores
    for label, score in scores.items():
        assert sum(r.weight for r in found.regions if r.label == label) == pytest.approx(score)
    assert sum(scores.values()) == pytest.approx(1, abs=0.15)
    assert stocked.contact_sheet(found, 4).width > 1000


def wires(seed):
    """Lines far thinner than a patch."""
    random, mask = np.random.default_rng(seed), np.zeros((100, 480), np.uint8)
    mask[:, random.choice(240, 16, replace=False)[:, None] * 2 + [0, 1]] = 1
    grey = 150 - 50 * mask + random.normal(0, 8, mask.shape)
    return np.dstack([grey.astype(np.uint8)] * 3), mask


def test_the_pixel_step_says_when_it_overrules_and_shows_like_pixels(empty, tmp_path):
    for seed in range(3):
        write_pair(tmp_path, f"wires{seed}", *wires(seed), classes=["wall", "wire"])
    empty.ingest(tmp_path, builds="exemplars", detail=1)
    image, truth = wires(9)
    beside_wires = np.flatnonzero(np.diff(truth[80].astype(int)) == 1)[:, None] + [0, 1]
    tried = (empty.explain(image, x, 80) for x in beside_wires.ravel().tolist())
    found = next(each for each in tried if each.overruled)
    favoured = next(iter(found.region_scores))
    assert favoured != found.label == empty.classes[truth[80, found.x]]
    assert f"{favoured}, but the pixel step overruled them with {found.label}" in found.overruled
    assert found.scores[found.label] == pytest.approx(
        empty.parse(image).confidence[80, found.x], abs=0.01
    )
    assert found.pixels[0].label == found.label
    for pixel in found.pixels:
        assert empty.classes[empty.image(pixel.image).mask[pixel.y, pixel.x]] == pixel.label
    assert empty.contact_sheet(found, 4).height > 500  # the pixels have a row of their own


def test_a_random_field_says_when_it_overrules(stocked):
    image = scene(50)[0]
    local, smooth = (stocked.parse(image, "mrf", smoothing=each).labels for each in (0, 50))
    y, x = np.argwhere(local != smooth)[0].tolist()
    found = stocked.explain(image, x, y, "mrf", smoothing=50)
    favoured, label = CLASSES[local[y, x]], CLASSES[smooth[y, x]]
    assert (next(iter(found.region_scores)), next(iter(found.scores))) == (favoured, label)
    assert (
        f"favoured {favoured}, but the random field overruled them with {label}" in found.overruled
    )


def test_a_label_that_won_by_many_small_terms_is_still_shown():
    weights = [("horse", 0.1)] * 3 + [("grass", 0.05)] * 8
    regions = [Region(str(number), *each, (0, 0, 1, 1)) for number, each in enumerate(weights)]
    found = Explanation(0, 0, "exemplar", "grass", {}, regions, [], {}, None)
    assert [each["image"] for each in found.as_dict(3)["regions"]] == ["0", "3", "4"]
    assert found.leading(20) == regions and found.leading(0) == []


def test_the_thesiss_methods_show_their_retrieval_set_and_votes(stocked):
    found = stocked.explain(scene(50)[0], 5, 110, "crf")
    assert (found.label, len(found.retrieval_set), len(found.votes)) == ("grass", 12, 20)
    assert found.regions[0].label == "grass"


def test_a_slice_of_a_stack_is_explained_and_suggested(stocked, tmp_path):
    image = scene(50)[0]
    noise = np.random.default_rng(0).integers(256, size=image.shape, dtype=np.uint8)
    file, database = tmp_path / "stack.tif", stocked._database
    tifffile.imwrite(file, np.stack([image, image[::-1], noise]), metadata={"axes": "ZYXS"})
    labels = [explain(database, Method(), file, 3, 115, plane).label for plane in (0, 1)]
    assert labels == ["grass", "sky"]
    with pytest.raises(SuperdbError, match="no plane 3"):
        explain(database, Method(), file, 3, 115, 3)
    assert stocked.suggest(file)[0].path == file


def test_images_of_another_pixel_size_are_explained_and_audited_in_their_own_pixels(
    empty, tmp_path
):
    for seed, scale in enumerate([1, 1, 1, 2]):
        image, truth = scene(seed, 120 * scale, 160 * scale)
        mask = np.where(truth == ROAD, SUN, truth).astype(np.uint8) if scale == 2 else truth
        write_pair(tmp_path, str(seed), image, mask)
        file = tmp_path / "images" / f"{seed}.tif"
        file.with_suffix(".png").unlink()
        tifffile.imwrite(file, image, imagej=True, resolution=[scale] * 2, metadata={"unit": "um"})
    empty.ingest(tmp_path, builds="exemplars")
    assert empty.image("3").raster.zoom == 0.5
    parse = empty.parse(file)
    y = int(parse.confidence[:, 160].argmin())
    found = empty.explain(file, 160, y)
    assert found.label == empty.classes[parse.labels[y, 160]] == next(iter(found.scores))
    assert max(region.box[0] for region in found.regions if region.image == "3") > 200
    suspect = empty.audit()[0]
    assert (suspect.image, suspect.pixels.sum()) == ("3", (truth == ROAD).sum())
