"""The campaign's relay, and the record of everything that was delivered."""

import asyncio
import re
import zlib
from collections import defaultdict

from tests.sink import Sink

STAMPED = re.compile(
    rb"X-Tcstream-Id: (\S+)\r\n.*?(From: .*?Message-ID: <(\d+)@campaign\.example>.*)", re.DOTALL
)


class Relay(Sink):
    """Keeps only a checksum of each message, so that 100,000 take little memory."""

    def __init__(self):
        super().__init__()
        self.copies = defaultdict(list)  # by the message's number: (X-Tcstream-Id, the original's checksum)
        self.garbled = 0
        self._unanswered = 0

    def note(self, raw):
        if found := STAMPED.search(raw):
            self.copies[int(found[3])].append((found[1], zlib.crc32(found[2])))
        else:
            self.garbled += 1

    async def handle_DATA(self, server, session, envelope):
        if self.silent:
            # The daemon cannot tell whether a silent server kept the message, so both happen.
            self._unanswered += 1
            if self._unanswered % 2:
                self.note(envelope.original_content)
            await asyncio.sleep(3600)
        self.note(envelope.original_content)
        return "250 2.0.0 Kept"
