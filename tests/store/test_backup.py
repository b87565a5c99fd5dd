import numpy as np
import pytest
from scenes import scene

from superdb import SuperdbError
from superdb.store.models import Base


def test_every_row_comes_back_and_the_collection_grows_on(stocked, copy):
    for table in Base.metadata.tables:
        digest = f"SELECT count(*), sum(hashtext(t::text)) FROM {table} t"
        assert copy.sql(digest) == stocked.sql(digest), table
    photo = scene(50)[0]
    assert np.array_equal(copy.parse(photo, "crf").labels, stocked.parse(photo, "crf").labels)
    copy.add(*scene(50), name="new")
    assert copy.info()["builds"]["exemplars"]["images"] == 16


def test_nothing_is_overwritten_unasked(copy, stocked_backup):
    copy.remove("scene0")
    with pytest.raises(SuperdbError, match="--replace"):
        copy.restore(stocked_backup)
    with pytest.raises(SuperdbError, match="--overwrite"):
        copy.backup(stocked_backup)
    assert copy.info()["images"]["train"] == 11
    copy.restore(stocked_backup, replace=True)
    assert copy.info()["images"]["train"] == 12


@pytest.mark.parametrize("damage", ["cut short", "flipped"])
def test_a_damaged_backup_replaces_nothing(copy, stocked_backup, tmp_path, damage):
    data = bytearray(stocked_backup.read_bytes())
    data[len(data) // 2] ^= 0xFF
    (tmp_path / "bad").write_bytes(data[:5000] if damage == "cut short" else data)
    with pytest.raises(SuperdbError, match="not a whole superdb backup"):
        copy.restore(tmp_path / "bad", replace=True)
    assert copy.evaluate().pixel_accuracy > 0.95
