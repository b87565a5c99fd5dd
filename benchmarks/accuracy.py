"""The measurements behind docs/accuracy.md."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

import superdb
from benchmarks import fine, scale
from benchmarks.bench import DATA_SETS, Bench, rates
from superdb import UNLABELLED
from superdb.collection import Collection
from superdb.core.workers import Workers
from superdb.evaluation import metrics
from superdb.formats import read_name_list
from superdb.methods.superparsing.description import working_image
from superdb.vision.regions import connected_regions, touching
from superdb.vision.superpixels import majority_labels, slico

CURVE = (1, 5, 20, 100, 500)
CROWDS = ("copies", "noisy copies", "flat images")
_SUGGESTION_POOL = 600
_AUDITED, _SPOILED = 400, 40
_PICTURES = Path(__file__).parents[1] / "docs" / "images"


def headline(bench: Bench, name: str) -> list[float]:
    with bench.open(name, "exemplars") as collection:
        return rates(collection.evaluate(tuned=False))


def exported(bench: Bench, name: str) -> dict[str, Any]:
    """The exported segmenter's size, and its scores on the test photos."""
    file = bench.work / f"{name}.segmenter"
    with bench.open(name, "exemplars") as collection:
        collection.export(file, overwrite=True)
        confusion = metrics.total(
            metrics.count_confusion(result.labels, collection.image(photo.stem).mask)
            for photo, result in superdb.load(file).parse_many(bench.test_photos(name))
        )
    scores = list(metrics.headline(confusion).values())
    return {"megabytes": file.stat().st_size / 1e6, "rates": scores}


def curve(bench: Bench, name: str) -> dict[int, list[float]]:
    training, scores = bench.names(name, "train"), {}
    with bench.scratch() as collection:
        collection.ingest(dataset=bench.part(name, bench.names(name, "test")))
        for size in (size for size in CURVE if size < len(training)):
            collection.ingest(dataset=bench.part(name, training[:size]), builds="exemplars")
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
            collection.ingest(dataset=bench.part("siftflow", training[:size]))
        collection.ingest(bench.data / "siftflow")
        return {method: rates(collection.evaluate(method)) for method in ("exemplar", "crf")}


def audit(bench: Bench) -> dict[str, float]:
    """Some SIFT Flow images each have a region spoiled, for the audit to find and outline."""
    random, whole = np.random.default_rng(1), bench.dataset("siftflow")
    entries = [whole.entries[at] for at in random.permutation(len(whole.entries))[:_AUDITED]]
    with bench.scratch() as collection:
        part = replace(whole, entries=entries)
        collection.ingest(dataset=part, split="val", builds="exemplars")  # no build to keep up yet
        names = [row["name"] for row in collection.sql("SELECT name FROM images ORDER BY sha256")]
        spoiled = {name: _spoil(collection, name, random) for name in names[:_SPOILED]}
        collection.ingest(dataset=part, split="train", builds="exemplars")
        overlaps = {}
        for suspect in collection.audit(2 * _SPOILED)[::-1]:
            wrong, region = spoiled.get(suspect.image, (None, None))
            if suspect.label_id == wrong and (both := suspect.selection.read(region).sum()):
                overlaps[suspect.image] = both / (region.sum() + suspect.pixels.sum() - both)
    found = [each for each in overlaps.values() if each > 0.5]
    sizes = {"images": _AUDITED, "spoiled": _SPOILED}
    return sizes | {"found": len(found), "overlap": float(np.mean(found))}


def _spoil(
    collection: Collection, name: str, random: np.random.Generator
) -> tuple[int, np.ndarray]:
    """Gives a random region of over 2% of the image a random wrong class."""
    mask = collection.image(name).mask.copy()
    regions = connected_regions(mask) * (mask != UNLABELLED)
    large = 1 + np.flatnonzero(np.bincount(regions.ravel())[1:] > 0.02 * mask.size)
    region = regions == random.choice(large)
    mask[region] = wrong = random.choice([id for id in collection.classes if id != mask[region][0]])
    collection.relabel(name, mask)
    return int(wrong), region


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
            collection.ingest(dataset=bench.part("siftflow", validation), split="val")
            collection.ingest(dataset=bench.part("siftflow", start), builds="exemplars")
            chosen = list(pool[:80])
            if way == "suggested":
                chosen = [
                    s.path.stem for s in collection.suggest([bench.photos[p] for p in pool], 80)
                ]
            collection.ingest(dataset=bench.part("siftflow", chosen), builds="exemplars")
            scores[way] = collection.evaluate(split="val").mean_iou
    return scores


def crowded_recall(bench: Bench, crowd: str) -> float:
    """The search's recall for 10 other photos, among 20 of SIFT Flow's and 100 near-equal ones."""
    random, entries = np.random.default_rng(0), bench.dataset("siftflow").entries
    chosen = [entries[at].annotation.stem for at in random.permutation(len(entries))[:30]]
    photos = [np.asarray(Image.open(bench.photos[name])) for name in chosen]
    with bench.scratch() as collection, TemporaryDirectory(dir=bench.work) as folder:
        collection.ingest(
            dataset=bench.part("siftflow", chosen[:20]), split="train", builds="exemplars", detail=1
        )
        mask = np.minimum(collection.image(chosen[0]).mask, 255).astype(np.uint8)
        for number in range(100):
            pixels = photos[0].astype(float)
            if crowd == "copies":  # with no change at all, a copy isn't stored
                pixels[0, number] = 255 - pixels[0, number]
            elif crowd == "noisy copies":
                pixels += random.normal(0, 4, pixels.shape)
            else:
                pixels[:], mask[:] = random.integers(256, size=3), mask.min()
            for kind, values in (("images", pixels.clip(0, 255).astype(np.uint8)), ("masks", mask)):
                (Path(folder) / kind).mkdir(exist_ok=True)
                Image.fromarray(values).save(Path(folder) / kind / f"{number}.png")
        collection.ingest(folder, class_ids=True, builds="exemplars", detail=1)
        return scale.recall(collection, photos[20:], tie=0.001)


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
    figures = fine.measure(bench, _PICTURES) | {
        "headline": {name: bench.result(headline, name) for name in DATA_SETS},
        "exported": {name: bench.result(exported, name) for name in DATA_SETS},
    }
    if bench.is_brief:
        return figures
    return figures | {
        "curve": {name: bench.result(curve, name) for name in DATA_SETS},
        "calibration": {name: bench.result(calibration, name) for name in DATA_SETS},
        "growth": bench.result(growth),
        "suggestion": [bench.result(suggestion, seed) for seed in range(3)],
        "audit": bench.result(audit),
        "crowds": {crowd: bench.result(crowded_recall, crowd) for crowd in CROWDS},
        "views": bench.result(views_agree),
    }
