"""The measurements behind docs/accuracy.md."""

from collections import Counter
from typing import Any

import numpy as np
from scipy import ndimage

from benchmarks.bench import DATA_SETS, Bench, rates
from superdb import UNLABELLED
from superdb.collection import Collection
from superdb.core.workers import Workers
from superdb.formats import read_name_list
from superdb.methods.superparsing.description import working_image
from superdb.vision.regions import touching
from superdb.vision.superpixels import majority_labels, slico

CURVE = (1, 5, 20, 100, 500)
_SUGGESTION_POOL = 600


def headline(bench: Bench, name: str) -> list[float]:
    with bench.open(name, "exemplars") as collection:
        return rates(collection.evaluate(tuned=False))


def curve(bench: Bench, name: str) -> dict[int, list[float]]:
    training, scores = bench.names(name, "train"), {}
    with bench.scratch() as collection:
        collection.ingest(bench.part(name, bench.names(name, "test")))
        for size in (size for size in CURVE if size < len(training)):
            collection.ingest(bench.part(name, training[:size]), builds="exemplars")
            scores[size] = rates(collection.evaluate())
    return scores


def calibration(bench: Bench, name: str) -> list[list[float]]:
    """For each band of confidence: its share of the test pixels, and how many of them are right."""
    with bench.open(name, "exemplars") as collection:
        tests, counts = bench.names(name, "test"), np.zeros((2, 5))
        for stem, (_, result) in zip(
            sorted(tests), collection.parse_many(sorted(bench.photos[t] for t in tests))
        ):
            truth = collection.image(stem).mask
            known = truth != UNLABELLED
            bands = np.digitize(result.confidence[known], [0.6, 0.7, 0.8, 0.9])
            counts += (
                np.bincount(bands, None, 5),
                np.bincount(bands, (result.labels == truth)[known], 5),
            )
    return [(counts[0] / counts[0].sum()).tolist(), (counts[1] / counts[0]).tolist()]


def growth(bench: Bench) -> dict[str, Any]:
    """SIFT Flow in four ingests."""
    training = bench.names("siftflow", "train")
    with bench.scratch() as collection:
        for size in (5, 50, 500):
            collection.ingest(bench.part("siftflow", training[:size]))
        collection.ingest(bench.data / "siftflow")
        return {method: rates(collection.evaluate(method)) for method in ("exemplar", "crf")}


def audit(bench: Bench) -> dict[str, float]:
    """A copy of SIFT Flow has labels spoiled, for the audit to find."""
    with bench.scratch("siftflow") as collection:
        for name in collection.info()["builds"].keys() - {"exemplars"}:
            collection.drop_build(name)
        return _audit_spoiled(collection, bench.names("siftflow", "train"))


def _audit_spoiled(collection: Collection, training: list[str]) -> dict[str, float]:
    random, spoiled = np.random.default_rng(1), {}
    names = collection.classes
    for name in random.permutation(training).tolist():
        mask = collection.image(name).mask.copy()
        regions = [
            (class_id, numbers == number)
            for class_id in set(np.unique(mask).tolist()) - {UNLABELLED}
            for numbers, count in [ndimage.label(mask == class_id)]
            for number in range(1, count + 1)
            if (numbers == number).mean() > 0.02
        ]
        if regions and len(spoiled) < 100:
            class_id, region = regions[random.integers(len(regions))]
            mask[region] = wrong = random.choice([each for each in names if each != class_id])
            collection.relabel(name, mask)
            spoiled[name] = names[wrong], region
        elif regions:
            break
    suspects, found = collection.audit(200), set()
    for each in (each for each in suspects if each.image in spoiled):
        (label, region), (x, y, width, height) = spoiled[each.image], each.box
        if each.label == label and region[y : y + height, x : x + width].sum() > region.sum() / 2:
            found.add(each.image)
    return {"found": len(found)}


def suggestion(bench: Bench, seed: int) -> dict[str, float]:
    """mIoU on the validation images after 20 + 80 images, the 80 taken from one pool."""
    validation = read_name_list(bench.data / "siftflow" / "ValSet.txt")
    rest = sorted(set(bench.names("siftflow", "train")) - set(validation))
    start, pool = np.split(
        np.random.default_rng(seed).permutation(rest)[: 20 + _SUGGESTION_POOL], [20]
    )
    scores = {}
    for way in ("random", "suggested"):
        with bench.scratch() as collection:
            collection.ingest(bench.part("siftflow", validation), split="val")
            collection.ingest(bench.part("siftflow", start), builds="exemplars")
            chosen = list(pool[:80])
            if way == "suggested":
                chosen = [
                    s.path.stem for s in collection.suggest([bench.photos[p] for p in pool], 80)
                ]
            collection.ingest(bench.part("siftflow", chosen), builds="exemplars")
            scores[way] = collection.evaluate(split="val").mean_iou
    return scores


def views_agree(bench: Bench) -> dict[str, bool]:
    """Counts from the images and masks alone, against the views."""
    with bench.open("siftflow", "slico100") as collection:
        names, pixels, sides = collection.classes, Counter(), Counter()

        def count(name: str) -> tuple[np.ndarray, np.ndarray]:
            stored = collection.image(name)
            segments = slico(working_image(stored.pixels), 100)
            return stored.mask, majority_labels(segments, stored.mask)[touching(segments)[0]]

        for mask, pairs in Workers().map(count, bench.names("siftflow", "train"), "counting"):
            pixels.update(
                {
                    names[v]: int(n)
                    for v, n in zip(*np.unique(mask, return_counts=True))
                    if v in names
                }
            )
            pairs = [(names[a], names[b]) for a, b in pairs.tolist() if a in names and b in names]
            sides.update(pairs + [pair[::-1] for pair in pairs])
        frequency = collection.sql("SELECT * FROM class_frequency")
        adjacent = collection.sql("SELECT * FROM label_cooccurrence")
    return {
        "class_frequency": {row["label"]: row["pixels"] for row in frequency} == pixels,
        "label_cooccurrence": {(r["label"], r["neighbour"]): r["pairs"] for r in adjacent} == sides,
    }


def measure(bench: Bench) -> dict[str, Any]:
    return {
        "headline": {name: bench.result(headline, name) for name in DATA_SETS},
        "curve": {name: bench.result(curve, name) for name in DATA_SETS},
        "calibration": {name: bench.result(calibration, name) for name in DATA_SETS},
        "growth": bench.result(growth),
        "audit": bench.result(audit),
        "suggestion": [bench.result(suggestion, seed) for seed in range(3)],
        "views": bench.result(views_agree),
    }
