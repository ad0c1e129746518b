"""How much memory a process and its children hold, in bytes."""

from __future__ import annotations

import ctypes
import gc
import os
import re
import sys
import tempfile

from .processes import descendants, libc, read

_M_MMAP_THRESHOLD = -3


def _field(text: str, name: str) -> int:
    found = re.search(rf"^{name}:\s+(\d+) kB", text, re.MULTILINE)
    return int(found.group(1)) * 1024 if found else 0


def of_children(pid: int) -> int:
    """Only their own pages: a forked child shares the rest with its parent."""
    return sum(_field(read(child, "smaps_rollup"), "Private_Dirty") for child in descendants(pid))


def resident(pid: int) -> int:
    """Library code is left out: it is paged in as it is used, and belongs to no workload."""
    status = read(pid, "status")
    return _field(status, "RssAnon") + _field(status, "RssShmem") + of_children(pid)


def bypass_pool() -> None:
    """With oneDNN, TensorFlow keeps freed tensors in a pool, where no reading would see them."""
    os.environ["TF_ONEDNN_USE_SYSTEM_ALLOCATOR"] = "1"


def return_large_blocks() -> None:
    """Left alone, malloc learns to keep freed tensors, and a peak would measure its habits."""
    bypass_pool()
    libc.mallopt(_M_MMAP_THRESHOLD, 128 * 1024)


def reset_peak() -> None:
    with open("/proc/self/clear_refs", "w") as stream:
        stream.write("5")


def peak(pid: int) -> int:
    """The kernel's high-water mark, which misses no spike however short."""
    status = read(pid, "status")
    return _field(status, "VmHWM") - _field(status, "RssFile")


def settle() -> None:
    """Give back all that is free, so that a level or a peak does not start from leftovers."""
    gc.collect()
    libc.malloc_trim(0)


def live() -> int:
    """What malloc and Python's allocator have handed out and not got back.

    Resident memory cannot see a small leak until it has filled every hole in the heap.
    """
    return _malloc_in_use() + _python_in_use() + of_children(os.getpid())


_MODERN = hasattr(libc, "mallinfo2")  # glibc 2.33; the older call wraps at 4 GB


class _MallocInfo(ctypes.Structure):
    _fields_ = (("values", (ctypes.c_size_t if _MODERN else ctypes.c_uint) * 10),)


def _malloc_in_use() -> int:
    call = libc.mallinfo2 if _MODERN else libc.mallinfo
    call.restype = _MallocInfo
    values = call().values
    return int(values[4] + values[7])  # hblkhd and uordblks: mapped blocks, and heap in use


def _python_in_use() -> int:
    """CPython offers this figure only as a report on stderr."""
    with tempfile.TemporaryFile() as report:
        stderr = os.dup(2)
        os.dup2(report.fileno(), 2)
        sys._debugmallocstats()
        os.dup2(stderr, 2)
        os.close(stderr)
        report.seek(0)
        found = re.search(rb"bytes in allocated blocks\s*=\s*([\d,]+)", report.read())
    return int(found.group(1).replace(b",", b"")) if found else 0
