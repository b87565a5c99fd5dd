import numpy as np
from PIL import Image
from scenes import GRASS, ROAD, SKY, SUN, scene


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
