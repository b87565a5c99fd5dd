"""The figures of docs/objects.md: python -m benchmarks.objects DATA [--split val]"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tabulate import tabulate

import superdb
from benchmarks.measuring import machine
from superdb.collection import Collection
from superdb.core.annotation import Annotation
from superdb.evaluation.objects import match_objects, object_figures
from superdb.formats.images.opening import open_raster
from superdb.objects.measurements import Measurements, measure
from superdb.objects.numbering import number_objects
from superdb.objects.rims import rim_targets
from superdb.objects.splitting import Norms, split_objects
from superdb.outputs.measurements import areas_csv, objects_csv, objects_image

CLASSES = {0: "background", 1: "nucleus"}


def timed(task: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result, and this process's CPU seconds. The server's share of a parse is not counted."""
    start = time.process_time()
    return task(*arguments), time.process_time() - start


def files_of(measurements: Measurements) -> list[bytes]:
    image = objects_image(measurements.numbers)[1]
    return [image, objects_csv(measurements), areas_csv(measurements)]


def accuracy(collection: Collection, split: str) -> list[list[Any]]:
    plain = []
    for row in collection.sql("SELECT name FROM images WHERE split = %s", [split]):
        image = collection.image(row["name"])
        result = collection.parse(image.pixels)
        regions = number_objects(result.labels, result.classes)
        plain += match_objects(result.labels, regions, image.annotation, [1]).values()
    rows = {
        "connected regions": object_figures(plain),
        "split": collection.evaluate(split=split).objects,
    }
    return [[name, *each.values()][:7] for name, each in rows.items() if each]


def overhead(collection: Collection, files: list[Path]) -> list[list[Any]]:
    """Of measuring the images, and of one mosaic of the fullest of them."""
    query = "SELECT image FROM image_areas WHERE image = ANY(%s) ORDER BY count DESC LIMIT 1"
    name = collection.sql(query, [[file.stem for file in files]])[0]["image"]
    mosaic = np.tile(collection.image(name).pixels, (4, 4, 1))[:1024, :1024]
    rows = []
    for title, images in (("the split's images", files), ("a mosaic of 1,024 × 1,024", [mosaic])):
        objects, parsing, measuring = 0, 0.0, 0.0
        for image in images:
            result, seconds = timed(collection.parse, image)
            parsing += seconds
            measurements, seconds = timed(result.measure)
            measuring += seconds + timed(files_of, measurements)[1]
            objects += measurements.count
        rows.append([title, objects, parsing, measuring, measuring / parsing])
    return rows


def growth() -> list[list[Any]]:
    """Pairs of touching discs, 10 pixels wide, at one density."""
    y, x = np.mgrid[:12, :24]
    distances = np.array([np.hypot(y - 5.5, x - centre) for centre in (6.5, 15.5)])
    pair = np.where(distances.min(0) < 5, distances.argmin(0) + 1, 0).astype(np.int32)
    pair_labels = (pair > 0).astype(np.uint16)
    pair_rims = rim_targets(Annotation(pair_labels, CLASSES, pair))
    norms = {1: Norms(60, 78, 90, 0.05, 0.2)}
    rows = []
    for repeats in ((25, 20), (100, 50), (250, 200)):
        labels, rims = (np.tile(each, repeats) for each in (pair_labels, pair_rims))
        raster = open_raster(np.dstack([200 * labels.astype(np.uint8)] * 3))
        numbers, splitting = timed(split_objects, labels, rims, CLASSES, norms)
        annotation = Annotation(labels, CLASSES, numbers, is_guess=True)
        measurements, measuring = timed(measure, annotation, raster, rims)
        writing = timed(files_of, measurements)[1]
        each = 1e6 * (splitting + measuring + writing) / measurements.count
        rows.append([measurements.count, labels.size / 1e6, splitting, measuring, writing, each])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds objects/")
    parser.add_argument("--split", default="test")
    options = parser.parse_args()

    def show(rows: list[list[Any]], columns: str) -> None:
        print(tabulate(rows, columns.split(", "), "github", floatfmt=".3f"), end="\n\n", flush=True)

    print(machine(), end="\n\n")
    for name in ("nuclei", "cornea", "particles"):
        data = options.data / "objects" / name
        with TemporaryDirectory() as folder, superdb.open(folder) as collection:
            collection.ingest(data, objects="nucleus", builds=["exemplars"])
            columns = f"{name}, true, found, precision, recall, F1, count error"
            show(accuracy(collection, options.split), columns)
            if name == "nuclei":
                files = sorted((data / options.split / "images").iterdir())
                show(overhead(collection, files), "images, objects, parse s, measuring s, added")
    show(growth(), "objects, megapixels, splitting s, measuring s, files s, µs an object")


if __name__ == "__main__":
    main()
