"""Parses whole stacks, scenes and queues into one zip, as `superdb parse --measure` would."""

import logging
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fastapi import HTTPException

from superdb.collection import Collection
from superdb.core.errors import SuperdbError
from superdb.outputs.writer import OutputWriter
from superdb.web.photos import Photo, Photos

log = logging.getLogger("superdb")


class _CancelledError(Exception):
    pass


@dataclass
class _Job:
    name: str
    folder: Path
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    state: str = "running"  # then done, failed or cancelled
    progress: float = 0
    problems: list[str] = field(default_factory=list)
    unfamiliar: list[str] = field(default_factory=list)

    def advance(self, progress: float) -> None:
        if self.state == "cancelled":
            raise _CancelledError
        self.progress = progress


class Jobs:
    """One at a time. The last one's files are kept until the next starts or the server stops."""

    def __init__(self, collection: Collection, photos: Photos) -> None:
        self._collection, self._photos = collection, photos
        self._thread = ThreadPoolExecutor(1)
        self._job: _Job | None = None

    @property
    def report(self) -> dict[str, Any] | None:
        job = self._job
        facts = "id", "name", "state", "progress", "problems", "unfamiliar"
        return {fact: getattr(job, fact) for fact in facts} if job else None

    @property
    def stamp(self) -> str:
        job = self._job
        return f"{job.id} {job.state} {job.progress:.2f}" if job else ""

    def start(self, name: str, photos: Sequence[Photo], method: str) -> None:
        if self._job and self._job.state == "running":
            raise HTTPException(409, "Another job is running. Wait for it, or cancel it.")
        if not photos:
            raise SuperdbError("The queue is empty. Add photos first.")
        self.cancel()
        self._job = job = _Job(name, Path(tempfile.mkdtemp(prefix="superdb-")))
        self._thread.submit(self._run, job, photos, method)

    def cancel(self) -> None:
        if job := self._job:
            job.state, self._job = "cancelled", None
            self._thread.submit(shutil.rmtree, job.folder, ignore_errors=True)

    def close(self) -> None:
        self.cancel()
        self._thread.shutdown()

    def archive(self) -> tuple[Path, str]:
        if not (self._job and self._job.state == "done"):
            raise HTTPException(410, "No job has finished. Start one again.")
        return self._job.folder / "results.zip", self._job.name

    def _run(self, job: _Job, photos: Sequence[Photo], method: str) -> None:
        try:
            files = [self._as_file(each, job.folder / str(n)) for n, each in enumerate(photos)]
            with OutputWriter(out := job.folder / "out", files, measure=True) as writer:
                parses = self._collection.parse_many(files, method, on_progress=job.advance)
                for file, result in parses:
                    if isinstance(result, SuperdbError):
                        job.problems.append(str(result).replace(f"{file.parent}/", ""))
                        continue
                    writer.write(result, file)
                    result.discard()
                    job.unfamiliar += [file.name] * result.unfamiliar
            if has_results := out.exists():
                for record in out.glob(".superdb-*"):  # they name this machine's folders
                    record.unlink()
                shutil.make_archive(str(job.folder / "results"), "zip", out)
            job.advance(1)
            job.state = "done" if has_results else "failed"
        except _CancelledError:
            pass
        except Exception as error:  # nobody awaits this thread
            log.warning("The job failed: %s", error, exc_info=not isinstance(error, SuperdbError))
            job.problems.append(str(error))
            job.state = "failed"

    def _as_file(self, photo: Photo, folder: Path) -> Path:
        """Under its own name, which a dropped file and a stored image don't have on disk."""
        if isinstance(photo.source, Path) and photo.source.name == photo.file_name:
            return photo.source
        canvas = self._photos.canvas(photo)
        folder.mkdir()
        (file := folder / canvas.file_name.replace("/", "_")).write_bytes(canvas.file())
        return file
