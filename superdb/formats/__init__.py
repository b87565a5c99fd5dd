"""Labelled images, read as annotation tools save them."""

from superdb.formats.files import find_images
from superdb.formats.recognition import read_dataset
from superdb.formats.sample import Dataset, Entry, Sample, SourceClass
from superdb.formats.splits import read_name_list

__all__ = [
    "Dataset",
    "Entry",
    "Sample",
    "SourceClass",
    "find_images",
    "read_dataset",
    "read_name_list",
]
