"""The slices of a stack belong together."""

import numpy as np
import pytest
import tifffile
from nuclei import nuclei

import superdb
from superdb.store import upgrades


def write_stack(folder, name, seed, label):
    """Its slices are nearly equal, as neighbours are."""
    pixels, numbers = nuclei(seed)
    slices = np.stack([pixels, pixels + 1])
    masks = np.stack([(numbers > 0) * np.uint8(label)] * 2)
    masks[1, 48, 48] = label  # which no parse finds
    for kind, values in (("images", slices), ("masks", masks)):
        (folder / kind).mkdir(exist_ok=True)
        tifffile.imwrite(
            folder / kind / f"{name}.tif", values, imagej=True, metadata={"axes": "ZYX"}
        )
    (folder / "classes.txt").write_text("background\nnucleus\nsecret")
    return folder


def test_a_stack_is_no_evidence_for_its_own_slices_and_goes_by_its_name(empty, tmp_path):
    empty.ingest(write_stack(tmp_path, "a", 0, 2), builds="exemplars")
    assert "evidence for each other" in empty.evaluate(split="train").protocol
    empty.ingest(write_stack(tmp_path, "b", 1, 1), builds="exemplars")
    scores = empty.evaluate(images=["a"]).as_dict()
    assert scores["per_class"]["secret"]["accuracy"] == 0
    assert len(empty.remove("a")) == 2
    assert [row["name"][0] for row in empty.sql("SELECT name FROM images")] == ["b", "b"]


def test_a_stacks_result_is_known_as_a_guess(empty, tmp_path):
    empty.ingest(write_stack(tmp_path, "a", 0, 1), builds="exemplars")
    names = [row["name"] for row in empty.sql("SELECT name FROM images")]
    result = empty.parse(tmp_path / "images/a.tif")
    files = result.save(tmp_path / ".results", "a")
    assert not np.array_equal(result.labels[1], empty.image(names[1]).mask)
    files[0].replace(tmp_path / "masks/a.tif")
    report = empty.ingest(tmp_path, builds="exemplars")
    assert (report.updated, report.problems) == (0, [])
    assert [len(empty.history(name)) for name in names] == [1, 1]


def test_a_stated_magnification_is_kept(empty, tmp_path):
    empty.ingest(write_stack(tmp_path, "a", 0, 1), builds="exemplars", magnification="photos")
    empty.add(nuclei(4)[0], (nuclei(4)[1] > 0).astype(int), "more")
    assert empty.info()["magnification"] == "photos"
    with pytest.raises(superdb.SuperdbError, match="auto, fixed or photos"):
        empty.build("exemplars", magnification="close")


def test_an_upgrade_finds_the_sources_from_the_names(unbuilt, tmp_path):
    unbuilt.ingest(write_stack(tmp_path, "embryo_t25", 0, 1))
    unbuilt.add(nuclei(3)[0], np.zeros((96, 96), int), "photo_z1")
    query = "SELECT name, plane FROM pieces JOIN sources ON id = source_id ORDER BY plane"
    known = unbuilt.sql(query)
    for table in ("pieces", "sources"):
        unbuilt.sql(f"DELETE FROM {table}", write=True)
    upgrades.find_sources(unbuilt._database, None)
    assert unbuilt.sql(query) == known and known[1] == {"name": "embryo_t25", "plane": {"z": 1}}
