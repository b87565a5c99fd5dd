"""A stroke holds where it is, changes the rest only as far as it earns, and saves as it showed."""

import numpy as np
import pytest
import tifffile
from nuclei import nuclei, write_nuclei
from PIL import Image

from superdb import UNLABELLED
from superdb.vision.painting import Mark
from superdb.workflows import build

PIXELS, NUMBERS = nuclei(50)
GROUND, CELL = 0, 1


def stroke(label, *points, size=2, plane=0):
    return Mark(f"{label} {points} {plane}", plane, label, points, size)


def middle(number, numbers=NUMBERS):
    return tuple(np.argwhere(number == numbers).mean(axis=0)[::-1].tolist())


def shown(canvas, edits=(), plane=0):
    return canvas.results.outcome(plane, canvas.raster.whole, edits, "exemplar").numbered


@pytest.mark.parametrize("exposure", [1, 0.4])
def test_strokes_beside_masks(empty, tmp_path, exposure):
    empty.ingest(write_nuclei(tmp_path / "train", range(3)), objects="cell", builds="exemplars")
    Image.fromarray((PIXELS * exposure).astype(np.uint8)).save(file := tmp_path / "field.png")
    canvas = empty.canvas(file, file.name)
    before = shown(canvas)
    assert np.array_equal(
        shown(canvas, [stroke(UNLABELLED, (48, 5), (48, 40))]).labels, before.labels
    )

    # Ground right through a cell: the hardest stroke to tell from the cells that it must spare.
    x, y = middle(1)
    edits = [stroke(GROUND, (x - 9, y), (x + 9, y)), stroke(CELL, middle(5), size=4)]
    after = shown(canvas, edits)
    assert after.labels[round(y - 0.5), round(x)] == GROUND
    assert (after.labels[NUMBERS > 1] == before.labels[NUMBERS > 1]).mean() > 0.95
    canvas.save(edits)
    assert (shown(canvas).labels == after.labels).mean() > 0.998
    assert np.array_equal(empty.parse(file).objects, shown(canvas).objects)

    # A class that no mask has is learned too.
    other = [stroke(empty.add_class("mitotic"), middle(n), size=12) for n in (3, 4)]
    after = shown(canvas, other)
    assert (after.labels[np.isin(NUMBERS, (3, 4))] == other[0].label).mean() > 0.5
    canvas.save(other)
    assert (shown(canvas).labels == after.labels).mean() > 0.99


def test_strokes_alone_on_a_stack(empty, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "DEFAULT_BUILDS", ("exemplars",))
    slices, numbers = zip(*map(nuclei, (50, 51, 52)))
    stack = np.stack(slices).astype(np.uint16) * 9
    tifffile.imwrite(file := tmp_path / "film.tif", stack, imagej=True, metadata={"axes": "TYX"})
    ground, cell = map(empty.add_class, ("background", "cell"))
    canvas = empty.canvas(file, file.name)
    edits = [stroke(cell, middle(n), size=8) for n in (1, 3, 6)]
    edits += [stroke(ground, (48, 5), (48, 90)), stroke(ground, (5, 48), (90, 48), plane=1)]
    previews = [shown(canvas, edits, plane).labels for plane in range(3)]
    canvas.save(edits)
    for plane, labels in enumerate(previews):
        assert (shown(canvas, (), plane).labels == labels).mean() > 0.98
        assert ((labels == cell) == (numbers[plane] > 0)).mean() > 0.85


def test_a_cut_teaches_masks_of_classes_to_part_cells(empty, tmp_path):
    folder = write_nuclei(tmp_path / "train", range(3))
    for mask in (folder / "instances").rename(folder / "masks").iterdir():
        Image.fromarray((np.asarray(Image.open(mask)) > 0).astype(np.uint8)).save(mask)
    (folder / "classes.txt").write_text("background\ncell\n")
    empty.ingest(folder, builds="exemplars")
    Image.fromarray(PIXELS).save(file := tmp_path / "field.png")
    canvas, other = empty.canvas(file, file.name), nuclei(51)[0]
    assert empty.parse(other).objects.max() == 4
    outcome, cuts = canvas.results.outcome(0, canvas.raster.whole, (), "exemplar"), []
    for first in (1, 3, 5, 7):
        one, two = np.array([middle(first), middle(first + 1)])
        across = (two - one)[::-1] * [1.6, -1.6]
        line = stroke(CELL, *(tuple((one + two) / 2 + side * across) for side in (1, -1)), size=1)
        cuts.append(canvas.results.mend("cut", line, outcome))
    canvas.save(cuts)
    assert empty.parse(other).objects.max() > 5
