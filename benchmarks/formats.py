"""The cost of reading COCO objects, and what each written format keeps of real masks.

python -m benchmarks.formats [FOLDER [--objects CLASS]]
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.mask import frPyObjects

from superdb.formats import WRITTEN_FORMATS, read_dataset
from superdb.outputs.pre_annotations import annotation_files

SIDE = 4000
RADIUS = 12


def cpu_seconds(task: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        task()
        times.append(time.process_time() - start)
    return min(times)


def coco_of_discs(count: int, as_runs: bool) -> dict[str, object]:
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    disc = RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    annotations = []
    for centre in np.random.default_rng(0).uniform(RADIUS, SIDE - RADIUS, (count, 2)):
        outline = [(disc + centre).ravel().tolist()]
        if as_runs:
            [runs] = frPyObjects(outline, SIDE, SIDE)
            outline = runs | {"counts": runs["counts"].decode()}
        annotations.append({"image_id": 1, "category_id": 1, "segmentation": outline})
    return {
        "images": [{"id": 1, "file_name": "a.png", "height": SIDE, "width": SIDE}],
        "categories": [{"id": 1, "name": "disc"}],
        "annotations": annotations,
    }


def reading_costs(folder: Path) -> None:
    Image.new("L", (SIDE, SIDE)).save(folder / "a.png")
    print("| objects | polygons, s | run lengths, s |\n|---|---|---|")
    for count in (1, 100, 1_000, 10_000):
        costs = []
        for as_runs in (False, True):
            (folder / "coco.json").write_text(json.dumps(coco_of_discs(count, as_runs)))
            costs.append(cpu_seconds(lambda: read_dataset(folder).entries[0].read()))
        print(f"| {count:,} | {costs[0]:.2f} | {costs[1]:.2f} |")


def round_trips(source: Path, objects: str | None, folder: Path) -> None:
    dataset = read_dataset(source, objects=objects)
    classes = {value: each.name or str(value) for value, each in dataset.classes.items()}
    samples = [entry.read() for entry in dataset.entries[:20]]
    print("| format | pixels kept, % | in the worst image, % | ms an image |\n|---|---|---|---|")
    for name in WRITTEN_FORMATS:
        kept, cost = [], 0.0
        for number, sample in enumerate(samples):
            annotation = replace(sample.annotation, classes=classes)
            start = time.process_time()
            files = annotation_files(name, annotation, {}, "a.png", sample.image, sample.raster)
            cost += time.process_time() - start
            out = folder / f"{name}-{number}"
            for path, data in files.items():
                (out / path).parent.mkdir(parents=True, exist_ok=True)
                (out / path).write_bytes(data)
            back = read_dataset(out)
            ids = {own: value for value, own in classes.items()}
            lookup = np.full(65_536, 65_535)
            for value, each in back.classes.items():
                lookup[value] = ids.get(each.name, -1)
            labels = lookup[back.entries[0].read().annotation.labels]
            kept.append(100 * (labels == annotation.labels).mean())
        milliseconds = 1000 * cost / len(samples)
        print(f"| {name} | {np.mean(kept):.2f} | {min(kept):.2f} | {milliseconds:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="labelled images to write and read")
    parser.add_argument("--objects", metavar="CLASS")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.folder:
            round_trips(arguments.folder, arguments.objects, Path(scratch))
        else:
            reading_costs(Path(scratch))
