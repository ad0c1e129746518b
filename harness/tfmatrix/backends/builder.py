"""Building the environments that a run lacks, once it is clear that they fit."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence

from tfmatrix import paths
from tfmatrix.backends.backend import Backend
from tfmatrix.console import Progress, count, say
from tfmatrix.errors import Failure, UsageError
from tfmatrix.interrupts import check_interrupted, in_threads
from tfmatrix.model.states import BackendName, Device
from tfmatrix.releases.locks import Lock
from tfmatrix.worker import locking

# Gigabytes, on the high side of what was measured.
ENVIRONMENT = {Device.CPU: 1.0, Device.GPU: 2.5}
CUDA = 3.5
MOST_AT_ONCE = 4


def disk_needed(locks: Sequence[Lock]) -> float:
    generations = {lock.cuda_digest for lock in locks if lock.device is Device.GPU}
    return sum(ENVIRONMENT[lock.device] for lock in locks) + CUDA * len(generations)


def check_disk(backend: Backend, locks: Sequence[Lock]) -> None:
    needed = disk_needed(locks)
    paths.cache().mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(paths.cache()).free / 1e9
    if backend.name is BackendName.DOCKER:
        # The host keeps CPU downloads and stages one context; the engine is often on that disk.
        needed += disk_needed([lock for lock in locks if lock.device is Device.CPU]) + disk_needed(
            locks[-1:]
        )
        free = min(free, backend.free_disk() / 1e9)
    sizes = f"up to {needed:.0f} GB of disk, and {free:.0f} GB is free"
    if needed > free:
        raise UsageError(
            f"{count(len(locks), 'environment')} would need {sizes}; "
            "choose fewer releases, or run `tfmatrix clean`"
        )
    say(f"building {count(len(locks), 'environment')}: {sizes}")


@contextlib.contextmanager
def beside_other_builds() -> Iterator[None]:
    def pause() -> None:
        check_interrupted()
        time.sleep(0.1)

    with locking.machine(pause, locking.parts(range(os.cpu_count() or 1), None), alone=False):
        yield


def build_missing(backend: Backend, locks: Iterable[Lock]) -> dict[str, Failure]:
    """Returns what failed, by the lock's digest."""
    missing = [
        lock for lock in {lock.digest: lock for lock in locks}.values() if not backend.has(lock)
    ]
    if not missing:
        return {}
    check_disk(backend, missing)

    def build(lock: Lock) -> None:
        with beside_other_builds():
            backend.build(lock)

    failures = {}
    progress = Progress([lock.device for lock in missing])
    on_gpu = any(lock.device is Device.GPU for lock in missing)
    threads = 1 if on_gpu else min(os.cpu_count() or 1, MOST_AT_ONCE)
    with in_threads(build, missing, threads) as finished:
        for lock, future in finished:
            try:
                future.result()
                progress.done(lock.device, f"built {lock.tensorflow} for {lock.device.upper()}")
            except Failure as failure:
                failures[lock.digest] = failure
                progress.done(lock.device, f"could not build {lock.tensorflow}: {failure}")
    return failures
