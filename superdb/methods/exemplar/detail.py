"""Chooses the detail at which a collection's images are encoded."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.encoders import patches
from superdb.methods.base import Parameters
from superdb.methods.exemplar.clustering import cut_exemplars, typical_region_areas
from superdb.methods.exemplar.encoding import detail_for, encoder_of
from superdb.methods.exemplar.held_out import Judge, scores_at, scores_by_parts
from superdb.methods.exemplar.pixel_model import PATCH_SHARPNESS
from superdb.methods.exemplar.retrieval import Matches
from superdb.methods.exemplar.sampling import draw_labelled
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.methods.exemplar.upsampling import guide_of
from superdb.store import images, masks
from superdb.store.database import Database
from superdb.vision.regions import is_scribbled
from superdb.vision.resizing import resize_labels

_MEASURED_IMAGES = 60
_TRIED_IMAGES = 5
_TRIED_PIXELS = 8000  # of each
_PATCHES_AN_OBJECT = 4
_MAX_AUTOMATIC_DETAIL = 4
_LEAST_GAIN = 0.03  # in mean IoU, since twice the detail costs four times the time
_RECURRING_SHARE = 0.8


def choose_detail(
    database: Database, options: Parameters, training: Sequence[int], workers: Workers
) -> Parameters:
    """The parameters that `detail_for` reads."""
    if options["detail"]:
        return {"needed_detail": 1}
    sample = training[:_MEASURED_IMAGES]
    surveys = list(workers.map(partial(_survey, database), sample, "measuring objects"))
    chosen = {"needed_detail": _needed_detail(surveys)}
    finer = chosen | {"earned_detail": 2}
    tried = surveys[:_TRIED_IMAGES]
    if _can_tell(tried) and any(
        detail_for(each.shape, options | finer) > detail_for(each.shape, options | chosen)
        for each in tried
    ):
        merit = partial(_held_out_iou, database, sample[:_TRIED_IMAGES], workers)
        usual = merit(options | chosen)
        if usual < 1 - 2 * _LEAST_GAIN and merit(options | finer) > usual + _LEAST_GAIN:
            return finer
    return chosen


@dataclass(frozen=True)
class _Survey:
    shape: tuple[int, ...]
    areas: dict[int, float]  # by class: of a typical object, as a share of the image


def _survey(database: Database, image_id: int) -> _Survey:
    with database.connection() as connection:
        mask = masks.unpack(masks.current_png(connection, image_id) or b"")
    areas = typical_region_areas(mask)
    if is_scribbled(mask):  # a stroke's size says nothing of its object's
        areas = dict.fromkeys(areas, 1.0)
    return _Survey(mask.shape, areas)


def _needed_detail(surveys: list[_Survey]) -> int:
    """Enough for all but the smallest quarter of the classes to span a few patches an object."""
    areas = defaultdict(list)
    for survey in surveys:
        for class_id, area in survey.areas.items():
            areas[class_id].append(area)
    small = np.quantile([np.median(each) for each in areas.values()], 0.25, method="lower")
    needed = np.ceil(np.sqrt(_PATCHES_AN_OBJECT / (small * patches.BUDGET)))
    useful = max(patches.useful_detail(survey.shape) for survey in surveys)
    return int(min(needed, useful, _MAX_AUTOMATIC_DETAIL))


def _can_tell(surveys: list[_Survey]) -> bool:
    """A few images are a fair test only if they show the same classes, as mixed photos don't."""
    counts = Counter(class_id for survey in surveys for class_id in survey.areas)
    recurring = sum(count for count in counts.values() if 2 * count > len(surveys))
    return len(counts) > 1 and recurring >= _RECURRING_SHARE * counts.total()


def _held_out_iou(
    database: Database, sample: Sequence[int], workers: Workers, parameters: Parameters
) -> float:
    """Of the patch scores, with each image scored by the others."""
    task = partial(_encode, database, parameters, workers.threads_each(len(sample)))
    encoded = list(workers.map(task, sample, "choosing the detail"))
    cuts = [cut_exemplars(tokens, mask) for tokens, _, mask in encoded]
    classes = np.unique(np.concatenate([cut.classes for cut in cuts]))
    rows = []
    for number, (tokens, guide, mask) in enumerate(encoded):
        places, weights = draw_labelled(mask, _TRIED_PIXELS, np.random.default_rng(0))
        y, x = np.divmod(places, mask.shape[1])
        if others := cuts[:number] + cuts[number + 1 :]:
            planes = Matches.among(others, tokens, guide).planes(ExemplarSettings())
            scores = scores_at(planes, y, x, mask.shape)
        else:
            scores, _ = scores_by_parts(tokens, guide, mask, y, x)
        table = np.stack([scores.get(each, np.zeros(len(y))) for each in classes], axis=1)
        known = np.isin(mask[y, x], classes)
        labels = np.searchsorted(classes, mask[y, x])
        rows.append((table[known], labels[known], weights[known] / weights.sum()))
    table, labels, weights = map(np.concatenate, zip(*rows))
    judge, logits = Judge(labels, weights, len(classes)), table * PATCH_SHARPNESS
    return judge.mean_iou(logits + judge.boosts(logits))


def _encode(
    database: Database, parameters: Parameters, threads: int, image_id: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    with database.connection() as connection:
        image = images.load_evidence(connection, image_id)
        mask = image.mask
        if (mask == UNLABELLED).all():  # every label lies on no-data
            mask = resize_labels(images.load(connection, image_id).mask, mask.shape)
    grid = patches.patch_grid(mask.shape, detail_for(mask.shape, parameters))
    tokens = encoder_of(parameters, threads).tokens(image.pixels, *grid)
    return tokens, guide_of(image.pixels, grid), mask
