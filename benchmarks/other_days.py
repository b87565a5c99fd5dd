"""How labels and flags hold up when images differ from the labelled ones."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from PIL import Image

from benchmarks import fine_sets
from benchmarks.bench import DATA_SETS, Bench
from benchmarks.fine_sets import NO_LABEL, SETS, Pair
from superdb.core.annotation import Annotation
from superdb.core.raster import Adaptation
from superdb.core.workers import Workers
from superdb.evaluation.objects import match_objects
from superdb.formats import read_dataset
from superdb.formats.images.opening import open_raster
from superdb.outputs.parse import Parse
from superdb.segmenter import exported
from superdb.segmenter.segmenter import Segmenter

Labelled = tuple[np.ndarray, np.ndarray]  # an image and its mask
_IMAGES, _FOREIGN_IMAGES = 8, 2  # of a set
SIZES, SIGNALS = (0.7, 1, 1.4, 2), (0.25, 0.5, 0.75, 1, 1.5, 3)


def _valued(change: Callable[[np.ndarray], np.ndarray]) -> Callable[..., Labelled]:
    return lambda image, mask: (np.clip(np.rint(change(image)), 0, 255).astype(np.uint8), mask)


def resized(factor: float, image: np.ndarray, mask: np.ndarray) -> Labelled:
    size = round(mask.shape[1] * factor), round(mask.shape[0] * factor)
    kinds = zip((image, mask), (Image.Resampling.BICUBIC, Image.Resampling.NEAREST))
    image, mask = (np.asarray(Image.fromarray(each).resize(size, kind)) for each, kind in kinds)
    return image, mask


def _noisy(image: np.ndarray) -> np.ndarray:
    return image + np.random.default_rng(0).normal(0, image.std() / 2, image.shape)


def _corner(mask: np.ndarray) -> tuple[slice, slice]:
    return np.s_[: mask.shape[0] // 2, : mask.shape[1] // 2]


CHANGES: dict[str, Callable[..., Labelled]] = {
    "unchanged": lambda *pair: pair,
    "values × 0.4": _valued(lambda image: image * 0.4),
    "values × 0.6 + 90": _valued(lambda image: image * 0.6 + 90),
    "twice the size": partial(resized, 2),
    "0.6 times the size": partial(resized, 0.6),
    "blurred": _valued(lambda image: cv2.GaussianBlur(image, (0, 0), 3)),
    "noisy": _valued(_noisy),
}


def segmenter_of(bench: Bench, folder: Path, name: str, **options: Any) -> Segmenter:
    """From a set's training images. It is kept in WORK/segmenters."""
    if not (file := bench.work / "segmenters" / name).exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with bench.scratch() as collection:
            collection.ingest(folder / "train", builds="exemplars", **options)
            collection.export(file)
    return exported.read(file)


def _fine_segmenter(bench: Bench, name: str) -> Segmenter:
    folder = bench.data / "fine" / name
    return segmenter_of(bench, folder, name, classes=folder / "classes.txt")


def _label(segmenter: Segmenter, image: Any) -> Parse:
    return segmenter.label(open_raster(image), threads=1)


def changed(bench: Bench, name: str, split: str) -> dict[str, Any]:
    """By change: the IoU, and for each image its own IoU and whether it was flagged."""
    segmenter, names = _fine_segmenter(bench, name), fine_sets.class_names(bench, name)
    values = np.zeros(max(segmenter.classes) + 1, np.uint8)
    values[list(segmenter.classes)] = [names.index(each) for each in segmenter.classes.values()]

    def counts(labels: np.ndarray, mask: np.ndarray) -> np.ndarray:
        known = mask != NO_LABEL
        return fine_sets.confusion(mask[known], values[labels][known], len(names))

    def score(pair: Pair) -> dict[str, tuple[np.ndarray, bool]]:
        (image, mask), found = pair.read(), {}
        for title, change in CHANGES.items():
            other, truth = change(image, mask)
            parse = _label(segmenter, other)
            found[title] = counts(parse.labels, truth), parse.unfamiliar
            if title == "unchanged":
                as_it_is = replace(
                    segmenter.calibration.fit(open_raster(image), ""), adaptation=Adaptation()
                )
                found["unadapted"] = counts(_label(segmenter, as_it_is).labels, mask), False
                corner, crop = _corner(mask), _label(segmenter, image[_corner(mask)])
                found["corner"] = counts(parse.labels[corner], mask[corner]), parse.unfamiliar
                found["cropped"] = counts(crop.labels, mask[corner]), crop.unfamiliar
        return found

    scores = list(Workers().map(score, fine_sets.split(bench, name, split)[:_IMAGES], name))
    with np.errstate(invalid="ignore"):
        return {
            title: {
                "iou": fine_sets.iou(sum(each[title][0] for each in scores)),
                "images": [
                    (fine_sets.image_iou(each[title][0]), each[title][1]) for each in scores
                ],
            }
            for title in scores[0]
        }


def foreign(bench: Bench, name: str, split: str) -> float:
    """The share of the other sets' images that is flagged."""
    pairs = [
        p for n in SETS if n != name for p in fine_sets.split(bench, n, split)[:_FOREIGN_IMAGES]
    ]
    label = partial(_label, _fine_segmenter(bench, name))
    parses = Workers().map(label, [each.image for each in pairs], name)
    return float(np.mean([each.unfamiliar for each in parses]))


def cornea_counts(bench: Bench, split: str) -> list[float]:
    """At each of SIZES: the cells that are found, over the true ones, where the masks are known."""
    folder = bench.data / "objects" / "cornea"
    segmenter = segmenter_of(bench, folder, "cornea", objects="cell")
    samples = [each.read() for each in read_dataset(folder / split, objects="cell").entries]
    (cell,) = (id for id, name in segmenter.classes.items() if name == "cell")

    def count(size: float) -> float:
        counts = []
        for sample in samples:
            image, labels = resized(size, sample.raster.rgb, sample.annotation.labels)
            truth = Annotation(
                labels, objects=resized(size, sample.raster.rgb, sample.annotation.objects)[1]
            )
            parse = _label(segmenter, image)
            counts += match_objects(parse.labels, parse.objects, truth, [cell]).values()
        return sum(each.found for each in counts) / sum(each.true for each in counts)

    return list(Workers().map(count, SIZES, "cornea"))


def embryo_sizes(bench: Bench, split: str) -> list[list[float]]:
    """By volume, at each of SIGNALS: the voxels of nuclei, over those at the usual signal."""
    folder = bench.data / "volumes" / "embryos"
    segmenter = segmenter_of(bench, folder, "embryos", objects="nucleus")
    files, sizes = sorted((folder / split / "images").iterdir())[:3], []
    for volume in map(tifffile.imread, files):
        dark, voxels = np.quantile(volume, 0.1), []
        for signal in SIGNALS:
            other = np.rint((volume - dark) * signal + dark).clip(0, 65_535).astype(np.uint16)
            file = bench.work / "embryo.tif"
            tifffile.imwrite(file, other, imagej=True, metadata={"axes": "ZYX"})
            parse = segmenter.label(open_raster(file))
            (nucleus,) = (id for id, name in parse.classes.items() if name == "nucleus")
            voxels.append(np.count_nonzero(parse.labels == nucleus))
        sizes.append([each / voxels[SIGNALS.index(1)] for each in voxels])
    return sizes


def summary(sets: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """By change: the share of its IoU that each set keeps, and what is flagged."""
    rows = {}
    for title in (*CHANGES, "cropped"):
        before = "corner" if title == "cropped" else "unchanged"
        pairs = [p for s in sets.values() for p in zip(s[before]["images"], s[title]["images"])]
        failed = [flag for (was, _), (iou, flag) in pairs if iou < was * 2 / 3]
        kept = [each[title]["iou"] / each[before]["iou"] for each in sets.values()]
        rows[title] = {
            "kept": np.nan_to_num(kept).tolist(),
            "mean": float(np.nanmean(kept)),
            "flagged": float(np.mean([flag for _, (_, flag) in pairs])),
            "failed": len(failed),
            "failed_and_flagged": sum(failed),
        }
    return rows


def photos_flagged(bench: Bench, name: str) -> float:
    with bench.open(name, "exemplars") as collection:
        parses = collection.parse_many(bench.test_photos(name))
        return float(np.mean([result.unfamiliar for _, result in parses]))


def measure(bench: Bench) -> dict[str, Any]:
    """The figures of docs/other-days.md."""
    sets = {name: bench.result(changed, name, "test") for name in SETS}
    return {
        "changes": summary(sets),
        "names": SETS,
        "iou": {
            key: np.mean([each[key]["iou"] for each in sets.values()])
            for key in ("unchanged", "unadapted")
        },
        "foreign": [
            bench.result(foreign, name, "test") for name in SETS[: len(SETS) - bench.is_brief]
        ],
        "photos": {n: bench.result(photos_flagged, n) for n in DATA_SETS if not bench.is_brief},
        "cornea": dict(zip(SIZES, bench.result(cornea_counts, "test"))),
        "signals": SIGNALS,
        "embryos": []
        if bench.is_brief
        else np.transpose(bench.result(embryo_sizes, "test")).tolist(),
    }


def main() -> None:
    """For tuning: it prints the figures of the validation images."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    bench = Bench(options.data.resolve(), options.work.resolve())
    sets = {name: changed(bench, name, "val") for name in SETS}
    print("Cornea", np.round(cornea_counts(bench, "val"), 2))
    print("Embryos", np.round(embryo_sizes(bench, "train"), 2))
    print("IoU", np.round([100 * each["unchanged"]["iou"] for each in sets.values()], 1))
    for title, row in summary(sets).items():
        kept = row.pop("kept")
        print(f"{title:20}{np.round(kept, 2)} {np.mean(kept):.1%}", row)


if __name__ == "__main__":
    main()
