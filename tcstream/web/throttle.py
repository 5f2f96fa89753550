"""Slows the guessing of passwords. Each node counts for itself."""

import threading
from collections import deque

WINDOW_SECONDS = 300
# The limit on a name alone is high, since whoever reaches it also locks its owner out.
LIMITS = {"both": 5, "address": 30, "name": 100}


class Throttle:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._attempts: deque[tuple[float, str, str]] = deque(maxlen=10_000)

    def attempt(self, name: str, address: str, now: float) -> float:
        """Counts an attempt and returns 0, or else returns the seconds to wait.

        It counts before the password is checked, so that attempts in parallel gain nothing.
        """
        with self._lock:
            while self._attempts and self._attempts[0][0] <= now - WINDOW_SECONDS:
                self._attempts.popleft()
            earlier = {
                "both": [at for at, *who in self._attempts if who == [name, address]],
                "address": [at for at, _, where in self._attempts if where == address],
                "name": [at for at, who, _ in self._attempts if who == name],
            }
            if full := [times[0] for key, times in earlier.items() if len(times) >= LIMITS[key]]:
                return max(full) + WINDOW_SECONDS - now
            self._attempts.append((now, name, address))
            return 0

    def succeeded(self, name: str, address: str) -> None:
        with self._lock:
            for attempt in [attempt for attempt in self._attempts if attempt[1:] == (name, address)]:
                self._attempts.remove(attempt)
