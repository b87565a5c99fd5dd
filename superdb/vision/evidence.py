"""A stored image as methods learn from it."""

from dataclasses import replace

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.vision.resizing import resize_labels


def as_evidence(raster: Raster, annotation: Annotation) -> tuple[Raster, Annotation]:
    """At the collection's pixel size, with no-data unlabelled. A photo is returned as it is."""
    if raster.zoomed_shape != raster.shape:
        raster = raster.zoomed()
        objects = annotation.objects
        annotation = replace(
            annotation,
            labels=resize_labels(annotation.labels, raster.shape),
            objects=None if objects is None else resize_labels(objects, raster.shape),
        )
    return raster, without_no_data(raster, annotation)


def without_no_data(raster: Raster, annotation: Annotation) -> Annotation:
    if raster.valid is None:
        return annotation
    return replace(
        annotation,
        labels=np.where(raster.valid, annotation.labels, np.uint16(UNLABELLED)),
        objects=None if annotation.objects is None else annotation.objects * raster.valid,
    )
