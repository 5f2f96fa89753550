"""A sender and a sink that cost as little as they can, so that the cores go to what is measured."""

import asyncio
import re
import time

import redis.asyncio

from tests.harness import CUSTOMER, INTAKE
from tests.servers import free_port

NUMBER = re.compile(rb"X-Number: (\d+)")


class Sink:
    """Notes when each numbered message arrives."""

    def __init__(self):
        self.port = free_port()
        self.arrived = {}

    async def __aenter__(self):
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _SinkConnection(self.arrived), "127.0.0.1", self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def wait_for(self, count, seconds=900):
        async with asyncio.timeout(seconds):
            while len(self.arrived) < count:
                await asyncio.sleep(0.02)


class _SinkConnection(asyncio.Protocol):
    def __init__(self, arrived):
        self._arrived, self._buffer, self._in_data, self._searched = arrived, bytearray(), False, 0

    def connection_made(self, transport):
        self._transport = transport
        transport.write(b"220 sink ESMTP\r\n")

    def data_received(self, data):
        buffer, replies = self._buffer, []
        buffer += data
        while (end := buffer.find(ending := b"\r\n.\r\n" if self._in_data else b"\r\n", self._searched)) >= 0:
            replies.append(self._answer(buffer))
            del buffer[: end + len(ending)]
            self._searched = 0
        self._searched = max(len(buffer) - 4, 0)
        self._transport.write(b"".join(replies))

    def _answer(self, buffer):
        if self._in_data:
            self._in_data = False
            self._arrived.setdefault(int(NUMBER.search(buffer, 0, 4000)[1]), time.perf_counter())
            return b"250 OK\r\n"
        command = bytes(buffer[:4]).upper()
        self._in_data = command == b"DATA"
        if command == b"EHLO":
            return b"250-sink\r\n250-PIPELINING\r\n250-8BITMIME\r\n250 SMTPUTF8\r\n"
        return {b"DATA": b"354 Go on\r\n", b"QUIT": b"221 Bye\r\n"}.get(command, b"250 OK\r\n")


def numbered(raws, start=0):
    return [b"X-Number: %d\r\n%s" % (number, raw) for number, raw in enumerate(raws, start)]


async def send(port, raws, connections=20, greeting=b"EHLO", rate=None):
    """One command at a time, over kept connections. Returns when it began, and when each 250 came."""
    waiting = iter(enumerate([raw.replace(b"\r\n.", b"\r\n..") + b".\r\n" for raw in raws]))
    envelope = [f"MAIL FROM:<{CUSTOMER}>\r\n".encode(), f"RCPT TO:<{INTAKE}>\r\n".encode(), b"DATA\r\n"]
    acknowledged, began = {}, time.perf_counter()

    async def connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)

        async def say(data):
            writer.write(data)
            while (line := await reader.readline())[3:4] == b"-":
                pass
            assert line[:1] in (b"2", b"3"), line

        await say(b"")
        await say(greeting + b" benchmark\r\n")
        for number, data in waiting:
            if rate:
                await asyncio.sleep(began + number / rate - time.perf_counter())
            for each in (*envelope, data):
                await say(each)
            acknowledged[number] = time.perf_counter()
        await say(b"QUIT\r\n")
        writer.close()

    await asyncio.gather(*(connection() for _ in range(connections)))
    return began, acknowledged


async def enqueue(url, raws):
    began = time.perf_counter()
    async with redis.asyncio.Redis.from_url(url, protocol=2) as client:
        for start in range(0, len(raws), 50):
            batch = client.pipeline(transaction=False)
            for raw in raws[start : start + 50]:
                batch.xadd("tcstream:in", {"raw": raw})
            await batch.execute()
    return began, {}
