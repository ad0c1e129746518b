"""The card's utilisation and memory, from the driver's own library. It never touches CUDA."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import statistics
from typing import Iterator

from .protocol import Result


@functools.lru_cache(maxsize=None)
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL("libnvidia-ml.so.1")
    if library.nvmlInit_v2():
        raise OSError("NVML did not start")
    return library


class Card:
    def __init__(self, uuid: str) -> None:
        self._handle = ctypes.c_void_p()
        if _library().nvmlDeviceGetHandleByUUID(uuid.encode(), ctypes.byref(self._handle)):
            raise OSError("NVML does not know the card")

    def utilisation(self) -> int | None:
        """Percent of the time for which a kernel ran. MIG slices and some cards do not say."""
        rates = (ctypes.c_uint * 2)()  # gpu, memory
        return None if _library().nvmlDeviceGetUtilizationRates(self._handle, rates) else rates[0]

    def memory_used(self) -> int | None:
        sizes = (ctypes.c_ulonglong * 3)()  # total, free, used
        return None if _library().nvmlDeviceGetMemoryInfo(self._handle, sizes) else sizes[2]


@functools.lru_cache(maxsize=None)
def open_card(uuid: str | None) -> tuple[Card | None, int]:
    """The card, and the memory that was in use on it before our first sample."""
    try:
        card = Card(uuid) if uuid else None
    except OSError:
        card = None
    return card, (card and card.memory_used()) or 0


class Watch:
    def __init__(self, card: Card | None) -> None:
        self._card = card
        self.utilisation: list[int] = []
        self.memory: list[int] = []

    def look(self) -> None:
        if self._card:
            busy, used = self._card.utilisation(), self._card.memory_used()
            self.utilisation += [] if busy is None else [busy]
            self.memory += [] if used is None else [used]


@contextlib.contextmanager
def watching(uuid: str | None, result: Result) -> Iterator[Watch]:
    card, idle = open_card(uuid)
    watch = Watch(card)
    yield watch
    if watch.utilisation:
        result.gpu_utilisation = statistics.median(watch.utilisation)
    if watch.memory:
        result.gpu_memory = max(max(watch.memory) - idle, 0)
