"""Adjacent pixels of one label, merged into segments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from superdb.core.geometry import Box
from superdb.core.limits import UNLABELLED
from superdb.core.tiling import window_of
from superdb.vision.regions import connected_regions, region_labels


@dataclass(frozen=True, slots=True)
class Segment:
    class_id: int
    class_name: str
    area: int  # pixels
    box: Box
    confidence: float  # the mean over its pixels

    def as_dict(self) -> dict[str, Any]:
        place = {"area": self.area, "box": list(self.box), "confidence": round(self.confidence, 4)}
        return {"class": self.class_name, "class_id": self.class_id} | place


def find_segments(
    labels: np.ndarray, confidence: np.ndarray, classes: Mapping[int, str]
) -> list[Segment]:
    """The largest first. `labels` and `confidence` are (H, W). No-data has no segments."""
    from scipy.ndimage import find_objects  # slow to import

    regions = connected_regions(labels)
    areas = np.bincount(regions.ravel())[1:]
    means = np.bincount(regions.ravel(), confidence.ravel())[1:] / areas
    ids = region_labels(regions, labels)[1:].tolist()
    segments = [
        Segment(label, classes[label], area, window_of(place).box, mean)
        for label, area, place, mean in zip(
            ids, areas.tolist(), find_objects(regions), means.tolist()
        )
        if label != UNLABELLED
    ]
    return sorted(segments, key=lambda segment: -segment.area)
