"""What the page hands out comes back as what it is."""

import numpy as np
import pytest
from nuclei import nuclei, write_nuclei
from PIL import Image
from scenes import ROAD, SKY, scene, write_pair

from superdb import UNLABELLED
from superdb.vision.painting import Mark

STROKES = [
    Mark("a", 0, SKY, ((3, 4), (40, 4)), 4),
    Mark("b", 0, ROAD, ((60, 110), (90, 110)), 4),
]


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(scene(200)[0]).save(tmp_path / "field.png")
    return tmp_path / "field.png"


def downloaded(db, file, edits, method, format="mask"):
    canvas = db.canvas(file, file.name)
    outcome = canvas.results.outcome(0, canvas.raster.whole, edits, method)
    for name, data in canvas.results.download(outcome, format)[1].items():
        (path := file.parent / "back" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return file.parent / "back", outcome.annotation


def test_a_mask_of_a_few_strokes_gives_those_strokes(few, photo):
    folder, shown = downloaded(few, photo, STROKES, None)
    before = few.classes
    few.ingest(folder, builds="exemplars")
    assert few.classes == before and (shown.labels == UNLABELLED).mean() > 0.9
    assert np.array_equal(few.image("field").mask, shown.labels)


@pytest.mark.parametrize("format", ["mask", "labelme"])
def test_a_parse_is_a_guess_unless_it_has_strokes_in_it(few, photo, format):
    for edits in ([], STROKES[:1]):  # the stroke agrees with the guess
        (file := photo.parent / f"{len(edits)}" / photo.name).parent.mkdir()
        Image.fromarray(scene(200 + len(edits))[0]).save(file)
        report = few.ingest(downloaded(few, file, edits, "exemplar", format)[0], builds="exemplars")
        assert (report.added, report.left_out) == (len(edits), 1 - len(edits))


def test_a_mask_keeps_its_objects_apart(empty, few, tmp_path):
    empty.ingest(write_nuclei(tmp_path, [0]), objects="nucleus", builds="exemplars")
    few.ingest(downloaded(empty, tmp_path / "images/0.png", [], None)[0], builds="exemplars")
    assert np.array_equal(few.image("0").annotation.objects, nuclei(0)[1])


def test_a_mask_from_the_api_is_a_guess(few, api_of, photo, tmp_path):
    reply = api_of(few).post("parse", params={"format": "mask"}, content=photo.read_bytes())
    folder = write_pair(tmp_path / "back", "field", *scene(200))
    (folder / "masks/field.png").write_bytes(reply.content)
    assert reply.headers["X-Unfamiliar"] == "false" and few.ingest(folder).left_out == 1
