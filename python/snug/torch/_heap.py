"""Keeps the process near its budget on the CPU.

glibc seldom reuses the hole that an aligned tensor leaves, so a process can grow to several times what its tensors
hold. Handing the holes back costs page faults, and so it is done only beyond a limit.
"""

import contextlib
import ctypes
import mmap
import os
import threading
from collections.abc import Iterator

STATUS = "/proc/self/statm"
SPARE_BYTES, LEAST_GAIN_BYTES = 112 << 20, 24 << 20
MOST_SWELLING = 5
POLL_SECONDS = 0.004

malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if os.path.exists(STATUS) else None


def resident_bytes() -> int:
    with open(STATUS, "rb", buffering=0) as file:
        return int(file.read().split()[1]) * mmap.PAGESIZE


class HeapLimit:
    """On the process's growth from now. It does nothing without glibc."""

    def __init__(self) -> None:
        self.start_bytes = self.latest_bytes = resident_bytes() if malloc_trim else 0
        self.others_bytes = 0  # that the rest of the program has taken between steps

    def own_the_growth(self) -> None:
        self.latest_bytes = resident_bytes() if malloc_trim else 0

    @staticmethod
    def could_pass(tensor_bytes: int, budget_bytes: int) -> bool:
        return MOST_SWELLING * tensor_bytes > budget_bytes + SPARE_BYTES

    @contextlib.contextmanager
    def held_to(self, budget_bytes: int) -> Iterator[None]:
        """A thread watches meanwhile. What the program has taken since the last time is not held against it."""
        if not (trim := malloc_trim):
            yield
            return
        self.others_bytes = max(0, self.others_bytes + resident_bytes() - self.latest_bytes)
        most_bytes, done = self.start_bytes + self.others_bytes + budget_bytes + SPARE_BYTES, threading.Event()

        def watch() -> None:
            limit_bytes = most_bytes
            while not done.wait(POLL_SECONDS):
                if resident_bytes() > limit_bytes:
                    trim(0)
                    limit_bytes = max(most_bytes, resident_bytes() + LEAST_GAIN_BYTES)

        watcher = threading.Thread(target=watch, name="snug heap", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            self.own_the_growth()
