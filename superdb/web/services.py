"""What requests share: the collection, the photos, the queue, the audit and a few threads."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from superdb.collection import Collection
from superdb.web.audit_job import AuditJob
from superdb.web.drafts import Drafts, drafts_folder
from superdb.web.jobs import Jobs
from superdb.web.photo_queue import PhotoQueue
from superdb.web.photos import Photos


class ThreadPool(ThreadPoolExecutor):
    """Each kind of work has its own, so that waiting parses hold up nothing else."""

    pending = 0

    async def run[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        self.pending += 1
        try:
            return await asyncio.wrap_future(self.submit(work, *arguments))
        finally:
            self.pending -= 1


class Services:
    def __init__(self, collection: Collection, files: Sequence[Path]) -> None:
        self.collection = collection
        self.catalogue = collection.catalogue()
        self.database = self.catalogue.identity()
        self.drafts = Drafts(drafts_folder(self.database))
        self.photos = Photos(collection, self.drafts)
        self.queue = PhotoQueue(collection, self.photos, self.drafts, files)
        self.audit = AuditJob(collection)
        self.jobs = Jobs(collection, self.photos)
        self.parsing, self.drawing, self.saving = ThreadPool(2), ThreadPool(3), ThreadPool(1)
        self.measuring = ThreadPool(1)  # apart, as it must never delay a stroke's preview
        self.uploads = asyncio.Semaphore(8)
        self._stamp = self.catalogue.stamp()

    def collection_stamp(self) -> str:
        """It stands still during a save, or the page would parse again at each of its stages."""
        if not self.saving.pending:
            self._stamp = self.catalogue.stamp()
        return self._stamp

    def close(self) -> None:
        """Waits for work in hand, except an audit, which changes nothing and may take minutes."""
        self.queue.close()
        self.jobs.close()
        for pool in (self.parsing, self.drawing, self.measuring, self.saving):
            pool.shutdown(cancel_futures=True)
