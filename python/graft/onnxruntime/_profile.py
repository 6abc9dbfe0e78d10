"""The trace that `enable_profiling` asks for, in Chrome's format: the opening and each run."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
        self._path = f"{prefix}_{stamp}_{self.start_ns // 10**6 % 1000:03}.json"
        self._events: list[dict[str, Any]] | None = []

    @contextmanager
    def event(self, name: str) -> Iterator[None]:
        start = time.time_ns()
        yield
        events = self._events
        if events is not None:
            times = {"ts": (start - self.start_ns) // 1000, "dur": (time.time_ns() - start) // 1000}
            thread = {"pid": os.getpid(), "tid": threading.get_native_id()}
            events.append({"cat": "Session", "name": name, "ph": "X", "args": {}} | times | thread)

    def end(self) -> str:
        """Writes the file, the first time, and gives its name."""
        events, self._events = self._events, None
        if events is not None:
            with open(self._path, "w") as file:
                json.dump(events, file)
        return self._path
