import numpy as np
import pytest
from scenes import CLASSES, scene

from superdb.methods.exemplar import steps
from superdb.workflows.explain import Explanation, Region


@pytest.mark.parametrize(("x", "y"), [(0, 0), (80, 100), (159, 119), (33, 57)])
def test_an_explanations_terms_are_the_prediction(stocked, x, y):
    image = scene(50)[0]
    found = stocked.explain(image, x, y)
    assert found.label == CLASSES[stocked.parse(image).labels[y, x]] == next(iter(found.scores))
    own = sum(region.weight for region in found.regions if region.label == found.label)
    assert own == pytest.approx(found.scores[found.label])
    assert sum(found.scores.values()) == pytest.approx(1, abs=0.15)
    assert stocked.contact_sheet(found, 4).width > 1000


def test_an_explanations_scores_are_those_that_the_parse_weighed(stocked):
    image = scene(50)[0]
    confidence = stocked.parse(image).confidence
    for y in np.argsort(confidence[:, 80])[[2, 6, 10]].tolist():  # near borders, where they vary
        first, second = list(stocked.explain(image, 80, y).scores.values())[:2]
        assert steps.confidence(first - second) == pytest.approx(confidence[y, 80], abs=0.08)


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
