"""The measurements behind docs/papers.md."""

import time
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.bench import Bench
from benchmarks.measuring import metered, seconds
from superdb.core.raster import Raster
from superdb.core.workers import serial_blas
from superdb.methods.base import Query
from superdb.methods.registry import METHODS, Method
from superdb.methods.superparsing import build as superpixel_build
from superdb.methods.superparsing import steps as superparsing
from superdb.methods.superparsing.description import describe, with_sketches
from superdb.store import builds
from superdb.store.database import Database
from superdb.store.superparsing import superpixel_search

SEGMENTATIONS = ("slico50", "slico100", "slico150", "slico300", "slico500", "graph")
LAMBDAS = (0.05, 0.1, 0.15, 0.2, 0.25)
_SWEPT = ("slico100", "graph")


def thesis(bench: Bench, name: str) -> dict[str, Any]:
    """Makes the build afresh, scores the test split and times each stage."""
    defaults = {name: each.defaults.as_dict() for name, each in METHODS.items()}
    variations = {"local": {"smoothing": 0}, "mrf": defaults["mrf"], "crf": defaults["crf"]}
    variations |= {str(each): {"smoothing": each} for each in LAMBDAS if name in _SWEPT}
    with bench.open("siftflow", "exemplars") as collection:
        fit, fitting = superpixel_build.fit, []

        def timed_fit(*arguments: Any) -> Any:
            start = time.perf_counter()
            fitted = fit(*arguments)
            fitting.append(time.perf_counter() - start)
            return fitted

        with patch.object(superpixel_build, "fit", timed_fit), metered(collection) as cost:
            collection.build(name)
        summary = collection.info()["builds"][name]
        scores = collection.sweep(list(variations.values()), "crf", superpixels=name, tuned=False)
        photos = [collection.image(each).pixels for each in bench.names("siftflow", "test")[:5]]
        stages = [_stage_seconds(collection._database, name, photo) for photo in photos]
        if name != "slico100":
            collection.drop_build(name)
    return {
        "scores": {key: each.as_dict() for key, each in zip(variations, scores)},
        "build": cost | summary | {"fit_seconds": fitting[0]},
        "stages": {stage: float(np.mean([each[stage] for each in stages])) for stage in stages[0]},
    }


def _stage_seconds(database: Database, name: str, photo: np.ndarray) -> dict[str, float]:
    with builds.reading(database, name) as build, database.connection() as connection, serial_blas:
        fitted = builds.arrays(database, build)
        votes = superparsing.gather(
            database, build, (), Query(Raster(photo)), METHODS["local"].defaults
        )
        whole, features = (
            with_sketches(votes.described.descriptors, fitted),
            votes.described.features,
        )
        return {
            "features": seconds(describe, photo, name, fitted),
            "retrieval": seconds(
                superpixel_search.retrieval_set, connection, build, whole, (), 200
            ),
            "local": seconds(
                superparsing.count_neighbours, database, build, votes.retrieved, features, 1
            ),
            "mrf": seconds(votes.decide, Method("mrf", tuned=False).settings(build)),
            "crf": seconds(votes.decide, Method("crf", tuned=False).settings(build)),
        }


def tuned_crf(bench: Bench) -> dict[str, Any]:
    with bench.open("siftflow", "slico100") as collection:
        start = time.perf_counter()
        collection.tune("crf", metric="both")
        return {"seconds": time.perf_counter() - start} | collection.evaluate("crf").as_dict()


def hsn(bench: Bench) -> dict[str, Any]:
    subsets = ("A", "E", "ABCD", "ABCDEF")
    with bench.open("voc2007", "hsn") as collection:
        photos = [bench.photos[name] for name in bench.names("voc2007", "test")[:6]]
        fitting, *times = (seconds(collection.parse, photo, "hsn") for photo in photos)
        scores = collection.sweep([{"segmentations": each} for each in subsets], "hsn", tuned=False)
        sizes = collection.sql(
            """SELECT segmentation,
                      -4 * avg(words <#> array_fill(1, ARRAY[400])::sparsevec) AS pixels
               FROM hsn_superpixels GROUP BY 1 ORDER BY 1"""
        )
    return {
        "scores": {subset: each.as_dict() for subset, each in zip(subsets, scores)},
        "sizes": {row["segmentation"]: row["pixels"] for row in sizes},
        "first_parse_seconds": fitting,
        "parse_seconds": float(np.mean(times)),
    }


def measure(bench: Bench) -> dict[str, Any]:
    return {
        "thesis": {name: bench.result(thesis, name) for name in SEGMENTATIONS},
        "tuned": bench.result(tuned_crf),
        "hsn": bench.result(hsn),
    }
