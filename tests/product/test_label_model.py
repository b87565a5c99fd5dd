"""Random sequences of all that can happen to labels, with kills, against a plain model.

For a long run, which also tries real builds, set SUPERDB_MODEL_SEEDS to how many sequences.
"""

import os
from collections import Counter

import pytest
from label_model import Simulation

LONG_RUN = int(os.environ.get("SUPERDB_MODEL_SEEDS", 0))


@pytest.mark.parametrize("seed", range(LONG_RUN or 2))
def test_the_collection_holds_what_people_labelled(unbuilt, tmp_path, seed, record_property):
    done = Counter(Simulation(unbuilt, tmp_path, seed).run(80))
    record_property("done", dict(done))
    assert done["ingest"] and done.total() > 20


@pytest.mark.parametrize(
    "seed", range(1000, 1000 + LONG_RUN // 50) or [pytest.param(0, marks=pytest.mark.skip("long"))]
)
def test_builds_change_with_the_labels(empty, tmp_path, seed, record_property):
    done = Counter(Simulation(empty, tmp_path, seed).run(80))
    record_property("done", dict(done))
    assert empty.info()["builds"]["exemplars"]["images"] == sum(empty.info()["images"].values())
