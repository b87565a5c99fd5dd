"""A guess is known by what it draws, and never stored as truth unasked."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from nuclei import nuclei, write_nuclei
from parses import parse_with
from PIL import Image
from scenes import CLASSES, ROAD, SUN, scene, write_pair, write_scenes

from superdb import UNLABELLED
from superdb.core.annotation import Annotation
from superdb.core.geometry import Position
from superdb.formats import WRITTEN_FORMATS, embedded_names
from superdb.formats.images.opening import open_raster
from superdb.outputs.writer import OutputWriter
from superdb.workflows.labels.guesses import record

STORED, NEW = (0, 1), (40, 41)
CORNER = np.s_[:10, :10]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = write_scenes(tmp_path_factory.mktemp("photos"), STORED + NEW)
    return sorted((folder / "images").iterdir())


@pytest.fixture(scope="module")
def parses(stocked, photos):
    """Moved by a few pixels, since real guesses are never as good as those of drawn scenes."""
    results = map(stocked.parse, photos)
    return [
        parse_with(each.raster, np.roll(each.labels, (3, 3), (0, 1)), each.classes)
        for each in results
    ]


@pytest.fixture
def db(unbuilt, tmp_path):
    unbuilt.ingest(write_scenes(tmp_path / "data", STORED))
    return unbuilt


@pytest.fixture
def export(db, photos, parses, tmp_path):
    def export(format):
        """A copy of the results, away from the record that their folder keeps."""
        with OutputWriter(tmp_path / "out", photos, format) as writer:
            for photo, parse in zip(photos, parses):
                writer.write(replace(parse, recorder=partial(record, db._database)), photo)
        return shutil.copytree(tmp_path / "out" / (format or ""), tmp_path / "a/b/c/copy")

    return export


def rewrite(path, change=lambda document: None):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document, indent=2, sort_keys=True))


def paint_corner(path):
    shape = {"label": "road", "shape_type": "rectangle", "points": [[0, 0], [9, 9]]}
    rewrite(path, lambda document: document["shapes"].append(shape))


def counts(report):
    return report.added, report.updated, report.left_out


def with_corner(mask):
    mask = mask.copy()
    mask[CORNER] = ROAD
    return mask


@pytest.mark.parametrize("format", WRITTEN_FORMATS)
def test_guesses_change_nothing_when_copied_and_saved_again(db, export, format):
    folder = export(format)
    for path in folder.rglob("*json"):
        rewrite(path)
    db.rename_class("sky", "heaven")
    db.merge_classes("sun", "grass")
    before = db.sql("TABLE masks"), db.classes
    report = db.ingest(folder)
    assert counts(report) == (0, 0, 4) and "left out: 4" in str(report)
    assert (db.sql("TABLE masks"), db.classes) == before


def test_leaving_out_a_class_is_no_edit(db, export):
    assert counts(db.ingest(export("labelme"), ignore=["sky", "sun"])) == (0, 0, 4)


def test_one_edited_image_of_a_coco_file_comes_in_alone(db, export):
    def edit(document):
        image = next(each["id"] for each in document["images"] if "scene41" in each["file_name"])
        document["categories"].append({"id": 99, "name": "cloud"})
        square = {"id": 999, "image_id": image, "category_id": 99}
        document["annotations"].append(square | {"segmentation": [[0, 0, 9, 0, 9, 9, 0, 9]]})

    folder = export("coco")
    rewrite(folder / "annotations.json", edit)
    assert counts(db.ingest(folder)) == (1, 0, 3)
    assert db.sql("SELECT image FROM image_labels WHERE label = 'cloud'") == [{"image": "scene41"}]


def test_of_an_edited_guess_only_the_edit_replaces_a_persons_labels(db, export, parses):
    folder = export("labelme")
    paint_corner(folder / "scene0.json")
    edit = (db.image("scene0").mask != with_corner(scene(0)[1])).sum()
    assert counts(db.ingest(folder)) == (0, 1, 3)
    changed = db.image("scene0").mask != scene(0)[1]
    assert 0.9 * edit <= changed[CORNER].sum() == changed.sum()
    db.ingest(folder, accept="scene0")
    assert (db.image("scene0").mask == with_corner(parses[0].labels)).mean() > 0.99


def test_an_edited_guess_completes_strokes_and_spares_later_corrections(db, export, parses):
    strokes = np.full(parses[0].labels.shape, UNLABELLED)
    strokes[-3:] = SUN
    db.relabel("scene0", strokes)
    folder = export("labelme")
    strokes[5:7] = SUN
    db.relabel("scene0", strokes)
    paint_corner(folder / "scene0.json")
    assert len(db.ingest(folder).conflicts) == 1
    mask, drawn = db.image("scene0").mask, strokes != UNLABELLED
    assert (mask[drawn] == SUN).all()
    assert (mask == with_corner(parses[0].labels))[~drawn].mean() > 0.99


def test_a_checked_guess_can_be_accepted(db, export):
    folder = export("labelme")
    assert counts(db.ingest(folder, accept="scene40")) == (1, 0, 3)
    assert "a guess, accepted" in db.history("scene40")[0].origin
    assert "no image here" in db.ingest(folder, accept="scene99").problems[0]
    assert counts(db.ingest(folder, edited_only=False)) == (1, 0, 0)
    assert np.array_equal(db.image("scene0").mask, scene(0)[1])


def test_a_persons_new_mask_is_not_taken_for_an_edited_guess(db, export, tmp_path):
    export("labelme")
    image, mask = scene(0)
    anew = np.roll(mask, (-2, -2), (0, 1))
    db.ingest(write_pair(tmp_path / "anew", "scene0", image, anew))
    assert np.array_equal(db.image("scene0").mask, anew)


def test_written_masks_are_guesses_that_a_new_database_reads_by_name(
    db, export, photos, parses, empty, tmp_path
):
    results, folder = export(None), tmp_path / "back"
    (folder / "masks").mkdir(parents=True)
    shutil.copytree(photos[0].parent, folder / "images")
    for photo in photos:
        shutil.copy(results / f"{photo.stem}.labels.png", folder / "masks" / photo.name)
    assert "grass" in str(Image.open(folder / "masks/scene0.png").text)
    assert counts(db.ingest(folder)) == (0, 0, 4)
    empty.add_class("other")
    empty.ingest(folder)
    names = np.vectorize(empty.classes.get)(empty.image("scene0").mask)
    assert np.array_equal(names, np.array(CLASSES)[parses[0].labels])


def guessed(db, folder, labels, seed=0, objects=None):
    """Notes a guess of a scene, and saves it as that scene's mask."""
    guess = Annotation(labels.astype(np.uint16), db.classes, objects)
    record(db._database, open_raster(scene(seed)[0]), guess)
    return write_pair(folder, f"scene{seed}", scene(seed)[0], labels.astype(np.uint8))


def test_an_edit_of_an_older_guess_changes_only_what_was_edited(db, tmp_path):
    image, mask = scene(0)
    guessed(db, tmp_path / "elsewhere", guess := np.roll(mask, 3, axis=0))
    db.ingest(write_pair(tmp_path / "data", "scene0", image, with_corner(mask)))
    guess[-2:, -2:] = SUN
    db.ingest(write_pair(tmp_path / "data", "scene0", image, guess))
    assert (db.image("scene0").mask != with_corner(mask)).sum() == 4


def test_an_edit_of_a_guess_can_be_taken_back_in_its_file(db, tmp_path):
    image, mask = scene(40)
    folder, edited = guessed(db, tmp_path / "new", mask, 40), mask.copy()
    edited[-2:, -2:] = SUN
    db.ingest(write_pair(folder, "scene40", image, with_corner(edited)))
    db.ingest(write_pair(folder, "scene40", image, edited))
    assert np.array_equal(db.image("scene40").mask, edited)


def test_a_guess_of_one_class_erases_nothing(db, tmp_path):
    report = db.ingest(guessed(db, tmp_path / "data", 0 * scene(0)[1]))
    assert report.left_out == 1 and np.array_equal(db.image("scene0").mask, scene(0)[1])


def test_an_unedited_image_of_objects_is_a_guess_despite_its_specks(unbuilt, tmp_path):
    pixels, numbers = nuclei(0)
    labels = (numbers > 0).astype(np.uint16)
    labels[0, 0] = 1
    classes = {unbuilt.add_class(name): name for name in ("background", "nucleus")}
    record(unbuilt._database, open_raster(pixels), Annotation(labels, classes, np.int32(numbers)))
    assert counts(unbuilt.ingest(write_nuclei(tmp_path, [0]), objects="nucleus")) == (0, 0, 1)


def test_guesses_take_bounded_room_and_go_with_their_image_yet_are_still_known(db, tmp_path):
    mask = scene(0)[1]
    folders = [guessed(db, tmp_path / str(n), np.roll(mask, n + 1, axis=0)) for n in range(12)]
    assert len(db.sql("SELECT 1 FROM guesses")) == 8
    assert counts(db.ingest(folders[0])) == (0, 0, 1)
    db.remove("scene0")
    assert not db.sql("SELECT 1 FROM guesses")
    assert counts(db.ingest(folders[-1])) == (0, 0, 1)


def test_a_tool_that_rounds_corners_has_edited_nothing(db, export):
    def shift(document):
        for shape in document["shapes"]:
            shape["points"] = [[x + 0.6 * (1 < x < 158), y] for x, y in shape["points"]]

    for path in (folder := export("labelme")).glob("*.json"):
        rewrite(path, shift)
    assert counts(db.ingest(folder)) == (0, 0, 4)


@pytest.mark.parametrize("ending", ["png", "tif"])
def test_a_mask_that_another_database_guessed_replaces_nothing(db, parses, tmp_path, ending):
    raster = replace(parses[0].raster, is_large=False, position=Position((1, 0, 0, 0, -1, 0)))
    guess = replace(parses[0], raster=raster)
    guess.save(tmp_path / "out", "scene0")
    (masks := tmp_path / "data/masks/scene0.png").unlink()
    copy = shutil.copy(tmp_path / f"out/scene0.labels.{ending}", masks.with_suffix(f".{ending}"))
    assert embedded_names.is_unedited_guess(copy)
    if ending == "png":
        assert counts(db.ingest(tmp_path / "data")) == (0, 0, 1)
        with Image.open(copy) as image:
            image.putpixel((0, 0), SUN)
            image.save(copy, pnginfo=embedded_names.png_info({}, image.info["superdb:guess"]))
        assert not embedded_names.is_unedited_guess(copy)
