"""The default method on thin and small things, beside the two pixel classifiers."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import superdb
from benchmarks import fine_sets, peer_classifiers
from benchmarks.bench import Bench
from benchmarks.fine_sets import FIRST_SETS, LABELS, NO_LABEL, SETS, Pair
from benchmarks.measuring import metered
from benchmarks.peer_classifiers import PEERS
from superdb.collection import Collection
from superdb.encoders.weights import PINNED

TITLES = {"superdb": "superdb", "forest": "forest", "trees": "boosted trees"}
_SURE = 0.9
_ENCODER_TRIAL_STEP = 3  # every third validation image


def _score(collection: Collection, names: list[str], pairs: Sequence[Pair]) -> dict[str, Any]:
    """IoU, how often a sure pixel is right, and each class's area over its true area."""
    values = np.zeros(max(collection.classes) + 1, np.uint8)
    values[list(collection.classes)] = [names.index(name) for name in collection.classes.values()]
    counts, sure = np.zeros((2, len(names), len(names)))
    for pair in pairs:
        parse, truth = collection.parse(pair.image), pair.read()[1]
        guess, known = values[parse.labels], truth != NO_LABEL
        for total, chosen in ((counts, known), (sure, known & (parse.confidence > _SURE))):
            total += fine_sets.confusion(truth[chosen], guess[chosen], len(names))
    return {
        "iou": fine_sets.iou(counts),
        "sure_share": sure.sum() / counts.sum(),
        "sure_right": sure.trace() / max(sure.sum(), 1),
        "areas": {
            name: found / true
            for name, found, true in zip(names, counts.sum(axis=0), counts.sum(axis=1))
            if true
        },
        "rare": [
            name for name, true in zip(names, counts.sum(axis=1)) if true <= counts.sum() / 100
        ],
    }


def superdb_scores(bench: Bench, name: str, labels: str) -> dict[str, Any]:
    pairs = fine_sets.training(bench, name, labels)
    with bench.scratch() as collection, fine_sets.as_folder(bench, name, pairs) as folder:
        with metered(collection) as ingest:
            collection.ingest(folder, builds="exemplars")
        names, tests = fine_sets.class_names(bench, name), fine_sets.split(bench, name, "test")
        scores = _score(collection, names, tests)
        for pair in fine_sets.pictured(bench) if name == fine_sets.PICTURED else ():
            file = fine_sets.prediction_file(bench, "superdb", labels, pair)
            np.save(file, collection.parse(pair.image).labels)
        if labels == "5":
            scores |= exported(bench, collection, [each.image for each in tests[:4]])
            scores |= {"ingest": ingest["cpu_seconds"], **_sixth_image(bench, name, collection)}
    return scores


def exported(bench: Bench, collection: Collection, photos: list[Path]) -> dict[str, float]:
    """The size of its segmenter's file, and the share of pixels that the two label alike."""
    collection.export(file := bench.work / "exported.segmenter", overwrite=True)
    ones, others = (
        np.concatenate([result.labels.ravel() for _, result in each.parse_many(photos)])
        for each in (collection, superdb.load(file))
    )
    return {"megabytes": file.stat().st_size / 1e6, "agreement": float((ones == others).mean())}


def _sixth_image(bench: Bench, name: str, collection: Collection) -> dict[str, float]:
    """CPU seconds of a warm parse of it, and of adding it."""
    pair, parses = fine_sets.split(bench, name, "val")[0], []
    for _ in range(3):
        with metered(collection) as cost:
            collection.parse(pair.image)
        parses.append(cost["cpu_seconds"])
    mask = pair.read()[1].astype(int)
    with metered(collection) as cost:
        collection.add(pair.image, np.where(mask == NO_LABEL, -1, mask))
    return {"parse": statistics.median(parses), "add": cost["cpu_seconds"]}


def forest_fit_seconds(bench: Bench, name: str) -> float:
    """CPU seconds from the five files to the fitted forest."""
    sigma, _ = peer_classifiers.tuned(bench, "forest", name, "5")
    start, pairs = time.process_time(), fine_sets.training(bench, name, "5")
    pixels = [peer_classifiers.read_pixels(each, peer_classifiers.SCORED_PIXELS) for each in pairs]
    peer_classifiers.Classifier("forest", sigma).fit(pixels)
    return time.process_time() - start


def encoder_iou(bench: Bench, encoder: str, name: str) -> float:
    """From five images, on a few validation images."""
    (source,) = (each for each in PINNED if each.endswith(f"/{encoder}"))
    pairs = fine_sets.training(bench, name, "5")
    with bench.scratch() as collection, fine_sets.as_folder(bench, name, pairs) as folder:
        collection.ingest(folder, builds="exemplars", encoder=source)
        validation = fine_sets.split(bench, name, "val")[::_ENCODER_TRIAL_STEP]
        return _score(collection, fine_sets.class_names(bench, name), validation)["iou"]


def _draw_curves(iou: dict[str, Any], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 2.8), layout="constrained")
    sizes = [each for each in LABELS if each.isdigit()]
    for axes, name in zip(figure.subplots(1, len(FIRST_SETS), sharey=True), FIRST_SETS):
        for (labeller, title), marker in zip(TITLES.items(), "os^"):
            scores = [100 * iou[labeller][size][name] for size in sizes]
            axes.plot(sizes, scores, marker=marker, label=title)
        axes.set(title=name, xlabel="labelled images")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("IoU, %")
    figure.axes[0].legend()
    figure.savefig(file, dpi=100)


def _draw_mistakes(bench: Bench, file: Path) -> None:
    """One test image, and what each labeller gets wrong from each amount of labels."""
    from matplotlib.figure import Figure

    pair = fine_sets.pictured(bench)[0]
    truth, colours = pair.read()[1], [(0, 0, 0), (230, 120, 0), (0, 150, 255), (235, 235, 235)]
    figure = Figure((10, 6.3), layout="constrained")
    rows = figure.subplots(len(TITLES), len(LABELS) + 1, subplot_kw={"xticks": [], "yticks": []})
    for (first, *others), (labeller, title) in zip(rows, TITLES.items()):
        first.imshow(Image.open(pair.image), cmap="gray")
        first.set_ylabel(title)
        for axes, labels in zip(others, LABELS):
            guess = np.load(fine_sets.prediction_file(bench, labeller, labels, pair))
            axes.imshow(np.array(colours, np.uint8)[2 * (truth == 1) + (guess == 1)])
    for axes, title in zip(rows[0], ["test image", "1 image", "5 images", "20 images", "strokes"]):
        axes.set_title(title)
    figure.savefig(file, dpi=90)


def measure(bench: Bench, pictures: Path) -> dict[str, Any]:
    """The figures for docs/accuracy.md. Its two pictures are written to `pictures`."""
    sets = {labels: SETS if labels in ("5", "strokes") else FIRST_SETS for labels in LABELS}
    ours = {
        labels: {name: bench.result(superdb_scores, name, labels) for name in names}
        for labels, names in sets.items()
    }
    iou = {"superdb": {key: {name: ours[key][name]["iou"] for name in sets[key]} for key in sets}}
    for peer in PEERS:
        iou[peer] = {
            labels: {n: bench.result(peer_classifiers.peer_iou, peer, n, labels) for n in names}
            for labels, names in sets.items()
        }
    _draw_curves(iou, pictures / "curves.png")
    _draw_mistakes(bench, pictures / "nuclei.png")
    encoders = [source.partition("/")[2] for source in PINNED]
    return {
        "fine_sets": SETS,
        "first_sets": FIRST_SETS,
        "titles": TITLES,
        "iou": iou,
        "five": ours["5"],
        "forest_fit": {name: bench.result(forest_fit_seconds, name) for name in SETS},
        "encoders": {
            each: {name: bench.result(encoder_iou, each, name) for name in FIRST_SETS}
            for each in encoders
        },
    }
