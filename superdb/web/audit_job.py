"""The last audit, and what has become of each region that it flagged."""

import secrets
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from fastapi import HTTPException

from superdb.collection import Collection, Suspect
from superdb.core.limits import UNLABELLED
from superdb.web.photos import stored_photo_id


class AuditJob:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._thread = ThreadPoolExecutor(1)
        self._job: Future[list[Suspect]] | None = None
        self._fixed: dict[str, int] = {}  # the revision that did it
        self._dismissed: set[str] = set()
        self._run = secrets.token_hex(4)

    @property
    def is_running(self) -> bool:
        return self._job is not None and not self._job.done()

    @property
    def stamp(self) -> str:
        return f"{self._run} {self.is_running} {len(self._dismissed)} {len(self._fixed)}"

    def start(self) -> None:
        if not self.is_running:
            self._job = self._thread.submit(self._collection.audit)
            self._fixed, self._dismissed, self._run = {}, set(), secrets.token_hex(4)

    def _found(self) -> list[Suspect] | None:
        return self._job.result() if self._job and self._job.done() else None

    def suspect(self, suspect_id: str) -> Suspect:
        for suspect in self._found() or []:
            if suspect.id == suspect_id:
                return suspect
        raise HTTPException(410, "That region is not in the last audit. Run the audit again.")

    def report(self) -> dict[str, Any]:
        """A region that was relabelled or removed some other way is left out, as is one whose two
        classes have become one. `dismissed` are those of earlier audits."""
        catalogue, found = self._collection.catalogue(), self._found()
        earlier = [
            each | {"photo": stored_photo_id(each["image_id"])}
            for each in catalogue.dismissals()
            if each["id"] not in self._dismissed
        ]
        if found is None:
            return {"running": self._job is not None, "suspects": None, "dismissed": earlier}
        revisions = catalogue.revisions([each.image_id for each in found])
        heirs = catalogue.overview()["successors"]

        def is_a_question(suspect: Suspect) -> bool:
            pair = {heirs.get(each, each) for each in (suspect.label_id, suspect.suggested_id)}
            return len(pair - {UNLABELLED}) == 2

        cards = [
            {name: value for name, value in asdict(suspect).items() if name != "packed_pixels"}
            | {
                "photo": stored_photo_id(suspect.image_id),
                "outcome": outcome,
                "may_undo": outcome == "dismissed"
                or self._fixed.get(suspect.id) == revisions[suspect.image_id],
            }
            for suspect in found
            if suspect.image_id in revisions
            and is_a_question(suspect)
            and (outcome := self._outcome(suspect))
        ]
        return {"running": False, "suspects": cards, "dismissed": earlier}

    def _outcome(self, suspect: Suspect) -> str | None:
        if suspect.id in self._dismissed:
            return "dismissed"
        if self._collection.is_current(suspect):
            return "open"
        return "fixed" if suspect.id in self._fixed else None

    def fix(self, suspect: Suspect) -> None:
        self._fixed[suspect.id] = self._collection.fix(suspect)

    def dismiss(self, suspect: Suspect) -> None:
        self._collection.dismiss(suspect)
        self._dismissed.add(suspect.id)

    def take_back(self, image_id: int, suspect_id: str) -> None:
        """A dismissal of an earlier audit."""
        self._collection.catalogue().take_back_dismissal(image_id, suspect_id)
        self._run = secrets.token_hex(4)

    def undo(self, suspect: Suspect) -> None:
        if suspect.id in self._dismissed:
            self._collection.dismiss(suspect, undo=True)
            self._dismissed.remove(suspect.id)
        elif suspect.id in self._fixed:
            self._collection.revert(suspect.image, base=self._fixed[suspect.id])
            del self._fixed[suspect.id]
