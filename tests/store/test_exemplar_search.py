"""The search for exemplars against NumPy, on drawn vectors with and without crowds."""

import numpy as np
import pytest
from pgvector import HalfVector

from superdb.methods.exemplar.patches.clustering import Exemplars
from superdb.store import builds, crowds, loading
from superdb.store.exemplar import exemplars
from superdb.vision.near_equal import crowd_leaders
from superdb.vision.vectors import normalise

WIDTH, EACH, COUNT = 64, 30, 20


def vectors(seed, count=EACH):
    """Like tokens, they vary in fewer directions than they have."""
    directions = np.random.default_rng(0).normal(size=(12, WIDTH))
    return normalise(np.random.default_rng(seed).normal(size=(count, 12)) @ directions)


def copies(noise, count=100):
    return normalise(vectors(999) + np.random.default_rng(1).normal(0, noise, (count, EACH, WIDTH)))


class Stock:
    """A build whose images are only their exemplars' vectors."""

    def __init__(self, collection):
        self.collection, self.database, self.stored = collection, collection._database, {}
        with self.database.transaction() as connection:
            builds.create(connection, "exemplars", {"encoder": {"width": WIDTH}}, {}, 1)

    @property
    def build(self):
        with self.database.connection() as connection:
            return builds.find(connection, "exemplars")

    def add(self, images):
        build, added, zeros = self.build, [], np.zeros((EACH, 4), int)
        with self.database.transaction() as connection:
            for embeddings in images:
                ((image_id,),) = connection.execute(
                    """INSERT INTO images (name, split, width, height, sha256, pixel_sha256, data)
                       VALUES (gen_random_uuid(), 'train', 1, 1, '', '', '') RETURNING id"""
                )
                builds.claim_image(connection, build, image_id)
                exemplars.write(
                    connection,
                    build,
                    image_id,
                    vars(Exemplars(embeddings, *zeros.T[:3], zeros, zeros)),
                )
                self.stored[image_id] = embeddings.astype(np.float16)
                added.append(image_id)
        with self.database.connection() as connection:
            loading.finish_loading(connection, build)
        return added

    def remove(self, image_ids):
        self.collection.sql("DELETE FROM images WHERE id = ANY(%s)", [image_ids], write=True)
        self.stored = {id: each for id, each in self.stored.items() if id not in image_ids}

    def count(self, rows):
        return self.collection.sql(f"SELECT count(*) FROM {rows}")[0]["count"]

    def recall(self, queries, excluded=()):
        """Each query is searched alone, and a tie counts as found."""
        allowed = np.vstack([each for id, each in self.stored.items() if id not in excluded])
        build, hits = self.build, 0
        for query in queries:
            rows = exemplars.nearest(self.database, build, query[None], COUNT, excluded)
            found = Exemplars(**exemplars.as_arrays(rows))
            assert len(found.areas) == COUNT and not set(found.image_ids) & set(excluded)
            hits += (found.embeddings @ query >= np.sort(allowed @ query)[-COUNT] - 1e-3).sum()
        return hits / COUNT / len(queries)


@pytest.fixture
def stock(empty):
    return Stock(empty)


@pytest.fixture
def indexed(stock, monkeypatch):
    monkeypatch.setattr(crowds, "EXACT_EXEMPLARS", 100)
    return stock


def test_a_small_build_is_searched_exactly_until_it_grows(stock):
    first, *_ = stock.add(map(vectors, range(90)))
    assert stock.recall(vectors(500), [first]) == 1
    assert stock.count("pg_indexes WHERE indexdef ~ 'hnsw'") == 0
    stock.add(map(vectors, range(90, 110)))
    assert stock.recall(vectors(500), [first]) > 0.97
    with stock.database.transaction() as connection:
        connection.execute("SET LOCAL enable_seqscan = off")
        values = {"queries": [HalfVector(vectors(500)[0])], "excluded": "{}"}
        statement = exemplars.nearest_statement(stock.build, COUNT, COUNT)
        plan = str(connection.execute(f"EXPLAIN {statement}", values).fetchall())
    assert f"Index Scan using {crowds.index_name(stock.build)}" in plan


@pytest.mark.parametrize(("noise", "at_once"), [(0, True), (0.01, True), (0.01, False)])
def test_crowds_are_indexed_once_and_every_member_is_found(indexed, noise, at_once):
    images = [*map(vectors, range(20)), *copies(noise)]
    added = indexed.add(images) if at_once else indexed.add(images[:20]) + indexed.add(images[20:])
    assert indexed.count("exemplars WHERE indexed") <= 25 * EACH
    assert indexed.recall(vectors(500)) >= 0.95 and indexed.recall(vectors(999)) >= 0.95
    assert indexed.recall(vectors(999), added[20:]) >= 0.95  # as when a copy is evaluated
    assert indexed.recall(vectors(999), added[20:-1]) >= 0.95  # its leaders are excluded
    indexed.remove(added[20:90])
    assert indexed.recall(vectors(999)) >= 0.95


def test_a_search_that_comes_back_short_is_made_again_exactly(indexed):
    indexed.add(map(vectors, range(20)))
    indexed.collection.sql(
        "UPDATE exemplars SET indexed = false WHERE exemplar > 0 OR image_id > 5", write=True
    )
    assert indexed.recall(vectors(500)) == 1


def test_without_shared_memory_the_index_is_made_by_one_process(indexed):
    """A trigger refuses workers with the error of a container whose /dev/shm is too small."""
    with indexed.database.connection() as connection:
        connection.execute(
            """CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
                   IF current_setting('max_parallel_maintenance_workers') <> '0' THEN
                       RAISE disk_full USING MESSAGE = 'could not resize shared memory segment';
                   END IF;
               END $$;
               CREATE EVENT TRIGGER small_shm ON ddl_command_start WHEN TAG IN ('CREATE INDEX')
                   EXECUTE FUNCTION refuse()"""
        )
    indexed.add(map(vectors, range(20)))
    assert indexed.count("pg_indexes WHERE indexdef ~ 'hnsw'") == 1


def test_crowds_are_found_across_blocks_and_loners_are_left_alone():
    loners = normalise(np.random.default_rng(2).normal(size=(3000, WIDTH)))
    everything = np.vstack([loners, *copies(0.01)]).astype(np.float32)
    leaders = crowd_leaders(everything)
    assert np.array_equal(leaders[:3000], np.arange(3000))
    assert len(np.unique(leaders[3000:])) < 1.5 * EACH
    assert np.array_equal(leaders[leaders], leaders)
    assert (everything * everything[leaders]).sum(axis=1).min() > 0.9


def test_all_queries_take_the_same_ones_of_equal_rows(empty):
    stock = Stock(empty)
    first, *_ = stock.add([vectors(0)] * 7)
    for query in vectors(1, 10):
        rows = exemplars.nearest(stock.database, stock.build, query[None], 15, ())
        assert np.bincount([row[0] - first for row in rows]).tolist() == [3, 2, 2, 2, 2, 2, 2]
