"""Where the data, the databases and the recorded results of a benchmark run live."""

import json
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import superdb
from benchmarks.measuring import machine
from superdb.collection import Collection
from superdb.evaluation.metrics import Evaluation
from superdb.formats import Dataset, read_dataset

log = logging.getLogger("benchmarks")
DATA_SETS = {"siftflow": "SIFT Flow", "voc2007": "VOC 2007"}


@dataclass(frozen=True)
class Bench:
    data: Path  # holds the data sets of docs/accuracy.md
    work: Path
    is_brief: bool = False

    def result(self, measure: Callable[..., Any], *arguments: Any) -> Any:
        """Measured once and kept in WORK/results, so a long run can resume."""
        path = self.work / "results" / f"{'-'.join(map(str, (measure.__name__, *arguments)))}.json"
        if not path.exists():
            log.info("Measuring %s", path.stem)
            path.parent.mkdir(parents=True, exist_ok=True)
            record = {"machine": machine(), "result": measure(self, *arguments)}
            path.write_text(json.dumps(record))
        return json.loads(path.read_text())["result"]

    def open(self, name: str, *builds: str) -> Collection:
        """A whole data set's database, with those builds, kept for later runs."""
        collection = superdb.open(self.work / name)
        if missing := [each for each in builds if each not in collection.info()["builds"]]:
            collection.ingest(self.data / name, builds=missing)
        return collection

    @contextmanager
    def scratch(self, copy_of: str | None = None, *builds: str) -> Iterator[Collection]:
        """A throwaway collection: an empty one, or a copy of a data set's with those builds."""
        with TemporaryDirectory(prefix="scratch-", dir=self.work) as folder:
            if copy_of:
                with self.open(copy_of, "exemplars", *builds) as original:
                    original.keep_running(False)
                shutil.copytree(self.work / copy_of, folder, dirs_exist_ok=True)
            with superdb.open(folder) as collection:
                for name in collection.info()["builds"].keys() - {"exemplars", *builds}:
                    collection.drop_build(name)
                yield collection

    def dataset(self, name: str) -> Dataset:
        return read_dataset(self.data / name)

    def names(self, name: str, split: str) -> list[str]:
        """In an order as good as random, and the same on every run."""
        with self.open(name, "exemplars") as collection:
            query = "SELECT name FROM images WHERE split = %s ORDER BY pixel_sha256, name"
            return [row["name"] for row in collection.sql(query, [split])]

    def test_photos(self, name: str) -> list[Path]:
        return [self.photos[each] for each in self.names(name, "test")]

    def part(self, name: str, images: Sequence[str]) -> Dataset:
        whole, wanted = self.dataset(name), set(images)
        return replace(whole, entries=[e for e in whole.entries if e.annotation.stem in wanted])

    @cached_property
    def photos(self) -> dict[str, Path]:
        return {path.stem: path for name in DATA_SETS for path in (self.data / name).rglob("*.jpg")}


def rates(evaluation: Evaluation) -> list[float]:
    return [evaluation.pixel_accuracy, evaluation.class_accuracy, evaluation.mean_iou]
