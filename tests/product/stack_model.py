"""People label the cells of a stack at random, in files and in superdb, beside a plain model."""

from contextlib import nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pytest
import tifffile
from label_model import Killed, killed_after

from superdb import UNLABELLED, ConflictError
from superdb.core.annotation import Annotation
from superdb.formats.images.opening import open_raster
from superdb.workflows.labels.guesses import record

NAMES = ["background", "cell", "dividing"]
SLICES, CELLS, WIDTH, SHAPE = 4, 3, 12, (28, 40)


@dataclass(frozen=True)
class Cell:
    """The cells of a slice touch, side by side. A cut parts one along a column."""

    height: int = 14
    cut: int = 0
    kind: int = 1


def drawn(cells, top=2):
    """Labels and objects."""
    labels, objects = np.zeros(SHAPE, np.uint16), np.zeros(SHAPE, np.int32)
    for number, cell in enumerate(cells or ()):
        box = np.s_[top : top + cell.height, 2 + WIDTH * number : 2 + WIDTH * (number + 1)]
        labels[box], objects[box] = cell.kind, 2 * number + 1
        objects[box][:, : cell.cut] += 1
    return labels, objects


def partition(objects):
    """Whatever the numbers."""
    _, firsts, places = np.unique(objects, return_index=True, return_inverse=True)
    return np.where(objects > 0, firsts[places], -1).tolist()


class StackSimulation:
    """Each of `filed`, `said` and `stored` has a list of cells for each slice, or None."""

    def __init__(self, db, folder, seed):
        self.db, self.root, self.random = db, folder, np.random.default_rng(seed)
        self.folder, self.done, self.guess = folder / "data", [], None
        self.filed = [[Cell()] * CELLS for _ in range(SLICES)]
        self.said, self.stored = [None] * SLICES, [None] * SLICES
        self.touched = set()  # slices with a correction that the file lacks
        light = 40 + 150 * (drawn(self.filed[0])[0] > 0)
        pixels = self.random.normal(light, 5, (SLICES, *SHAPE)).astype(np.uint8)
        self.write("images", pixels)
        (self.folder / "classes.txt").write_text("\n".join(NAMES))
        self.save_files(map(drawn, self.filed))

    def run(self, steps):
        weights = {"ingest": 5, "edit_file": 4, "erase": 1, "correct": 5, "clash": 1}
        weights |= {"parse": 1, "copy_guess_over": 2, "move": 1}
        kinds = [kind for kind, weight in weights.items() for _ in range(weight)]
        for kind in ["ingest", *self.random.choice(kinds, steps).tolist()]:
            getattr(self, kind)()
            self.done.append(kind)
            for number, cells in enumerate(self.stored):
                found, (labels, objects) = self.db.image(f"s_z{number}").annotation, drawn(cells)
                assert (found.labels == (labels if cells else UNLABELLED)).all(), self.done
                assert partition(found.objects) == partition(objects), self.done
        return self.done

    def write(self, kind, array):
        (self.folder / kind).mkdir(parents=True, exist_ok=True)
        options = {"photometric": "minisblack", "metadata": {"axes": "ZYX"}}
        tifffile.imwrite(self.folder / kind / "s.tif", array, **options)

    def save_files(self, slices):
        """Each saving numbers the objects anew."""
        labels, objects = map(np.array, zip(*slices))
        numbers = np.append(0, 1 + self.random.choice(2**31 - 1, 2 * CELLS, replace=False))
        self.write("masks", labels.astype(np.uint8))
        self.write("instances", numbers[objects].astype(np.int32))

    def pick(self, slices):
        number = self.random.choice([n for n, cells in enumerate(slices) if cells])
        return number, self.random.integers(CELLS)

    def take(self):
        if self.random.random() < 0.3:
            with suppress(Killed), killed_after(int(self.random.geometric(1 / 60))):
                return self.db.ingest(self.folder)
            self.done.append("kill")
        return self.db.ingest(self.folder)

    def ingest(self):
        for number, (now, before) in enumerate(zip(self.filed, self.said)):
            if not (now and before):
                self.stored[number] = deepcopy(now)
                continue
            for place, (new, old) in enumerate(zip(now, before)):
                news = {key: value for key, value in vars(new).items() if value != vars(old)[key]}
                self.stored[number][place] = replace(self.stored[number][place], **news)
        self.said = deepcopy(self.filed)
        report = self.take()
        assert not (report.problems or report.conflicts), (report.conflicts, self.done)

    def edit_file(self):
        """The file changes a cell's height, which also undoes earlier changes of it."""
        number, place = self.pick(self.filed)
        cell = self.filed[number][place]
        if (
            cell == replace(self.stored[number][place], cut=cell.cut)
            if self.stored[number]
            else True
        ):
            self.filed[number][place] = replace(cell, height=int(self.random.integers(13, 16)))
            self.save_files(map(drawn, self.filed))

    def erase(self):
        """Or labels again a slice that was erased."""
        number = int(self.random.integers(SLICES))
        others = any(cells for n, cells in enumerate(self.filed) if n != number)
        if others and number not in self.touched and self.filed[number] == self.said[number]:
            self.filed[number] = None if self.filed[number] else [Cell()] * CELLS
            self.save_files(map(drawn, self.filed))

    def correct(self):
        """A cut or a join comes with numbers. Another class or height comes with labels alone."""
        number, place = self.pick(self.stored)
        cell, change = self.stored[number][place], self.random.choice(["cut", "kind", "height"])
        if self.filed[number] != self.said[number]:
            return
        values = {"cut": 4 - min(cell.cut, 4), "kind": 3 - cell.kind, "height": cell.height + 1}
        if cell.height < 20:
            self.stored[number][place] = replace(cell, **{change: values[change]})
            labels, objects = drawn(self.stored[number])
            self.db.relabel(f"s_z{number}", labels, objects=objects if change == "cut" else None)
            self.touched.add(number)

    def clash(self):
        """Two people cut one cell, from the same revision."""
        number, place = self.pick(self.stored)
        if self.stored[number][place].cut or self.filed[number] != self.said[number]:
            return
        base, cuts = self.db.image(f"s_z{number}").revision, (4, self.random.choice([3, 4]))
        for cut in cuts:
            cells = list(self.stored[number])
            cells[place] = replace(cells[place], cut=cut)
            labels, objects = drawn(cells)
            with pytest.raises(ConflictError) if cut != 4 else nullcontext():
                self.db.relabel(f"s_z{number}", labels, objects=objects, base=base)
        self.stored[number][place] = replace(self.stored[number][place], cut=4)
        self.touched.add(number)

    def parse(self):
        """A guess finds nothing in some slices, and shares hardly a border with the labels."""
        cells = [Cell(int(each)) for each in self.random.integers(2, 5, CELLS)]
        self.guess = [drawn(cells * bool(self.random.random() < 0.7), 23) for _ in range(SLICES)]
        stack = open_raster(self.folder / "images/s.tif")
        for number, (labels, objects) in enumerate(self.guess):
            guess = Annotation(labels, dict(enumerate(NAMES)), objects)
            record(self.db._database, stack.plane(number).read(), guess)

    def copy_guess_over(self):
        if self.guess:
            self.save_files(self.guess)
            assert self.take().left_out, self.done
            self.save_files(map(drawn, self.filed))

    def move(self):
        self.folder = self.folder.rename(self.root / f"data{self.random.integers(10**9)}")
