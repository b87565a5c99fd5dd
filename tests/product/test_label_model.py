"""Random sequences of all that can happen to labels, with kills, against a plain model.

For a long run, set SUPERDB_MODEL_SEEDS to the number of sequences. One in 25 then has a real build.
"""

import os
from collections import Counter

import pytest
from label_model import Simulation
from stack_model import StackSimulation


@pytest.mark.parametrize("seed", range(int(os.environ.get("SUPERDB_MODEL_SEEDS", 2))))
def test_the_collection_holds_what_people_labelled(request, tmp_path, seed):
    collection = request.getfixturevalue("empty" if seed % 25 == 24 else "unbuilt")
    done = Counter(Simulation(collection, tmp_path, seed).run(80))
    print(dict(done))
    assert done["ingest"] and done.total() > 20


@pytest.mark.parametrize("seed", range(int(os.environ.get("SUPERDB_MODEL_SEEDS", 2))))
def test_a_stack_holds_the_slices_and_the_objects_that_people_labelled(unbuilt, tmp_path, seed):
    done = Counter(StackSimulation(unbuilt, tmp_path, seed).run(60))
    print(dict(done))
    assert done["ingest"] and done.total() > 20
