"""A segmenter as one file: a zip of JSON and NumPy arrays, with no image, path or pickle in it."""

import json
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, Self
from zipfile import ZipFile, ZipInfo

import numpy as np

from superdb.core.calibration import Calibration
from superdb.core.errors import SuperdbError
from superdb.core.version import VERSION
from superdb.core.workers import Workers
from superdb.methods.registry import DEFAULT, METHODS, Method, imported_labeller
from superdb.methods.scale import Scale
from superdb.objects.splitting import Norms
from superdb.segmenter.parser import Opener, Parser
from superdb.segmenter.segmenter import Segmenter

FORMAT = 1
_DOCUMENT = "segmenter.json"
_MAX_SHRINKAGE = 50  # of a file that was zipped again; its arrays hardly compress


def write(segmenter: Segmenter, file: IO[bytes]) -> str:
    """Gives the file's hash. The same segmenter gives the same bytes."""
    labeller, arrays = segmenter.learner.exported()
    document = {"format": FORMAT, "version": VERSION, **segmenter.description}
    document |= {"colours": segmenter.colours, "labeller": labeller}
    with ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(_DOCUMENT), json.dumps(document, indent=1))
        for name, array in arrays.items():
            with archive.open(ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return replace(segmenter, labeller=imported_labeller(labeller, arrays)).hash


def read(path: Path) -> Segmenter:
    if not path.is_file():
        raise SuperdbError(f"{path}: no such file. `superdb export FILE` writes a segmenter.")
    with path.open("rb") as file:
        try:
            return _read(path, ZipFile(file))
        except SuperdbError:
            raise
        except Exception as error:  # damage can show as nearly any, in the zip, NumPy or JSON
            raise SuperdbError(
                f"{path}: is damaged, or is not a segmenter ({error}). Copy it again, or write "
                "it again with `superdb export`."
            ) from error


def _read(path: Path, archive: ZipFile) -> Segmenter:
    if sum(each.file_size for each in archive.infolist()) > _MAX_SHRINKAGE * path.stat().st_size:
        raise ValueError("it unpacks to far more than one can hold")
    document = json.loads(archive.read(_DOCUMENT))
    if document["format"] > FORMAT:
        raise SuperdbError(
            f"{path}: was written by superdb {document['version']}, in a later format than this "
            f"one ({VERSION}) reads. Upgrade superdb."
        )
    arrays = {
        name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    return Segmenter(
        DEFAULT,
        METHODS[DEFAULT].defaults.changed(document["settings"]),
        imported_labeller(document["labeller"], arrays),
        Calibration.from_json(document["calibration"]),
        Scale(**document["scale"]),
        {int(id): Norms(**each) for id, each in document["norms"].items()},
        {int(id): name for id, name in document["classes"].items()},
        {int(id): tuple(each) for id, each in document["colours"].items()},
    )


class LoadedSegmenter(Parser):
    """It parses as a collection does, with no database. Open one with `superdb.load`."""

    def __init__(self, path: Path, progress: bool) -> None:
        self._path, self._segmenter, self._workers = path, read(path), Workers(progress=progress)
        self.hash, self.classes = self._segmenter.hash, dict(self._segmenter.classes)
        self.colours = dict(self._segmenter.colours)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        """It holds nothing open."""

    def _opener(self, method: Method, saves: bool) -> Opener:
        if saves or method.name != DEFAULT:
            raise SuperdbError(
                f"{self._path}: a segmenter has only the method {DEFAULT}, and no database to save "
                "to. Leave out --method and --save, or parse with the collection."
            )
        stored = self._segmenter.settings.as_dict()
        settings = method.settings({DEFAULT: stored})
        segmenter = replace(self._segmenter, settings=settings)
        return lambda: nullcontext(segmenter)
