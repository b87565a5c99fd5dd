"""The figures of docs/images.md: `python -m benchmarks.images DATA [flood buildings mosaic large]`.

DATA holds `geo/` and `fine/`. `large` takes many minutes, and `--side` makes its scene smaller.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import tifffile
from PIL import Image

import superdb

_TILE = 512


def iou(found: np.ndarray, truth: np.ndarray) -> float:
    return 100 * (found & truth).sum() / (found | truth).sum()


def flood(data: Path, work: Path, _side: int) -> None:
    """Learns from the left half of a scene, and scores water on the right."""
    scene = data / "geo/flood"
    truth = tifffile.imread(scene / "water.tif")
    half = truth.shape[1] // 2
    mask = np.where(truth < 0, 255, truth).astype(np.uint8)
    mask[:, half:] = 255
    for run, (file, bands) in enumerate([("optical", None), ("optical", "4,3,2"), ("radar", None)]):
        folder = work / str(run)
        for part in ("images", "masks"):
            (folder / part).mkdir(parents=True)
        image = Path(shutil.copy(scene / f"{file}.tif", folder / "images"))
        Image.fromarray(mask).save(folder / "masks" / f"{file}.png")
        (folder / "classes.txt").write_text("dry\nwater\n")
        with superdb.open(work / f"db{run}") as db:
            db.ingest(folder, builds="exemplars", bands=bands)
            db.parse(image).save(folder / "out", file)
        with rasterio.open(folder / f"out/{file}.labels.tif") as out, rasterio.open(image) as given:
            in_place = (out.crs, out.transform) == (given.crs, given.transform)
            labels = out.read(1)
        known = truth[:, half:] >= 0
        score = iou(labels[:, half:][known] == 1, truth[:, half:][known] == 1)
        print(f"{file}, bands {bands or 'all'}: IoU {score:.1f}; same position: {in_place}")


def buildings(data: Path, work: Path, _side: int) -> None:
    """Compares the stored mask, drawn from GeoJSON, with its publisher's."""
    scene, folder = data / "geo/buildings", work / "in"
    shutil.copytree(scene, folder, ignore=shutil.ignore_patterns("expected*"))
    with superdb.open(work / "db") as db:
        db.ingest(folder, builds="exemplars")
        background = next(id for id, name in db.classes.items() if name == "background")
        found = db.image("scene").mask != background
    expected = tifffile.imread(scene / "expected_mask.tif") > 0
    print(f"buildings: {100 * (found == expected).mean():.2f}% of pixels agree")


def mosaic(data: Path, work: Path, _side: int) -> None:
    """Parses the test images singly, and as one image that is cut into windows elsewhere."""
    folder = data / "fine/neurons"
    files = sorted((folder / "test/images").iterdir())
    images = [np.asarray(Image.open(file)) for file in files]
    masks = [np.asarray(Image.open(folder / "test/masks" / file.name)) for file in files]

    def joined(parts: list[np.ndarray]) -> np.ndarray:
        return np.block([parts[: len(parts) // 2], parts[len(parts) // 2 :]])

    with superdb.open(work / "db") as db:
        db.ingest(folder / "train", classes=folder / "classes.txt", builds="exemplars")
        singly = joined([db.parse(image).labels for image in images])
        result = db.parse(joined(images))
    truth = joined(masks)
    for name, labels in (("singly", singly), ("by window", result.labels)):
        print(f"neurons {name}: IoU {iou(labels[truth != 255] == 1, truth[truth != 255] == 1):.1f}")


def large(data: Path, work: Path, side: int) -> None:
    """Runs the command on tiled TIFFs of two sizes, made of the aerial test images."""
    folder = data / "fine/aerial"
    photos = [Image.open(file).convert("RGB") for file in sorted(folder.glob("test/images/*"))]
    tiles = [np.asarray(photo.resize((_TILE, _TILE))) for photo in photos]

    def tiles_of(length: int) -> Iterator[np.ndarray]:
        return (tiles[number % len(tiles)] for number in range((length // _TILE) ** 2))

    # A child's peak memory starts from its parent's, so this process stays small.
    options = "--classes", folder / "classes.txt", "--build", "exemplars", "--detail", 1
    _run("ingest", folder / "train", *options, "--db", work / "db")
    with superdb.open(work / "db"):  # keeps the server running
        # The smallest scene shows what starting costs, which is no part of a megapixel's time.
        start = None
        for length in (_TILE, 2048, 2048, 2048, side):
            file = work / f"scene{length}.tif"
            shape = {"shape": (length, length, 3), "dtype": np.uint8, "tile": (_TILE, _TILE)}
            tifffile.imwrite(file, tiles_of(length), compression="zstd", bigtiff=True, **shape)
            wall, cpu, memory = _run("parse", file, "--out", work / "out", "--db", work / "db")
            start = start or cpu
            megapixels = length**2 / 1e6
            print(
                f"{length} × {length}: {wall:.1f} s, {cpu / megapixels:.3f} CPU-s a megapixel "
                f"({(cpu - start) / megapixels:.3f} without the start), {memory:.0f} MB",
                flush=True,
            )


def _run(*arguments: object) -> tuple[float, float, float]:
    """The command's wall time, its CPU time without the server's, and its peak memory in MB."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "superdb", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> None:
    parts = {part.__name__: part for part in (flood, buildings, mosaic, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--side", type=int, default=20_480)
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as work:
            parts[name](arguments.data, Path(work), arguments.side)


if __name__ == "__main__":
    main()
