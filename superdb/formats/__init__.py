"""Labelled images, read and written as annotation tools save them.

Each format is a module here, and a line in `registry`. What formats share is in the subpackages.
"""

from superdb.formats.classes.ignoring import is_ignored
from superdb.formats.folder.files import LABELS_ENDING, OVERLAY_ENDING, SHEET_ENDING, is_image
from superdb.formats.folder.names import BACKGROUND, class_name
from superdb.formats.folder.splits import read_name_list
from superdb.formats.masks import embedded_names
from superdb.formats.recognition import find_images, read_dataset
from superdb.formats.registry import WRITTEN_FORMATS, read_back
from superdb.formats.sample import Dataset, Entry, Sample, SourceClass

__all__ = [
    "BACKGROUND",
    "LABELS_ENDING",
    "OVERLAY_ENDING",
    "SHEET_ENDING",
    "WRITTEN_FORMATS",
    "Dataset",
    "Entry",
    "Sample",
    "SourceClass",
    "class_name",
    "embedded_names",
    "find_images",
    "is_ignored",
    "is_image",
    "read_back",
    "read_dataset",
    "read_name_list",
]
