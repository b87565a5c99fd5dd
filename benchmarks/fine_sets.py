"""The twelve sets of thin and small things, and how labels are scored on them."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation
from skimage.morphology import skeletonize

from benchmarks.bench import Bench

FIRST_SETS = ("vessels", "neurons", "aerial", "nuclei")  # they have 20 images to learn from
SETS = (*FIRST_SETS, "alloy", "blood", "grains", "particles", "pitting", "roads", "roots", "steel")
LABELS = ("1", "5", "20", "strokes")  # full masks of so many images, or strokes on five
PICTURED = "nuclei"  # its licence, CC0, lets the docs show it
NO_LABEL = 255
_STROKES, _STROKE_REACH = 8, 20  # of a class in an image, and pixels from a stroke's middle


@dataclass(frozen=True)
class Pair:
    image: Path
    mask: Path

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(Image.open(self.image)), np.asarray(Image.open(self.mask))


def class_names(bench: Bench, name: str) -> list[str]:
    return (bench.data / "fine" / name / "classes.txt").read_text().split()


def split(bench: Bench, name: str, part: str) -> list[Pair]:
    folder = bench.data / "fine" / name / part
    images = sorted((folder / "images").iterdir())
    return [Pair(image, folder / "masks" / f"{image.stem}.png") for image in images]


def training(bench: Bench, name: str, labels: str) -> list[Pair]:
    five = split(bench, name, "train")
    if labels == "strokes":
        return [with_strokes(bench, name, each) for each in five]
    return (five + split(bench, name, "val"))[: int(labels)]


def with_strokes(bench: Bench, name: str, pair: Pair) -> Pair:
    """The published strokes, or else pieces of each class's centre line, 3 pixels wide."""
    if (published := bench.data / "strokes" / name / pair.mask.name).exists():
        return Pair(pair.image, published)
    if not (file := bench.work / "strokes" / name / pair.mask.name).exists():
        mask, random = pair.read()[1], np.random.default_rng(0)
        strokes = np.full_like(mask, NO_LABEL)
        for value in np.unique(mask[mask != NO_LABEL]):
            line, chosen = np.argwhere(skeletonize(mask == value)), np.zeros(mask.shape, bool)
            for middle in random.permutation(line)[:_STROKES]:
                chosen[*line[np.hypot(*(line - middle).T) <= _STROKE_REACH].T] = True
            strokes[binary_dilation(chosen) & (mask == value)] = value
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(strokes).save(file)
    return Pair(pair.image, file)


def pictured(bench: Bench) -> list[Pair]:
    return split(bench, PICTURED, "test")[:3]


def prediction_file(bench: Bench, labeller: str, labels: str, pair: Pair) -> Path:
    folder = bench.work / "predictions"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{labeller}-{labels}-{pair.image.stem}.npy"


def confusion(
    truth: np.ndarray, guess: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Pixels by true class and guessed class."""
    codes = truth.astype(int) * classes + guess
    return np.bincount(codes, weights, classes**2).reshape(classes, classes)


def iou(counts: np.ndarray) -> float:
    """Of the second class where there are two, else the mean."""
    both = counts.diagonal()
    each = both / (counts.sum(axis=0) + counts.sum(axis=1) - both)
    return float(each[1] if len(each) == 2 else np.nanmean(each))


def image_iou(counts: np.ndarray) -> float:
    """Over the classes that it shows, or one stray pixel of another would cost a third."""
    both, true = counts.diagonal(), counts.sum(axis=1)
    each = both / np.maximum(true + counts.sum(axis=0) - both, 1)
    return float(each[1] if len(each) == 2 else each[true > 0].mean())


@contextmanager
def as_folder(bench: Bench, name: str, pairs: Sequence[Pair]) -> Iterator[Path]:
    with TemporaryDirectory(dir=bench.work) as scratch:
        folder = Path(scratch)
        shutil.copy(bench.data / "fine" / name / "classes.txt", folder)
        for kind in ("image", "mask"):
            (folder / f"{kind}s").mkdir()
            for pair in pairs:
                shutil.copy(getattr(pair, kind), folder / f"{kind}s")
        yield folder
