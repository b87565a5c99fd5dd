"""The collection over time."""

import numpy as np
import pytest
from PIL import Image
from scenes import CLASSES, scene, write_pair, write_scenes

from superdb import SuperdbError
from superdb.outputs.writer import OutputWriter
from superdb.store.schema import own_tables

FAST = {"builds": "exemplars"}


def counts(report):
    return report.added, report.updated, report.unchanged


@pytest.fixture
def folder(empty, tmp_path):
    folder = write_scenes(tmp_path / "data", range(2))
    assert counts(empty.ingest(folder, **FAST)) == (2, 0, 0)
    return folder


def test_ingesting_again_or_after_a_move_changes_nothing(empty, folder):
    before = empty.sql("SELECT * FROM build_images"), empty.sql("SELECT * FROM masks")
    assert counts(empty.ingest(folder, **FAST)) == (0, 0, 2)
    assert counts(empty.ingest(folder.rename(folder.with_name("moved")), **FAST)) == (0, 0, 2)
    assert before == (empty.sql("SELECT * FROM build_images"), empty.sql("SELECT * FROM masks"))


def test_classes_match_by_name_and_keep_their_first_numbers(empty, folder, tmp_path):
    image, mask = scene(5)
    empty.ingest(
        write_pair(tmp_path / "other", "o", image, 4 - mask, ["cow", *CLASSES[::-1]]), **FAST
    )
    assert np.array_equal(empty.image("o").mask, mask)
    assert list(empty.classes.items())[:4] == list(enumerate(CLASSES))
    assert list(empty.classes.values())[4:] == ["cow"]


def test_a_class_list_added_later_names_the_numbers(empty, tmp_path):
    empty.ingest(write_pair(tmp_path, "a", *scene(0), classes=None), **FAST)
    assert empty.classes[3] == "class_3"
    assert counts(empty.ingest(write_pair(tmp_path, "a", *scene(0)), **FAST)) == (0, 0, 1)
    assert empty.classes == dict(enumerate(CLASSES))


def test_two_photos_of_one_name_are_both_kept(empty, folder, tmp_path):
    empty.ingest(write_pair(tmp_path / "other", "scene0", *scene(9)), **FAST)
    with pytest.raises(SuperdbError, match=r"scene0#1 \(train.*scene0#3"):
        empty.remove("scene0")
    empty.remove("scene0#1")
    assert np.array_equal(empty.image("scene0").pixels, scene(9)[0])


def test_removing_leaves_no_row_behind(copy):
    with pytest.raises(SuperdbError, match="No stored image is named absent"):
        copy.remove("scene0", "absent")
    image_id = copy.image("scene0").id
    copy.remove("scene0")
    for table, parts in own_tables().items():
        if "image_id" in parts:
            assert not copy.sql(f"SELECT 1 FROM {table} WHERE image_id = {image_id}"), table


def test_moving_images_out_of_train_ends_their_evidence(empty, folder):
    empty.ingest(folder, split="test", **FAST)
    empty.ingest(folder, **FAST)
    assert empty.info()["images"] == {"test": 2}
    assert not empty.sql("SELECT 1 FROM exemplars")


def test_bad_files_are_named_and_the_rest_goes_in(empty, tmp_path):
    write_scenes(tmp_path, range(3))
    (tmp_path / "images" / "scene1.png").write_bytes(b"not an image")
    Image.new("L", (5, 5)).save(tmp_path / "masks" / "scene2.png")
    report = empty.ingest(tmp_path, **FAST)
    assert report.added == 1
    assert ["scene1" in report.problems[0], "scene2" in report.problems[1]] == [True, True]


def test_a_doubled_collection_is_fitted_again_and_every_build_grows(empty, tmp_path):
    def builds():
        rows = empty.sql("SELECT name, id, fitted_images FROM builds")
        return {row["name"]: (row["id"], row["fitted_images"]) for row in rows}

    empty.ingest(write_scenes(tmp_path, range(2)), builds=["exemplars", "slico20"])
    empty.ingest(write_scenes(tmp_path, range(3)), **FAST)
    assert builds() == {"exemplars": (1, 3), "slico20": (2, 2)}
    empty.ingest(write_scenes(tmp_path, range(4)), **FAST)
    assert builds() == {"exemplars": (1, 4), "slico20": (3, 4)}
    assert [build["images"] for build in empty.info()["builds"].values()] == [4, 4]
    empty.drop_build("slico20")
    assert not empty.sql("SELECT 1 FROM superpixel_features")


@pytest.mark.parametrize("format", ["labelme", "coco"])
def test_pre_annotations_come_back_as_they_went_out(empty, folder, tmp_path, format):
    photo = tmp_path / "photo.png"
    Image.fromarray(scene(7)[0]).save(photo)
    result = empty.parse(photo)
    with OutputWriter(tmp_path / "out", [photo], format) as writer:
        writer.write(result, photo)
    empty.ingest(tmp_path / "out", edited_only=False, **FAST)
    assert (empty.image("photo").mask == result.labels).mean() >= 0.99
    assert empty.classes == dict(enumerate(CLASSES))


def test_with_no_test_split_it_cross_validates_and_says_so(empty, folder, tmp_path):
    empty.rename_class("sun", "<b>$x^$")
    mask = scene(0)[1]
    empty.relabel("scene0", np.where(mask == 0, empty.add_class("only here"), mask))
    result = empty.evaluate(report=tmp_path / "report")
    assert result.as_dict()["per_class"]["only here"]["accuracy"] == 0
    assert "cross-validated" in result.protocol and "no test split" in result.protocol
    page = (tmp_path / "report" / "report.html").read_text()
    assert "&lt;b&gt;$x^$" in page and "<b>" not in page
    assert page.count("data:image/") == 4 + 2 * 2 and "Found area against true area" in page


def test_an_empty_collection_says_what_to_do(empty):
    with pytest.raises(SuperdbError, match="superdb ingest"):
        empty.parse(scene(0)[0])


@pytest.mark.parametrize(
    "mask", [np.zeros((3, 3), int), np.full((120, 160), 9), np.zeros((120, 160))]
)
def test_a_bad_mask_stores_nothing(empty, mask):
    empty.add_class("only")
    with pytest.raises(SuperdbError, match="class"):
        empty.add(scene(0)[0], mask, "photo")
    assert empty.info()["images"] == {}
