"""The default method's four steps: encode, retrieve, score patches, refine pixels."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.calibration import Calibration
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Adaptation, Raster
from superdb.encoders import weights
from superdb.encoders.protocol import Checkpoint
from superdb.methods.base import Labelling, NoEvidenceError, Query, Reasons
from superdb.methods.exemplar.memory_search import MemorySearch
from superdb.methods.exemplar.patches import upsampling
from superdb.methods.exemplar.patches.clustering import Exemplars, cut_exemplars, query_centres
from superdb.methods.exemplar.patches.retrieval import Matches, Search
from superdb.methods.exemplar.pixels.filters import filter_scales, responses_at
from superdb.methods.exemplar.pixels.held_out import ScoredView, scores_at
from superdb.methods.exemplar.pixels.labelling import PixelStage
from superdb.methods.exemplar.pixels.model import PATCH_SHARPNESS, PixelModel
from superdb.methods.exemplar.pixels.strokes import with_strokes
from superdb.methods.exemplar.pixels.views import sampled
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.methods.scale import Scale
from superdb.vision.resizing import move_point

_LIKENESS_NEIGHBOURS = 10  # since an index may miss the very nearest


def layers_of(encoder: Checkpoint, query: Query) -> np.ndarray:
    grid = query.scale.patch_grid(query.raster.shape)
    return weights.load_encoder(encoder, query.threads).layers(query.raster.rgb, *grid)


@dataclass(frozen=True)
class Findings:
    query: Query
    layers: np.ndarray
    matches: Matches | None
    stages: dict[ExemplarSettings, PixelStage] = field(default_factory=dict)  # of a kept query


@dataclass(frozen=True)
class ExemplarLabeller:
    """A `Learner`."""

    encoder: Checkpoint
    search: Search | None = None  # None in an empty collection
    model: PixelModel | None = None
    digest: str = ""
    stored_strokes: Callable[[], Mapping[int, ScoredView]] = dict  # by image id
    # What unsaved strokes make of the pixel stage and of the exemplars, and whose they replace.
    taught_model: PixelModel | None = None
    taught_exemplars: Sequence[Exemplars] = ()
    replaced: Sequence[int] = ()

    @property
    def _refines(self) -> bool:
        return self.model.choices.refines if self.model else not self.search

    @property
    def _has_masks(self) -> bool:
        return bool(self.model and len(self.model.classes))

    def adapted(
        self, raster: Raster, calibration: Calibration, scale: Scale, threads: int
    ) -> Raster:
        if not (usual := self.model and self.model.usual):
            return raster
        # The same numbers must give the same answer, whatever their type.
        plain = replace(raster, levels=calibration.levels) if calibration.levels else raster
        is_sized = raster.zoom_is_stated or bool(raster.pixel_size and calibration.pixel_metres)
        return usual.adapted(plain, scale, weights.load_encoder(self.encoder, threads), is_sized)

    def gather(self, query: Query, settings: ExemplarSettings) -> Findings:
        layers, image = layers_of(self.encoder, query), query.raster.rgb
        matches = (
            Matches.search(self.search, layers[0], image, query.threads) if self.search else None
        )
        return Findings(query, layers, matches)

    def decide(
        self, found: Findings, settings: ExemplarSettings, with_probabilities: bool
    ) -> Labelling:
        model = self.taught_model or self.model
        if self._refines and len(model.all_classes if model else ()) < (1 if self.search else 2):
            raise NoEvidenceError("exemplars")
        labelling = self._label(found, settings, with_probabilities)
        return replace(labelling, strangeness=self.strangeness(found))

    def _label(
        self, found: Findings, settings: ExemplarSettings, with_probabilities: bool
    ) -> Labelling:
        stage, model = self._pixel_stage(found, settings), self.taught_model or self.model
        leads = {}
        if model and self._refines and not self._has_masks:
            weight = model.blend.patch_weight if found.query.scale.is_fixed else PATCH_SHARPNESS
            leads = {id: weight * each for id, each in self._planes(found, settings).items()}
        fine = (
            stage and model and stage.label(model, leads, found.query.threads, with_probabilities)
        )
        if fine and self._refines:
            return fine
        is_ready = stage and stage.planes and not self.taught_exemplars
        planes = stage.planes if stage and is_ready else self._planes(found, settings)
        sharpness = self.model.blend.patch_weight if self.model else PATCH_SHARPNESS
        planes = upsampling.with_own_colours(planes, found.query.raster.rgb)
        coarse = upsampling.label(planes, found.query.raster.shape, sharpness, with_probabilities)
        return replace(coarse, rims=fine.rims) if fine else coarse

    def explain(self, found: Findings, settings: ExemplarSettings, x: int, y: int) -> Reasons:
        assert found.matches and self.search
        raster, guide = found.query.raster, np.multiply(found.layers.shape[1:], upsampling.SCALE)
        supports = found.matches.supports(settings, *move_point(x, y, raster.shape, tuple(guide)))
        retrieved = dict.fromkeys(found.matches.classes.tolist(), 0.0)
        for support in supports:
            retrieved[support.class_id] += support.weight
        if not (self._refines and self.model and (stage := self._pixel_stage(found, settings))):
            return Reasons(retrieved, supports)
        (responses,) = responses_at(stage.values, np.array([y]), np.array([x]))
        alike = self.search.pixels_like(responses, self.model.scaling.gains)
        return Reasons({}, supports, retrieved_scores=retrieved, pixels=alike)

    def examples(self, found: Findings, settings: ExemplarSettings, mask: np.ndarray) -> Any:
        """Exemplars and a view of pixels, each if saving would make use of it."""
        stage, raster = self._pixel_stage(found, settings), found.query.raster
        if stage and self._refines:  # even with no strokes, so that all is ready for the first
            seen = stage.values, found.layers, raster.rgb, stage.responses_at
            view = sampled(0, raster.whole, Annotation(mask), raster.valid, True, *seen)
        if mask.min() == UNLABELLED:
            return None
        if not (stage and self._refines):
            return cut_exemplars(found.layers[0], mask), None
        scored = ScoredView(view, scores_at(view, stage.planes), np.zeros_like(view.y), np.nan)
        return None if self._has_masks else cut_exemplars(found.layers[0], mask), scored

    def taught(self, examples: Sequence[Any], replaced: Sequence[int]) -> ExemplarLabeller:
        cuts, views = ([each[n] for each in examples if each[n]] for n in (0, 1))
        digest, model = f"{self.digest} and unsaved strokes", self.model
        taught = replace(self, digest=digest, taught_exemplars=cuts, replaced=replaced)
        if not self._refines:
            return taught
        views += [view for id, view in self.stored_strokes().items() if id not in replaced]
        if not views:
            return replace(taught, model=model and replace(model, correction=None))
        return replace(taught, taught_model=with_strokes(model if self._has_masks else None, views))

    def parts(self, found: Sequence[Findings], count: int) -> np.ndarray:
        tokens = [each.layers[0].reshape(-1, self.encoder.width) for each in found]
        return query_centres(np.vstack(tokens), count)

    def strangeness(self, found: Findings) -> float:
        if not (found.matches and self.model and (usual := self.model.usual)):
            return 0
        unlike = usual.strangeness(found.matches.distance, found.layers[0, ..., 0].size)
        return max(unlike, (found.query.raster.adaptation or Adaptation()).strangeness)

    def likeness(self, parts: np.ndarray) -> np.ndarray:
        assert self.search
        nearest = self.search.nearest(parts, _LIKENESS_NEIGHBOURS).found.embeddings
        return (parts @ nearest.T).max(axis=1, initial=0)

    def exported(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        assert self.search
        kept, model, digest = self.search.in_memory(), self.model, self.digest
        if kept.embeddings.dtype != np.float16:  # rounded, so it is another segmenter
            digest += hashlib.sha256(kept.embeddings.data).hexdigest()
        encoder = self.encoder.sha256, self.encoder.width
        document = {"encoder": encoder, "digest": digest, "model": model and model.summary}
        return document, vars(kept) | (model.as_arrays(with_rehearsal=False) if model else {})

    def _planes(self, found: Findings, settings: ExemplarSettings) -> dict[int, np.ndarray]:
        matches, added = found.matches, self.taught_exemplars
        if matches is None:
            if not added:
                return {}
            matches = Matches.among(added, found.layers[0], found.query.raster.rgb)
        elif added:
            joined = [
                each.joined(added, self.replaced, self._has_masks) for each in matches.neighbours
            ]
            matches = replace(matches, neighbours=joined)
        return matches.planes(settings, found.query.threads)

    def _pixel_stage(self, found: Findings, settings: ExemplarSettings) -> PixelStage | None:
        model, query = self.model, found.query
        if not (self._refines or (model and model.rim_network)):
            return None
        if settings in found.stages:
            return found.stages[settings]
        values = query.raster.values
        if model and len(filter_scales(values.shape[2])) != len(model.scaling.gains):
            return None  # fitted before the collection's bands changed
        planes = (
            replace(self, taught_exemplars=())._planes(found, settings) if self._has_masks else {}
        )
        stage = PixelStage(model, values, found.layers, planes, {} if query.is_kept else None)
        return found.stages.setdefault(settings, stage) if query.is_kept else stage


def imported(document: dict[str, Any], arrays: dict[str, np.ndarray]) -> ExemplarLabeller:
    """From what `exported` gave."""
    search = MemorySearch(*(arrays[each.name] for each in fields(MemorySearch)))
    model = document["model"] and PixelModel.of(document["model"], arrays)
    encoder = weights.with_digest(*document["encoder"])
    return ExemplarLabeller(encoder, search, model, document["digest"])
