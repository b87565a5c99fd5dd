from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image
from scenes import GRASS, ROAD, SKY, SUN, scene

from superdb.core.errors import ConflictError
from superdb.workflows.review import suggest, suspects
from superdb.workflows.review.audit import mistaken_pixels
from superdb.workflows.review.suspects import Suspect


def test_a_wrong_label_ranks_first_and_is_fixed_exactly(copy):
    truth = scene(3)[1]
    copy.relabel("scene3", np.where(truth == ROAD, SUN, truth))
    (found,) = copy.audit()
    assert (found.image, found.label, found.suggested) == ("scene3", "sun", "road")
    assert found.pixels.sum() == (truth == ROAD).sum()
    # A rename, and a correction elsewhere in the image, leave it standing.
    copy.rename_class("road", "street")
    truth[0, 0] = GRASS
    copy.relabel("scene3", np.where(truth == ROAD, SUN, truth))
    suspects.fix(copy._database, copy._workers, Suspect(**asdict(found)))
    assert np.array_equal(copy.image("scene3").mask, truth)
    assert not suspects.is_current(copy._database, found)
    with pytest.raises(ConflictError, match="relabelled"):
        suspects.fix(copy._database, copy._workers, found)
    copy.remove("scene3")
    with pytest.raises(ConflictError, match="removed"):
        suspects.fix(copy._database, copy._workers, found)


def test_a_wrong_region_is_told_from_the_true_one_that_it_touches_and_can_be_dismissed(copy):
    image, truth = scene(200)
    spoiled = np.where(truth == SKY, GRASS, truth)
    copy.add(image, spoiled, "merged")
    (found,) = copy.audit()
    assert (found.image, found.label, found.suggested) == ("merged", "grass", "sky")
    flagged = found.selection.read(truth)
    assert (flagged == SKY).mean() > 0.97 and len(flagged) > 0.97 * (truth == SKY).sum()
    suspects.dismiss(copy._database, found)
    assert not suspects.is_current(copy._database, found)
    spoiled[:4, :4] = ROAD  # so that the next audit outlines it differently
    copy.relabel("merged", spoiled)
    assert "grass" not in [each.label for each in copy.audit()]
    suspects.dismiss(copy._database, found, undo=True)
    assert "grass" in [each.label for each in copy.audit()]


def test_a_doubt_that_the_parse_does_not_share_is_dropped():
    region, guess = np.ones((40, 40), bool), np.zeros((40, 40), np.uint16)
    assert mistaken_pixels(region, 0, guess) is None
    guess[::2, ::2] = guess[1::4, 1::2] = 1  # much of it, but only as specks
    assert mistaken_pixels(region, 0, guess) is None


def test_suggest_prefers_the_unknown_and_skips_repeats(stocked, tmp_path):
    squares = (np.indices((120, 160)) // 10).sum(axis=0) % 2 * 255
    photos = {"known": scene(0)[0], "alike": scene(70)[0], "new": squares, "new_again": squares}
    for name, pixels in photos.items():
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{name}.png")
    names = [each.path.stem for each in stocked.suggest(tmp_path)]
    assert names[0] in ("new", "new_again")
    assert not {"new", "new_again", "known"} & set(names[1:])


def test_suggest_starts_an_empty_collection_and_encodes_each_file_once(empty, tmp_path):
    squares = (np.indices((120, 160)) // 10).sum(axis=0) % 2 * 255
    photos = {"odd": squares, **{f"scene{number}": scene(number)[0] for number in range(3)}}
    files, cache = [tmp_path / f"{name}.png" for name in photos], {}
    for file, pixels in zip(files, photos.values()):
        Image.fromarray(pixels.astype(np.uint8)).save(file)
    first = suggest.suggest(empty._database, empty._workers, files, 2, cache)
    assert first[0].path.stem.startswith("scene") and first[1].path.stem == "odd"
    files[0].write_bytes(b"")
    assert suggest.suggest(empty._database, empty._workers, files, 2, cache) == first
