import pytest
from scenes import scene

from superdb import SuperdbError
from superdb.methods.exemplar.patches.retrieval import Matches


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


def test_a_sweep_refuses_a_misspelt_setting(stocked):
    with pytest.raises(SuperdbError, match="no setting aplha"):
        stocked.sweep([{"aplha": 0.1}])


def test_a_sweep_searches_again_for_a_setting_that_steers_the_search(stocked, monkeypatch):
    patches, search = [], Matches.search

    def count_and_search(kept, tokens, *rest):
        patches.append(tokens.shape[0] * tokens.shape[1])
        return search(kept, tokens, *rest)

    monkeypatch.setattr(Matches, "search", count_and_search)
    variations = [{"detail": 1}, {"detail": 1, "alpha": 0.1}, {"detail": 2}]
    swept = stocked.sweep(variations, images=["scene100"])
    assert patches == pytest.approx([120 * 160 / 14**2, 120 * 160 / 7**2], rel=0.03)
    for each, settings in zip(swept, variations):
        assert each.as_dict() == stocked.evaluate(images=["scene100"], **settings).as_dict()
