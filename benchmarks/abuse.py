"""Huge, slow and twisted mail under a memory cap, beside ordinary mail: python -m benchmarks.abuse"""

import asyncio
import resource
import tempfile
import time
from pathlib import Path
from statistics import quantiles

import uvloop

from benchmarks.trained import family, resident_mb
from benchmarks.wire import Sink, numbered, send
from tests.harness import CUSTOMER, INTAKE, Daemon, mail

CAP_MB = 800  # for each process's data
LARGE = 50 * 10**6

LINE = b"x" * 76 + b"\r\n"
MIXED = b"Subject: s\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n"
CASES = {
    "50 MB on each of 20 connections": (20, lambda: mail("Large") + LINE * (LARGE // len(LINE))),
    "60 MB, over the limit, on 5": (5, lambda: mail("Larger") + LINE * (60 * 10**6 // len(LINE))),
    "one line of 50 MB": (2, lambda: mail("Long") + b"x" * LARGE + b"\r\n"),
    "50 MB of headers": (2, lambda: b"X-Tcstream-Team: forged\r\n" * (LARGE // 25) + mail("Headers")),
    "100,000 levels of MIME": (
        5,
        lambda: b"".join(
            b"Content-Type: multipart/mixed; boundary=%d\r\n\r\n--%d\r\n" % (n, n) for n in range(100_000)
        ),
    ),
    "1,000,000 MIME parts": (5, lambda: MIXED + b"--b\r\n\r\nx\r\n" * 1_000_000),
    "400 clients that stall in mid-message": (400, None),
}


async def offer(port, number, raw):
    """Returns the reply's code, and how long after the last byte it came. Without `raw`, it stalls."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    await reader.readline()
    writer.write(f"HELO x\r\nMAIL FROM:<{CUSTOMER}>\r\nRCPT TO:<{INTAKE}>\r\nDATA\r\n".encode())
    await reader.readuntil(b"354")
    await reader.readline()
    writer.write(b"X-Number: %d\r\n" % number)
    try:
        if raw is None:
            writer.write(LINE * 3000)
            await asyncio.sleep(10)
            return "none", 0
        for start in range(0, len(raw), 2**18):
            writer.write(raw[start : start + 2**18])
            await writer.drain()
            await asyncio.sleep(0)
        writer.write(b".\r\n")
        sent = time.perf_counter()
        return (await reader.readline())[:3].decode(), time.perf_counter() - sent
    finally:
        writer.close()


async def run_case(daemon, sink, first, count, raw):
    sink.arrived.clear()
    offers = asyncio.gather(*(offer(daemon.smtp_port, first + each, raw) for each in range(count)))
    delays, peak = [], 0
    while not offers.done() or sum(each >= first for each in sink.arrived) < [
        code for code, _ in offers.result()
    ].count("250"):
        began, number = time.perf_counter(), len(delays)
        await send(daemon.smtp_port, numbered([mail("Ordinary")], number), connections=1)
        while number not in sink.arrived:
            await asyncio.sleep(0.01)
        delays.append(sink.arrived[number] - began)
        peak = max(peak, resident_mb(*family(daemon.process.pid)))
    codes, waits = zip(*offers.result(), strict=True)
    ordinary = f"median {quantiles(delays * 2, n=2)[0]:.2f} s, at most {max(delays):.2f} s"
    return (
        f"{'/'.join(sorted(set(codes)))} within {max(waits):.1f} s; ordinary mail: {ordinary}; {peak:.0f} MB"
    )


async def main():
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_MB * 2**20,) * 2)

    async with Sink() as sink:
        with tempfile.TemporaryDirectory() as folder:
            daemon = Daemon(folder, sink, routing={"hold": "0s"}).train().start(preexec_fn=cap)
            try:
                for number, (name, (count, make)) in enumerate(CASES.items(), 1):
                    print(
                        f"{name}: {await run_case(daemon, sink, number * 10**6, count, make and make())}",
                        flush=True,
                    )
                print("Errors in the log:", Path(daemon.log).read_text().count('"level": "error"'))
            finally:
                daemon.stop()


if __name__ == "__main__":
    uvloop.run(main())
