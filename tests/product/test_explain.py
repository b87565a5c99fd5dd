import numpy as np
import pytest
from scenes import CLASSES, scene

from superdb.workflows.explain import Explanation, Region


@pytest.mark.parametrize("method", ["exemplar", "crf", "mrf", "local"])
def test_the_top_score_is_the_label_that_a_parse_shows_even_at_its_least_sure(stocked, method):
    image = scene(50)[0]
    parse = stocked.parse(image, method)
    for y in [0, *np.argsort(parse.confidence[:, 80])[:2].tolist()]:
        found = stocked.explain(image, 80, y, method)
        assert found.label == CLASSES[parse.labels[y, 80]] == next(iter(found.scores))
        assert found.scores[found.label] == max(found.scores.values())


def test_an_explanation_has_the_parses_probabilities_and_the_regions_terms(stocked):
    image = scene(50)[0]
    confidence = stocked.parse(image).confidence
    y = int(confidence[:, 80].argmin())
    found = stocked.explain(image, 80, y)
    assert found.scores[found.label] == pytest.approx(confidence[y, 80], abs=0.01)
    for label, score in found.region_scores.items():
        assert sum(r.weight for r in found.regions if r.label == label) == pytest.approx(score)
    assert sum(found.region_scores.values()) == pytest.approx(1, abs=0.15)
    assert stocked.contact_sheet(found, 4).width > 1000


def test_the_pixel_step_says_when_it_overrules_and_shows_like_pixels(stocked):
    image = scene(50)[0]
    image[100:103, 10:13] = scene(50)[0][2, 2]  # a speck of sky, far smaller than a patch
    plain, speck = stocked.explain(image, 3, 112), stocked.explain(image, 11, 101)
    assert (plain.label, plain.overruled, plain.pixels[0].label) == ("grass", "", "grass")
    assert bool(speck.overruled) == (speck.label != "grass")
    for pixel in plain.pixels[:3]:
        assert CLASSES[stocked.image(pixel.image).mask[pixel.y, pixel.x]] == pixel.label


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
