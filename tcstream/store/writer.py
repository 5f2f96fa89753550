"""Writes to the store from the event loop, without blocking it."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sqlalchemy import Connection

from tcstream.store.database import Store

Result = TypeVar("Result")


class Writer:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Threads of its own, so that slow pages cannot hold up the mail. SQLite has use for only one.
        self._threads = ThreadPoolExecutor(1 if store.path else 4, thread_name_prefix="writer")

    async def write(self, work: Callable[[Connection], Result]) -> Result:
        """Returns once the transaction is on disk."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._run, work)

    def _run(self, work: Callable[[Connection], Result]) -> Result:
        with self._store.writing() as connection:
            return work(connection)


async def let_gather(handled: int, began: float, longest: float) -> None:
    """Spaces rounds of work out in a rush, since a round costs about as much as ten of the messages in it."""
    if (pause := began + min(handled * 0.004, longest) - time.monotonic()) > 0:
        await asyncio.sleep(pause)
