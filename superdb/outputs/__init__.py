"""Results as files: label images, overlays, segments and pre-annotations."""

from superdb.outputs.pre_annotations import labelme_document
from superdb.outputs.result_files import labels_png, summary_document
from superdb.outputs.writer import OutputWriter, Written

__all__ = [
    "OutputWriter",
    "Written",
    "labelme_document",
    "labels_png",
    "summary_document",
]
