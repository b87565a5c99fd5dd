"""People label a collection at random, while a plain model keeps what they meant."""

import json
import os
import socket
import threading
from contextlib import contextmanager, nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np
import psycopg
from PIL import Image
from scenes import write_pair

from superdb import UNLABELLED, ConflictError
from superdb.core.annotation import Annotation
from superdb.formats import read_back
from superdb.formats.images.opening import open_raster
from superdb.outputs.pre_annotations import labelme_document
from superdb.workflows.labels.guesses import record

SHAPE = 32, 40
NAMES = ["c0", "c1", "c2", "c3", "c4"]  # files keep these, whatever the classes are called later
FILED, UNFILED = ["a", "b", "c", "d"], ["p", "q"]
BLANK = np.full(SHAPE, UNLABELLED)


@dataclass
class Labels:
    given: np.ndarray  # the class that a person gave each pixel
    shown: np.ndarray  # what merges and deletions have made of that


@dataclass
class Model:
    images: dict = field(default_factory=dict)  # Labels by name
    said: dict = field(default_factory=dict)  # what each image's file last said
    ignored: dict = field(default_factory=dict)  # the class that was left out of that
    names: dict = field(default_factory=lambda: dict(enumerate(NAMES)))
    heirs: dict = field(default_factory=dict)  # of merged and deleted classes

    def now(self, labels):
        while (gone := np.isin(labels, list(self.heirs))).any():
            labels = labels.copy()
            labels[gone] = [self.heirs[each] for each in labels[gone]]
        return labels

    def add(self, name, labels):
        self.images[name] = Labels(labels.copy(), self.now(labels).copy())

    def collisions(self, name, labels, edited, known):
        own = self.images[name]
        since = (own.given != known.given) & (own.shown != self.now(known.shown))
        return edited & since & (own.shown != self.now(labels))

    def paint(self, name, labels, where):
        own = self.images[name]
        own.given[where], own.shown[where] = labels[where], self.now(labels)[where]

    def edit(self, name, labels, edited, known):
        """True if it collided, in which case the stored labels stay there."""
        collisions = self.collisions(name, labels, edited, known)
        self.paint(name, labels, edited & ~collisions)
        return collisions.any()

    def state(self):
        live = {id: name for id, name in self.names.items() if id not in self.heirs}
        return live, {name: each.shown.tolist() for name, each in self.images.items()}


class Killed(BaseException):
    pass


@contextmanager
def killed_after(statements):
    """As the server sees a kill: the connection is cut, and no further statement arrives."""
    execute, left = psycopg.Cursor.execute, iter(range(statements))

    def doomed(cursor, *arguments, **options):
        is_ours = threading.current_thread().name.startswith(("Main", "ThreadPoolExecutor"))
        if is_ours and arguments[0] and next(left, None) is None:
            with (
                suppress(OSError, psycopg.Error),
                socket.socket(fileno=os.dup(cursor.connection.fileno())) as line,
            ):
                line.shutdown(socket.SHUT_RDWR)
            raise Killed
        return execute(cursor, *arguments, **options)

    with patch.object(psycopg.Cursor, "execute", doomed):
        yield


class Simulation:
    """Each step changes a copy of the model, and returns the call that should do the same."""

    def __init__(self, db, folder, seed):
        self.db, self.root, self.random = db, folder, np.random.default_rng(seed)
        self.model, self.folder = Model(), folder / "data"
        self.pixels = {
            name: self.random.integers(0, 255, (*SHAPE, 3), np.uint8) for name in FILED + UNFILED
        }
        self.files = {name: self.drawing(range(len(NAMES))) for name in FILED}
        self.revisions = {}  # Labels by image and revision
        self.exports, self.written = [], {}
        self.done = []
        for name in NAMES:
            db.add_class(name)
        for name in FILED:
            self.write(name)

    def run(self, steps):
        weights = {"ingest": 5, "edit_file": 5, "correct": 5, "export": 2, "take_back": 3}
        weights |= {"retire": 2, "restore": 2, "revert": 2, "rename": 1, "remove": 1, "move": 1}
        kinds = [kind for kind, weight in weights.items() for _ in range(weight)]
        for _ in range(steps):
            kind, after = self.pick(kinds), deepcopy(self.model)
            if call := getattr(self, kind)(after):
                self.carry_out(kind, call, after)
        return self.done

    def carry_out(self, kind, call, after):
        is_doomed = self.random.random() < 0.3
        try:
            with killed_after(int(self.random.geometric(1 / 30)) if is_doomed else 10**9):
                call(resumed=False)
        except Killed:
            self.done.append("kill")
            classes, images = self.stored()
            # An ingest stores each new image by itself, and all else as one change.
            for name in images.keys() - self.model.images.keys():
                assert images.pop(name) == after.state()[1][name]
            old = {
                name: mask for name, mask in after.state()[1].items() if name in self.model.images
            }
            assert (classes, images) in (self.model.state(), (after.state()[0], old)), self.done
            self.check_builds(self.model.images)
            if kind in ("ingest", "take_back") or (classes, images) == self.model.state():
                call(resumed=True)
        self.done.append(kind)
        self.model = after
        assert self.stored() == after.state(), self.done
        self.check_builds(after.images)
        for name, labels in after.images.items():
            self.revisions.setdefault(name, {})[self.db.image(name).revision] = deepcopy(labels)
        if self.random.random() < 0.1:  # and a kill between two commands
            self.db._database.close()

    def stored(self):
        names = [row["name"] for row in self.db.sql("SELECT name FROM images")]
        return self.db.classes, {name: self.db.image(name).mask.tolist() for name in names}

    def check_builds(self, names):
        assert not self.db.sql(
            """SELECT id FROM images i WHERE name = ANY(%s) AND EXISTS (TABLE builds)
                   AND NOT EXISTS (SELECT FROM build_images WHERE image_id = i.id)
               UNION ALL SELECT image_id FROM exemplars
                   WHERE (image_id, class_id)
                   NOT IN (SELECT image_id, class_id FROM image_classes)""",
            [list(names)],
        )

    def pick(self, choices):
        choices = list(choices)
        return choices[self.random.integers(len(choices))] if choices else None

    def box(self, most=8):
        top, left = self.random.integers(0, 20, 2)
        height, width = self.random.integers(3, most, 2)
        return np.s_[top : top + height, left : left + width]

    def drawing(self, classes):
        """Slanted bands, whose borders no other drawing shares."""
        y, x = np.indices(SHAPE)
        turn, classes = self.random.uniform(0, np.pi), self.random.permutation(list(classes))
        bands = (x * np.cos(turn) + y * np.sin(turn) + self.random.uniform(50, 60)) // 9
        return classes[bands.astype(int) % len(classes)]

    def write(self, name):
        write_pair(self.folder, name, self.pixels[name], self.files[name].astype(np.uint8), NAMES)

    def live(self):
        return self.model.state()[0]

    def edit_file(self, _):
        name = self.pick(FILED)
        self.files[name][self.box()] = self.pick(range(len(NAMES)))
        self.write(name)

    def move(self, _):
        if set(FILED) <= self.model.images.keys() or "option" not in self.model.ignored:
            self.folder = self.folder.rename(self.root / f"data{self.random.integers(10**9)}")
            self.model.ignored.pop("option", None)

    def ingest(self, model):
        choice = self.pick([None] * 6 + ["forget", 0, 1])
        options = {"forget_options": True} if choice == "forget" else {}
        if choice is not None:
            model.ignored = {} if options else {"option": {choice}}
            options = options or {"ignore": NAMES[choice]}
        conflicts = 0
        for name in FILED:
            ignored = model.ignored.get(name, set()) | model.ignored.get("option", set())
            said = np.where(np.isin(self.files[name], list(ignored)), UNLABELLED, self.files[name])
            if name in model.images:
                last = model.said[name]
                conflicts += model.edit(name, said, said != last, Labels(last, last))
            else:
                model.add(name, said)
            model.said[name], model.ignored[name] = said, ignored

        def call(resumed):
            report = self.db.ingest(self.folder, builds="exemplars", **options)
            assert not report.problems and (resumed or len(report.conflicts) == conflicts)
            self.done += ["conflict"] * len(report.conflicts)

        return call

    def correct(self, model):
        if not (name := self.pick(model.images)):
            return None
        base, known = self.pick(list(self.revisions[name].items())[-3:])
        labels = known.shown.copy()
        labels[self.box()] = self.pick([*self.live(), UNLABELLED])
        edited = model.now(labels) != model.now(known.shown)
        collides = model.collisions(name, labels, edited, known).any()
        if not collides:
            model.paint(name, labels, edited)

        def call(resumed):
            with suppress(ConflictError) if collides or resumed else nullcontext():
                self.db.relabel(name, labels, base=base)

        return call

    def export(self, model):
        name, classes = self.pick(FILED + UNFILED), self.live()
        guess = Annotation(self.drawing(classes).astype(np.uint16), classes, is_guess=True)
        drawn = read_back("labelme", guess)
        record(self.db._database, open_raster(self.pixels[name]), drawn)
        document = labelme_document(guess, f"{name}.png")
        known = deepcopy(model.images.get(name, Labels(BLANK, BLANK)))
        self.written.setdefault(name, []).append(document)
        self.exports.append([name, document, drawn.labels, known])

    def take_back(self, model):
        if not self.exports:
            return None
        name, document, guess, known = self.exports.pop(self.random.integers(len(self.exports)))
        labels = guess.astype(int)
        newer = sum(
            each is not document
            for each in self.written[name][self.written[name].index(document) :]
        )
        is_whole = known is not None and newer < 8
        if is_whole and self.random.random() < 0.6 and (name in model.images or name in UNFILED):
            rows, columns = box = self.box()
            labels[box] = class_id = self.pick(self.live())
            corners = np.array([[columns.start, rows.start], [columns.stop - 1, rows.stop - 1]])
            shape = {
                "label": NAMES[class_id],
                "shape_type": "rectangle",
                "points": corners.tolist(),
            }
            document["shapes"] += [shape] * bool((labels != guess).any())
        folder = self.root / f"export{self.random.integers(10**9)}"
        folder.mkdir()
        Image.fromarray(self.pixels[name]).save(folder / f"{name}.png")
        (folder / f"{name}.json").write_text(json.dumps(document))
        if (edited := labels != guess).any() and name in model.images:
            own = model.images[name]
            if (own.given != UNLABELLED).mean() < 0.5:
                edited |= (own.given == UNLABELLED) & (known.given == UNLABELLED)
            model.edit(name, labels, edited, known)
        elif edited.any():
            model.add(name, labels)

        def call(resumed):
            report = self.db.ingest(folder, builds="exemplars")
            assert report.left_out == (not edited.any())

        return call

    def retire(self, model):
        if len(live := self.live()) < 3:
            return None
        gone = self.pick(live)
        heir = model.heirs[gone] = self.pick([UNLABELLED, *live.keys() - {gone}])
        for labels in model.images.values():
            labels.shown[labels.shown == gone] = heir
        if heir == UNLABELLED:
            return lambda resumed: self.db.delete_class(live[gone])
        return lambda resumed: self.db.merge_classes(live[gone], live[heir])

    def restore(self, model):
        if (back := self.pick(model.heirs)) is None:
            return None
        del model.heirs[back]
        for labels in model.images.values():
            labels.shown[model.now(labels.given) == back] = back
        return lambda resumed: self.db.restore_class(model.names[back])

    def rename(self, model):
        old, class_id = self.live(), self.pick(self.live())
        model.names[class_id] = f"name {self.random.integers(10**9)}"
        return lambda resumed: self.db.rename_class(old[class_id], model.names[class_id])

    def revert(self, model):
        if not (name := self.pick(model.images)):
            return None
        revision, labels = self.pick(self.revisions[name].items())
        model.images[name] = Labels(labels.given.copy(), model.now(labels.shown).copy())
        return lambda resumed: self.db.revert(name, revision)

    def remove(self, model):
        if len(model.images) < 3:
            return None
        name = self.pick(model.images)
        del model.images[name], self.revisions[name]
        model.ignored.pop(name, None)
        for export in self.exports:
            if export[0] == name:
                export[3] = None  # only a digest of it is kept
        return lambda resumed: self.db.remove(name)
