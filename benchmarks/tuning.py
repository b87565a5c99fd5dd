"""Scores the pixel stage on validation images, for those who change it. It never sees a test image.

python -m benchmarks.tuning --data DIR --work DIR [--confirm] [--strokes]

What the stage learns from is kept in WORK/tuning, so a run only fits and scores. Delete that
folder after a change to the encoder, the filters, the copies or the patch scores.
"""

import argparse
import pickle
from pathlib import Path

import numpy as np

from benchmarks import fine_sets
from benchmarks.bench import Bench
from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.methods.exemplar import panel
from superdb.methods.exemplar.pixels.held_out import ScoredView, scored_by_others
from superdb.methods.exemplar.pixels.learning import as_pixels, fit_model
from superdb.methods.exemplar.pixels.strokes import with_strokes
from superdb.methods.exemplar.sql_search import SqlSearch
from superdb.store import builds, images

CHOOSING = ("vessels", "neurons", "aerial", "particles", "roots", "steel")
_DRAWS = 2


def _prepare(bench: Bench, name: str, labels: str, draw: int, file: Path) -> None:
    """Draw 0 learns from the training images. Draw 1 swaps them with five validation ones."""
    train, val = (fine_sets.split(bench, name, part) for part in ("train", "val"))
    taught, scored = (val[:5], train + val[5:]) if draw else (train, val)
    if labels == "strokes":
        taught = [fine_sets.with_strokes(bench, name, each) for each in taught]
    with bench.scratch() as collection:
        for split, pairs in (("val", scored), ("train", taught)):
            with fine_sets.as_folder(bench, name, pairs) as folder:
                collection.ingest(folder, split=split, builds="exemplars")
        database = collection._database
        with builds.reading(database, "exemplars") as build, database.connection() as connection:
            ids = tuple(images.labelled(connection, images.TRAIN))
            chosen = panel.Panel((), ids) if labels == "strokes" else panel.Panel(ids, ())
            found = panel.scored_views(database, build, Workers(), chosen, ids, ())
            views = [each for own in found.values() for each in own]
            stored = [
                images.load_evidence(connection, n) for n in images.labelled(connection, "val")
            ]

            def score(image: images.StoredImage) -> ScoredView:
                (view,) = panel.viewer(build, image, 1).views(range(1))
                return scored_by_others(view, SqlSearch(database, build, ()), 0)

            file.write_bytes(pickle.dumps((views, list(Workers().map(score, stored, "scoring")))))


def _score(file: Path) -> tuple[float, float]:
    """IoU, and the worst error in the area of a class that has over 1% of the pixels."""
    views, scored = pickle.loads(file.read_bytes())
    model = with_strokes(None, views) if views[0].view.is_strokes else fit_model(views, True)
    count = (
        max(*model.all_classes, *(c for s in scored for c in set(s.view.classes) - {UNLABELLED}))
        + 1
    )
    counts = np.zeros((count, count))
    for each in scored:
        inputs = as_pixels(each, model.classes, model.scaling, model.classes).inputs
        odds = model.correction.at(inputs) if model.correction else model.odds(inputs)
        for place, id in enumerate(model.all_classes if model.correction else ()):
            odds[:, place] += model.blend.patch_weight * each.scores.get(id, 0)
        guess, known = np.array(model.all_classes)[odds.argmax(axis=1)], each.view.weights > 0
        counts += fine_sets.confusion(
            each.view.classes[known], guess[known], count, each.view.weights[known]
        )
    true = counts.sum(axis=1)
    errors = np.abs(counts.sum(axis=0) - true) / np.maximum(true, 1)
    return fine_sets.iou(counts), errors[true > 0.01 * true.sum()].max()


def scores(bench: Bench, names: list[str], labels: str) -> np.ndarray:
    """(sets, draws, 2), as `_score` gives them."""
    (folder := bench.work / "tuning").mkdir(parents=True, exist_ok=True)
    files = {(n, d): folder / f"{n}-{labels}-{d}.pickle" for n in names for d in range(_DRAWS)}
    for (name, draw), file in files.items():
        if not file.exists():
            _prepare(bench, name, labels, draw, file)
    found = list(Workers().map(_score, list(files.values()), "fitting"))
    return np.reshape(found, (len(names), _DRAWS, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--confirm", action="store_true", help="on the other six sets")
    parser.add_argument("--strokes", action="store_true")
    options = parser.parse_args()
    names = [each for each in fine_sets.SETS if (each in CHOOSING) != options.confirm]
    bench = Bench(options.data.resolve(), options.work.resolve())
    iou, errors = 100 * scores(bench, names, "strokes" if options.strokes else "5").transpose(
        2, 0, 1
    )
    for name, own, wrong in zip(names, iou, errors):
        print(f"{name:10} IoU {own.round(1)}, areas off by {wrong.round()}%")
    print(f"Mean IoU {iou.mean():.2f}; areas within 15% on {(errors < 15).mean():.0%}")


if __name__ == "__main__":
    main()
