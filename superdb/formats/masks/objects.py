"""Masks that number single objects, all of one class."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.formats.assembly import assemble
from superdb.formats.classes.numbering import number_classes
from superdb.formats.folder.names import class_name
from superdb.formats.masks.files import read_mask
from superdb.formats.masks.sets import Pair
from superdb.formats.sample import Dataset, Entry, Sample, SourceClass


def dataset_of_objects(pairs: Sequence[Pair], name: str, ignore: Sequence[str]) -> Dataset:
    named = number_classes({SourceClass(class_name(name)): 1}, None, ignore)

    def read(pair: Pair) -> Sample:
        objects = read_mask(pair.mask).codes.astype(np.int32)
        labels = np.where(objects, named.value_of(name), 0 if 0 in named.classes else UNLABELLED)
        sample = assemble(pair.image, labels.astype(np.uint16), pair.mask, pair.split)
        return replace(sample, annotation=replace(sample.annotation, objects=objects))

    entries = [Entry(pair.mask, partial(read, pair)) for pair in pairs]
    return Dataset("images and numbered objects", named.classes, entries, named.unlabelled)
