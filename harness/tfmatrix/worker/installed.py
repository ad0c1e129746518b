"""Which package each file of the environment came from, by the packages' own records."""

from __future__ import annotations

import csv
import glob
import os
import sysconfig
from typing import Iterator


def files(site: str = sysconfig.get_path("purelib")) -> Iterator[tuple[str, str, str]]:
    """Each file's path below `site`, its size if that is recorded, and its package."""
    for record in sorted(glob.glob(os.path.join(glob.escape(site), "*.dist-info", "RECORD"))):
        package = os.path.basename(os.path.dirname(record)).partition("-")[0]
        with open(record, encoding="utf-8") as stream:
            yield from ((row[0], row[-1], package) for row in csv.reader(stream) if row)


def providers(file: str) -> list[str]:
    return [package for path, _, package in files() if path == file]
