"""Small files for the tests of the readers."""

import json

import numpy as np
from PIL import Image

from superdb.core.limits import UNLABELLED
from superdb.formats import read_dataset

HEIGHT, WIDTH = 48, 60


def save(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = Image.fromarray(content)
    if isinstance(content, Image.Image):
        content.save(path, **options)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def photo(seed=0):
    return np.random.default_rng(seed).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)


def stripes(*values, dtype=np.uint8):
    """Upright stripes of equal width, of numbers or of colours."""
    row = np.array(values, dtype).repeat(WIDTH // len(values), axis=0)
    return np.stack([row] * HEIGHT)


def with_palette(indices, *colours):
    image = Image.fromarray(indices)
    image.putpalette([channel for colour in colours for channel in colour])
    return image


def plain_folder(root, *masks, classes=None, suffix=".png"):
    for number, mask in enumerate(masks):
        save(root / f"images/{number}.png", photo(number))
        save(root / f"masks/{number}{suffix}", mask)
    if classes:
        save(root / "classes.txt", classes)
    return root


def stripe_classes(dataset, sample):
    """From left to right: a class's name, its value if it has none, or None where unlabelled."""
    row = sample.annotation.labels[HEIGHT // 2].tolist()
    values = [value for at, value in enumerate(row) if at == 0 or value != row[at - 1]]
    return [None if v == UNLABELLED else dataset.classes[v].name or v for v in values]


def read_stripes(root, **options):
    dataset = read_dataset(root, **options)
    assert not dataset.problems
    return [stripe_classes(dataset, entry.read()) for entry in dataset.entries]
