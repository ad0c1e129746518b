"""The files beside a script, and its data: each sample works on copies of them."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from tfmatrix.errors import UsageError

LARGEST_FOLDER = (200 * 10**6, 2000)  # bytes and files; it is copied for every sample
LARGEST_DATA = (5 * 10**9, 100_000)  # copied once for each release
SKIPPED = ("__pycache__", "node_modules", "tfmatrix-cache")
MARKS = ("pyvenv.cfg", "conda-meta", ".tfmatrix-results")  # folders that hold one are skipped


def listing(
    root: Path, limit: tuple[int, int], advice: str, but: Collection[Path] = ()
) -> list[Path]:
    size, found = 0, []
    for path in _walk(root, but, _our_output(), ()) if root.is_dir() else [root]:
        size += path.stat().st_size
        found.append(path)
        if size > limit[0] or len(found) > limit[1]:
            raise UsageError(
                f"{root} holds over {limit[0] // 10**6} MB or {limit[1]} files; {advice}"
            )
    return found


def _walk(
    folder: Path, but: Collection[Path], output: set[tuple[int, int]], above: tuple[Path, ...]
) -> Iterator[Path]:
    if folder.resolve() in above or not os.access(folder, os.R_OK | os.X_OK):
        return
    if not any(folder.iterdir()):  # a script may expect to write into it
        yield folder
    for path in sorted(folder.iterdir()):
        if path.name in SKIPPED or path in but or not os.access(path, os.R_OK):
            continue
        if path.is_dir():
            if not path.name.startswith(".") and not any(os.path.exists(path / m) for m in MARKS):
                yield from _walk(path, but, output, (*above, folder.resolve()))
        elif path.is_file() and (path.stat().st_dev, path.stat().st_ino) not in output:
            yield path


def _our_output() -> set[tuple[int, int]]:
    """`> log.txt` in the script's folder must not count as a change to the script's files."""
    return {(status.st_dev, status.st_ino) for status in map(os.fstat, (1, 2))}
