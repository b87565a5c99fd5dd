"""Works out what an annotation file was drawn over, and so which part of it is news.

Its base is one of: what the same file said before, what a copy of it said, a guess that superdb
wrote, or a revision of the stored mask. A file with none of these is an independent opinion.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED
from superdb.store import classes, masks
from superdb.store.database import Connection
from superdb.store.drawings import Drawing, Reading
from superdb.store.masks import Mask
from superdb.vision.differences import Difference, borders, differ_by_rounding, renumbered_like
from superdb.workflows.labels.revisions import Proposal

_TOUCH = 0.01  # of the pixels
_SHARED_BORDERS = 0.5  # a file that has less of a mask's borders than this was drawn apart from it


@dataclass(frozen=True)
class File:
    """An annotation as it was read, with what its values mean today."""

    annotation: Annotation  # in the file's own values
    names: Mapping[int, str]  # by value, of those that it holds
    class_ids: Mapping[int, int]  # by value
    background: int | None  # the class id of what drawing tools leave undrawn
    succession: np.ndarray
    has_only_numbers: bool  # of objects, and no classes
    is_of_shapes: bool

    def meanings(self, earlier: Mapping[str, int]) -> dict[str, int]:
        """A name keeps the class that it stood for before, even if another has the name now."""
        return {name: earlier.get(name, self.class_ids[v]) for v, name in self.names.items()}

    def in_class_ids(self, earlier: Mapping[str, int]) -> Annotation:
        meanings = self.meanings(earlier)
        table = np.full(UNLABELLED + 1, UNLABELLED, np.uint16)
        table[list(self.names)] = [meanings[name] for name in self.names.values()]
        labels, objects = table[self.annotation.labels], self.annotation.objects
        if objects is not None:
            objects = np.where(labels == UNLABELLED, 0, objects)
        return replace(self.annotation, labels=labels, objects=objects)

    def drawing(self, earlier: Mapping[str, int]) -> Drawing:
        drawn = self.in_class_ids(earlier)
        packed = masks.pack(drawn.labels), masks.pack_objects(drawn.objects)
        return Drawing(*packed, self.meanings(earlier))


@dataclass(frozen=True)
class Base:
    """Something that a file may have been drawn over, beside the file read in its terms."""

    file: Annotation
    annotation: Annotation
    meanings: dict[str, int] = field(default_factory=dict)
    guessed_at: datetime | None = None  # None unless it is a guess
    stored: Mask | None = None  # where it is a revision

    @classmethod
    def of_reading(cls, file: File, reading: Reading) -> Base:
        drawing = reading.drawing
        return cls(file.in_class_ids(drawing.meanings), drawing.unpacked(), drawing.meanings)

    @classmethod
    def of_guess(cls, file: File, drawing: Drawing, when: datetime, ignoring: bool) -> Base:
        now, guess = file.in_class_ids(drawing.meanings), drawing.unpacked()
        # The reader fills in the background and leaves out ignored classes. Neither is an edit.
        no_edit = (guess.labels == UNLABELLED) & (now.labels == file.background)
        no_edit |= ignoring & (now.labels == UNLABELLED)
        if file.has_only_numbers and guess.objects is not None and now.objects is not None:
            # Such a file shows no speck, and --objects gives all that it shows one class.
            no_edit |= (guess.objects > 0) == (now.objects > 0)
            objects: np.ndarray | None = guess.objects
        else:
            objects = now.objects if guess.objects is None else np.where(no_edit, 0, guess.objects)
        guess = Annotation(np.where(no_edit, now.labels, guess.labels), objects=objects)
        # A tool that rounds its shapes' corners on saving has edited nothing.
        if file.is_of_shapes and _is_rounded(guess, now):
            guess = now
        return cls(now, guess, drawing.meanings, when)

    @classmethod
    def of_mask(cls, file: File, mask: Mask) -> Base:
        return cls(file.in_class_ids({}), mask.annotation, stored=mask)

    @cached_property
    def edit(self) -> Difference:
        return Difference.between(self.annotation, self.file)

    @cached_property
    def _borders(self) -> tuple[int, int, int]:
        """How many the file has, how many the base has, and how many both."""
        own, base = borders(self.file.labels), borders(self.annotation.labels)
        return int(own.sum()), int(base.sum()), int((own & base).sum())

    @property
    def distance(self) -> tuple[int, int]:
        own, base, shared = self._borders
        return own + base - 2 * shared, int(self.edit.relabelled.sum())

    @property
    def is_related(self) -> bool:
        own, base, shared = self._borders
        if not shared:  # a plain mask is like any other, and only a touch shows that it was used
            is_touched = self.guessed_at and own and self.edit.relabelled.mean() < _TOUCH
            return bool(is_touched and not base) or not self.edit
        return shared >= _SHARED_BORDERS * min(own, base)


def _is_rounded(guess: Annotation, now: Annotation) -> bool:
    if not differ_by_rounding(guess.labels, now.labels):
        return False
    if guess.objects is None or now.objects is None:
        return True
    return differ_by_rounding(guess.objects, renumbered_like(guess.objects, now.objects))


def find_base(
    connection: Connection,
    image_id: int,
    file: File,
    own: tuple[Reading, datetime] | None,
    copies: Sequence[Reading],
    others: Sequence[Reading],
    guesses: Sequence[Base],
    is_namesake: bool,
) -> Base:
    """`own` is the file's last reading, `copies` are those that it may descend from, and `others`
    are the rest. `is_namesake` is false for a photo that is met under a second name.
    """
    if own:
        last = Base.of_reading(file, own[0])
        exact = [each for each in (last, *guesses) if not each.edit]
        # A guess, edited or not, may have been saved over the file.
        older = [each.drawing for each in (*copies, *others) if each != own[0]]
        rivals = [each for each in _related(guesses) if not _is_undoing(last, each, own[1], older)]
        return _nearest(exact or [last, *rivals])
    earlier = [Base.of_reading(file, each) for each in (*copies, *others)]
    if exact := [each for each in (*earlier, *guesses) if not each.edit]:
        return exact[0]
    earlier = earlier[: len(copies)]
    related = _related([*earlier, *guesses])
    if is_namesake and not earlier and not others:
        numbers = [number for number, *_ in reversed(masks.revisions(connection, image_id))]
        stored = (Base.of_mask(file, masks.load(connection, image_id, each)) for each in numbers)
        related = _related(stored) + related
    if related:
        return _nearest(related)
    # Labelled anew, it replaces what the last file said. Failing that, it replaces nothing.
    return earlier[0] if earlier else Base.of_mask(file, Mask.blank(file.annotation.labels.shape))


def _is_undoing(last: Base, guess: Base, read_at: datetime, older: Sequence[Drawing]) -> bool:
    """Whether the file was this guess with edits already, and now has only fewer of those."""
    if guess.guessed_at and guess.guessed_at > read_at:
        return False
    steps = [
        Base(last.annotation, each).distance
        for each in (guess.annotation, *(d.unpacked() for d in older))
    ]
    return steps[0] == min(steps) and not (guess.edit.relabelled & last.edit.relabelled).any()


def _related(bases: Iterable[Base]) -> list[Base]:
    return [each for each in bases if each.is_related]


def _nearest(bases: Sequence[Base]) -> Base:
    return bases[0] if len(bases) == 1 else min(bases, key=lambda each: each.distance)


def proposal(
    connection: Connection, image_id: int, stored: Mask, base: Base, fill: bool
) -> Proposal:
    """With `fill`, a guess also labels the pixels that no one has labelled."""
    ground = classes.background(connection)
    if base.guessed_at is None:
        labels, objects = base.annotation.labels, base.annotation.objects
        return Proposal(base.file, base.edit, base.stored or Mask(labels, labels, objects), ground)
    revision = masks.revision_at(connection, image_id, base.guessed_at)
    known = (
        masks.load(connection, image_id, revision) if revision else Mask.blank(stored.labels.shape)
    )
    edit = base.edit
    if fill:
        empty = (stored.drawn == UNLABELLED) & (known.drawn == UNLABELLED)
        moved = None if edit.regrouped is None else edit.regrouped | (stored.objects is None)
        edit = Difference(edit.relabelled | empty, moved)
    return Proposal(base.file, edit, known, ground)
