"""Labelled images, read as annotation tools save them."""

from superdb.datasets.files import find_images
from superdb.datasets.recognition import read_dataset
from superdb.datasets.sample import Dataset, Entry, Sample, SourceClass
from superdb.datasets.splits import read_name_list

__all__ = [
    "Dataset",
    "Entry",
    "Sample",
    "SourceClass",
    "find_images",
    "read_dataset",
    "read_name_list",
]
