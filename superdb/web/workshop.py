"""What requests share: the collection, the held photos, and a fixed set of threads."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Query, Request

from superdb.collection import Collection, Suspect
from superdb.web.photos import Photos

MAX_UPLOAD_BYTES = 100_000_000
Result = TypeVar("Result")


class Lane(ThreadPoolExecutor):
    """Threads for one kind of work, so that a queue of parses holds up nothing else."""

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.wrap_future(self.submit(work, *arguments))


class Workshop:
    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self.photos = Photos(collection)
        self.parsing, self.drawing, self.auditing = Lane(2), Lane(2), Lane(1)
        self.saving = Lane(1)  # a save reads the mask that the one before it wrote
        self.uploads = asyncio.Semaphore(8)
        self.audit: Future[list[Suspect]] | None = None

    def close(self) -> None:
        """Waits for work in hand, except an audit, which changes nothing and may take minutes."""
        for lane in (self.auditing, self.parsing, self.drawing, self.saving):
            lane.shutdown(wait=lane is not self.auditing, cancel_futures=True)


async def _workshop(request: Request) -> Workshop:
    return request.app.state.workshop


Shared = Annotated[Workshop, Depends(_workshop)]


async def _body(request: Request, workshop: Shared) -> AsyncIterator[bytes]:
    async with workshop.uploads:
        chunks, size = [], 0
        async for chunk in request.stream():
            size += len(chunk)
            if size > MAX_UPLOAD_BYTES:
                limit = f"{MAX_UPLOAD_BYTES / 1e6:g} MB"
                raise HTTPException(413, f"The upload is over {limit}. Save it as a JPEG.")
            chunks.append(chunk)
        body = b"".join(chunks)
        chunks.clear()
        yield body


Body = Annotated[bytes, Depends(_body)]
Name = Annotated[str, Query(max_length=1000, pattern=r"^[^\x00]+$")]  # PostgreSQL refuses NUL
