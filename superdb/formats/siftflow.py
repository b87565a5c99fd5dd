"""SIFT Flow, as packaged for SuperParsing: one MATLAB file of labels for each image."""

import io
from functools import partial
from pathlib import Path

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.formats.assembly import assemble
from superdb.formats.base import Found, Request
from superdb.formats.classes.ignoring import drop_ignored
from superdb.formats.classes.lists import read_class_list
from superdb.formats.folder.files import is_image
from superdb.formats.folder.pairing import pair_up
from superdb.formats.folder.splits import SplitLists
from superdb.formats.images.decoding import read_file
from superdb.formats.sample import Dataset, Entry, Sample, SourceClass


def find(request: Request) -> list[Found]:
    found = [
        Found(f"SIFT Flow in {folder.parent}", partial(_read, request, folder.parent, labels))
        for folder in request.folders_named("SemanticLabels")
        if (labels := [file for file in request.below(folder) if file.suffix.lower() == ".mat"])
    ]
    request.claimed.update(request.files if found else ())
    return found


def _read(request: Request, root: Path, label_files: list[Path]) -> Dataset:
    files = request.below(root)
    # Below Images and SemanticLabels, the folders are the same.
    pairing = pair_up(
        list(filter(is_image, files)), label_files, lambda file: file.relative_to(root).parts[1:-1]
    )
    test_list = SplitLists(file for file in files if file.name.casefold() == "testset1.txt")
    names = _first_names(label_files)
    classes = {value: SourceClass(name) for value, name in enumerate(names, 1)}
    if request.classes:
        listed = read_class_list(request.classes).classes
        if listed.keys() - {0} != classes.keys():
            raise SuperdbError(
                f"{request.classes}: must name the values 1 to {len(names)} that the labels hold. "
                "Write lines such as `awning,1`, or leave out --classes."
            )
        classes = {value: listed[value] for value in classes}
    classes, unlabelled = drop_ignored(classes, request.ignore, ["value 0"])
    lookup = np.array([v if v in classes else UNLABELLED for v in range(len(names) + 1)], np.uint16)

    def read_sample(image: Path, path: Path) -> Sample:
        values, own_names = _read_labels(path)
        if own_names != names:
            raise SuperdbError(
                f"{path}: names other classes than the other files. Save it with the same `names`."
            )
        split = test_list.split_of(image) or ("train" if test_list else None)
        return assemble(image, lookup[values], path, split)

    entries = [
        Entry(labels[0], partial(read_sample, image, labels[0]))
        for image, labels in pairing.masks_of.items()
    ]
    return pairing.report_to(Dataset("SIFT Flow", classes, entries, unlabelled))


def _first_names(label_files: list[Path]) -> list[str]:
    for path in label_files[:-1]:
        try:
            return _read_labels(path)[1]
        except SuperdbError:
            continue  # reported when its entry is read
    return _read_labels(label_files[-1])[1]


def _read_labels(path: Path) -> tuple[np.ndarray, list[str]]:
    from scipy.io import loadmat  # slow to import

    data = read_file(path)
    try:
        variables = loadmat(io.BytesIO(data), variable_names=["S", "names"])
        names = [str(np.squeeze(name)).strip() for name in variables["names"].ravel()]
        values = np.ascontiguousarray(variables["S"], np.int32)
        if values.ndim != 2 or not 0 <= values.min() <= values.max() <= len(names):
            raise ValueError("`S` holds values that have no name")
    except Exception as error:  # SciPy's reader raises many types
        raise SuperdbError(
            f"{path}: is not a MATLAB file with labels `S` and their `names` ({error}). "
            "Copy it again."
        ) from error
    return values, names
