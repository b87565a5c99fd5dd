"""Small drawn landscapes with exact masks."""

import numpy as np
from PIL import Image

CLASSES = ["sky", "grass", "road", "sun"]
SKY, GRASS, ROAD, SUN = range(4)
_COLOURS = np.array([(120, 170, 240), (60, 140, 50), (100, 100, 105), (255, 225, 60)])
_GRAIN = np.array([2, 30, 10, 1])


def scene(seed, height=120, width=160):
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width] / np.array([height, width])[:, None, None]
    horizon = random.uniform(0.4, 0.55) + 0.04 * np.sin(x * 6 + random.uniform(0, 6))
    mask = np.where(y > horizon, GRASS, SKY)
    mask[(y > horizon) & (abs(x - random.uniform(0.3, 0.7)) < (y - 0.3) * 0.35)] = ROAD
    mask[np.hypot((x - random.uniform(0.2, 0.8)) * width / height, y - 0.18) < 0.13] = SUN
    pixels = _COLOURS[mask] + random.normal(size=(height, width, 1)) * _GRAIN[mask, None]
    return np.clip(pixels + random.uniform(-8, 8, 3), 0, 255).astype(np.uint8), mask.astype(
        np.uint8
    )


def write_pair(folder, name, image, mask, classes=CLASSES):
    for kind, values in (("images", image), ("masks", mask)):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(values).save(folder / kind / f"{name}.png")
    if classes:
        (folder / "classes.txt").write_text("\n".join(classes))
    return folder


def write_scenes(folder, seeds):
    for seed in seeds:
        write_pair(folder, f"scene{seed}", *scene(seed))
    return folder
