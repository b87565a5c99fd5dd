"""Accuracy over labelled pixels, and over the classes present in the scored images."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.evaluation.amounts import KINDS, Amounts, errors, in_words, pairs
from superdb.evaluation.objects import ObjectCounts, object_figures
from superdb.vision.runs import run_lengths

Confusion = Counter[tuple[int, int]]  # pixels by true and predicted class id
METRICS = ("pixel_accuracy", "class_accuracy", "mean_iou")


def count_confusion(labels: np.ndarray, truth: np.ndarray) -> Confusion:
    lengths, codes = run_lengths(truth.astype(np.uint32) << 16 | labels)
    pairs, runs = np.unique(codes, return_inverse=True)
    counts = np.bincount(runs, lengths)
    return Counter(
        {
            divmod(pair, 1 << 16): int(count)
            for pair, count in zip(pairs.tolist(), counts)
            if pair >> 16 != UNLABELLED
        }
    )


def total(confusions: Iterable[Confusion]) -> Confusion:
    summed: Confusion = Counter()
    for confusion in confusions:
        summed.update(confusion)
    return summed


def class_figures(confusion: Confusion) -> dict[int, dict[str, float]]:
    true: Counter[int] = Counter()
    predicted: Counter[int] = Counter()
    for (truth, label), pixels in confusion.items():
        true[truth] += pixels
        predicted[label] += pixels
    return {
        id: {
            "pixels": pixels,
            "accuracy": confusion[id, id] / pixels,
            "iou": confusion[id, id] / (pixels + predicted[id] - confusion[id, id]),
        }
        for id, pixels in sorted(true.items())
    }


def headline(confusion: Confusion) -> dict[str, float]:
    """The three METRICS, from 0 to 1."""
    figures = class_figures(confusion)
    return {
        "pixel_accuracy": sum(confusion[id, id] for id in figures) / confusion.total(),
        "class_accuracy": sum(each["accuracy"] for each in figures.values()) / len(figures),
        "mean_iou": sum(each["iou"] for each in figures.values()) / len(figures),
    }


@dataclass(frozen=True)
class ImageScore:
    name: str
    confusion: Confusion
    boundary_precision: float
    boundary_recall: float
    objects: dict[int, ObjectCounts] = field(default_factory=dict)  # by class id
    amounts: Amounts = field(default_factory=dict)
    unfamiliar: bool = False

    @property
    def pixel_accuracy(self) -> float:
        return headline(self.confusion)["pixel_accuracy"]

    @property
    def boundary_f_score(self) -> float:
        both = self.boundary_precision + self.boundary_recall
        return 2 * self.boundary_precision * self.boundary_recall / both if both else 0.0


@dataclass(frozen=True)
class Evaluation:
    method: str
    settings: dict[str, Any]
    protocol: str  # in words: which images were scored, against what
    classes: dict[int, str]
    images: list[ImageScore]

    @cached_property
    def confusion(self) -> Confusion:
        return total(image.confusion for image in self.images)

    @property
    def pixel_accuracy(self) -> float:
        return headline(self.confusion)["pixel_accuracy"]

    @property
    def class_accuracy(self) -> float:
        return headline(self.confusion)["class_accuracy"]

    @property
    def mean_iou(self) -> float:
        return headline(self.confusion)["mean_iou"]

    @cached_property
    def objects(self) -> dict[str, Any] | None:
        """The objects' figures, in all and for each class. None if the truth tells none apart."""
        by_class: dict[int, list[ObjectCounts]] = {}
        for image in self.images:
            for class_id, counts in image.objects.items():
                by_class.setdefault(class_id, []).append(counts)
        if not by_class:
            return None
        per_class = {self.classes[id]: object_figures(by_class[id]) for id in sorted(by_class)}
        return object_figures(chain(*by_class.values())) | {"per_class": per_class}

    @cached_property
    def amounts(self) -> dict[str, dict[str, Any]]:
        """By class, the `bias` and the `spread` of its `area` and its `count`. Each may be None."""
        found = {
            name: {kind: errors(self.amount_pairs(kind, id)) for kind in KINDS}
            for id, name in self.classes.items()
        }
        return {name: each for name, each in found.items() if any(each.values())}

    def amount_pairs(self, kind: str, class_id: int) -> np.ndarray:
        return pairs((each.amounts for each in self.images), kind, class_id)

    @property
    def object_f1(self) -> float | None:
        return self.objects["f1"] if self.objects else None

    @property
    def count_error(self) -> float | None:
        return self.objects["count_error"] if self.objects else None

    def _median_pair(self, by: int) -> list[float]:
        pairs = [[each.boundary_precision, each.boundary_recall] for each in self.images]
        return sorted(pairs, key=lambda pair: pair[by])[(len(pairs) - 1) // 2]

    def as_dict(self) -> dict[str, Any]:
        figures = class_figures(self.confusion)
        return headline(self.confusion) | {
            "class_accuracy_over_all_classes": self.class_accuracy
            * len(figures)
            / len(self.classes),
            "method": self.method,
            "settings": self.settings,
            "protocol": self.protocol,
            "images": len(self.images),
            "boundary": {
                "at_median_precision": self._median_pair(0),
                "at_median_recall": self._median_pair(1),
                "f_score": sum(each.boundary_f_score for each in self.images) / len(self.images),
            },
            "objects": self.objects,
            "amounts": self.amounts,
            "unfamiliar": [each.name for each in self.images if each.unfamiliar],
            "per_class": {self.classes[id]: each for id, each in figures.items()},
            "confusion": {
                "classes": list(self.classes.values()),
                "pixels": [[self.confusion[a, b] for b in self.classes] for a in self.classes],
            },
        }

    def _caution(self) -> str:
        largest = max(self.images, key=lambda image: image.confusion.total())
        share = largest.confusion.total() / self.confusion.total()
        if share < max(0.2, 3 / len(self.images)):
            return ""
        return f"\nEach pixel counts alike, and {largest.name} alone has {share:.0%} of them"

    def _amounts_line(self) -> str:
        if not self.amounts:
            return (
                "\nStrokes can't show how far off areas and counts are. Label some images in full"
            )
        return "\nThe errors of an area and a count are their bias ± their spread over the images"

    def _objects_line(self) -> str:
        if not self.objects:
            return ""
        return (
            "\nObjects: {found} found, {true} true; F1 {f1:.1%} at IoU 0.5, "
            "counts {count_error:.1%} off".format(**self.objects)
        )

    def __repr__(self) -> str:
        from tabulate import tabulate

        result = self.as_dict()
        rows = [
            (name, *each.values(), *map(in_words, self.amounts.get(name, {}).values()))
            for name, each in result["per_class"].items()
        ]
        boundary = result["boundary"]
        return (
            tabulate(
                rows,
                ["class", "pixels", "accuracy", "IoU", "area error", "count error"],
                floatfmt=".1%",
                disable_numparse=[0],
            )
            + f"\n\n{self.method} on {self.protocol}"
            + self._caution()
            + self._amounts_line()
            + "\nBoundary precision, recall: {:.2f}, {:.2f} at the median precision; "
            "{:.2f}, {:.2f} at the median recall; F-score {:.2f}".format(
                *boundary["at_median_precision"], *boundary["at_median_recall"], boundary["f_score"]
            )
            + self._objects_line()
            + f"\nPixel accuracy {self.pixel_accuracy:.2%}, class accuracy "
            f"{self.class_accuracy:.2%}, mean IoU {self.mean_iou:.2%}"
        )
