"""Results as files: label images, overlays, segments and pre-annotations."""

from superdb.export.encoding import labels_png, summary_document
from superdb.export.labelme import labelme_document
from superdb.export.writer import OutputWriter, Written

__all__ = [
    "OutputWriter",
    "Written",
    "labelme_document",
    "labels_png",
    "summary_document",
]
