"""Draws the README's picture: python -m benchmarks.showcase DATA"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

import superdb
from superdb.demo import write_example

_SIZE = 480, 360
_GAP = 8


def _column(labelled: Path, photo: Path, **options: str) -> list[Image.Image]:
    """An image that the collection hasn't seen, and its overlay without the legend."""
    with TemporaryDirectory() as folder, superdb.open(folder) as collection:
        collection.ingest(labelled, builds="exemplars", **options)
        overlay = collection.parse(photo).overlay()
    image = Image.open(photo).convert("RGB")
    return [ImageOps.fit(each, _SIZE) for each in (image, overlay.crop((0, 0, *image.size)))]


def draw(data: Path) -> Image.Image:
    nuclei, aerial = data / "objects/nuclei", data / "fine/aerial"
    with TemporaryDirectory() as folder:
        columns = [
            _column(
                nuclei / "train", sorted((nuclei / "test/images").iterdir())[5], objects="nucleus"
            ),
            _column(aerial, sorted((aerial / "test/images").iterdir())[3]),
            _column(*write_example(Path(folder))),
        ]
    edges = (_GAP // 2,) * 2
    framed = [
        [np.pad(each, (edges, edges, (0, 0)), constant_values=255) for each in column]
        for column in columns
    ]
    return Image.fromarray(np.hstack([np.vstack(column) for column in framed]))


if __name__ == "__main__":
    draw(Path(sys.argv[1])).save(Path(__file__).parents[1] / "docs/images/uses.jpg", quality=85)
