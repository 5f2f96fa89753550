"""An object in a process of its own, whose methods the event loop can await.

A process keeps heavy work away from the loop's interpreter lock, and a crash or a hang costs only a restart.
Calls travel over the child's standard input and output, and the child ends when its input does, so it never
outlives the daemon.
"""

import asyncio
import contextlib
import os
import pickle
import pkgutil
import queue
import signal
import sys
import threading
from typing import Any

import structlog
from sqlalchemy.exc import DBAPIError

from tcstream.daemon import logs
from tcstream.errors import UserError
from tcstream.store.database import describe

# The workers share few cores with the loop, and their batches are too small to gain from threads.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}

log = structlog.get_logger()


class WorkerFailed(Exception):
    """The call raised an error, or the process is gone. The text is safe to log."""


class Worker:
    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def start(self, factory: str, *arguments: Any, niceness: int = 0) -> None:
        """Builds the object in a new process. `factory` is "module:name", so that only the child imports it."""
        await self.stop()
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __name__, factory, str(niceness)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | ONE_THREAD,
        )
        try:
            await self.call("", *arguments, timeout=600)
        except WorkerFailed:
            await self.stop()
            raise

    async def call(self, method: str, *arguments: Any, timeout: float | None = 120) -> Any:
        # Shielded, or a cancelled caller's reply would go to the next one.
        succeeded, value = await asyncio.shield(self._exchange(_frame((method, arguments)), timeout))
        if not succeeded:
            raise WorkerFailed(value)
        return value

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _exchange(self, request: bytes, timeout: float | None) -> Any:
        async with self._turn:
            process = self._process
            if not (process and process.stdin and process.stdout and self.alive):
                return False, "the worker is not running"
            try:
                async with asyncio.timeout(timeout):
                    process.stdin.write(request)
                    size = int.from_bytes(await process.stdout.readexactly(8))
                    return pickle.loads(await process.stdout.readexactly(size))
            except (EOFError, OSError, RuntimeError) as error:
                if process is self._process:
                    await self.stop()
                return False, "the worker hung" if isinstance(error, TimeoutError) else "the worker died"


def _frame(value: Any) -> bytes:
    data = pickle.dumps(value)
    return len(data).to_bytes(8) + data


def _read_requests(requests: queue.SimpleQueue[bytes]) -> None:
    while size := int.from_bytes(sys.stdin.buffer.read(8)):
        requests.put(sys.stdin.buffer.read(size))
    os._exit(0)


def _serve(factory: str, niceness: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # sent to the whole group; the daemon stops us in its own time
    os.nice(niceness)
    logs.configure()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library's stray print must not corrupt a reply
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    target: Any = None
    while True:
        try:
            method, arguments = pickle.loads(requests.get())
            if not method:
                target = pkgutil.resolve_name(factory)(*arguments)
            reply = True, getattr(target, method)(*arguments) if method else None
        except UserError as error:
            reply = False, str(error)
        except (DBAPIError, OSError) as error:
            reply = False, describe(error)
        except Exception as error:
            log.error("a worker's call failed", exc_info=error)
            reply = False, type(error).__name__
        replies.write(_frame(reply))
        replies.flush()


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]))
