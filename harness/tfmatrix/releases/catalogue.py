"""Which releases exist: a committed snapshot, brought up to date from the index when needed."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from tfmatrix import paths
from tfmatrix.errors import Failure
from tfmatrix.files import write_atomically
from tfmatrix.model.states import Device

OLDEST = Version("1.13.0.dev0")
SNAPSHOT = paths.IMAGES / "releases.json"
FRESH_FOR = 3600  # seconds for which the index is not asked again
PACKAGES = ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tf-nightly", "tf-nightly-cpu")

# version -> "package arch" -> "upload-day python python ..."
Listing = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Wheels:
    package: str
    uploaded: date | None  # some mirrors do not say
    pythons: tuple[str, ...]

    @property
    def default_python(self) -> str:
        """Two interpreters serve all of 1.13 to 2.22, so most comparisons share one."""
        return next((p for p in ("3.10", "3.7") if p in self.pythons), self.pythons[0])


@dataclass(frozen=True)
class Release:
    version: Version
    files: Mapping[str, str] = field(compare=False)

    def __str__(self) -> str:
        return str(self.version)

    @property
    def minor(self) -> tuple[int, int]:
        return self.version.major, self.version.minor

    def wheels(self, arch: str, device: Device) -> Wheels | None:
        for package in self._packages(arch, device):
            if entry := self.files.get(f"{package} {arch}"):
                day, *pythons = entry.split()
                uploaded = None if day == "?" else date.fromisoformat(day)
                return Wheels(package, uploaded, tuple(pythons))
        return None

    def _packages(self, arch: str, device: Device) -> tuple[str, ...]:
        if device is Device.GPU and arch != "x86_64":
            return ()
        if self.version.is_devrelease:
            return ("tf-nightly",) if device is Device.GPU else ("tf-nightly-cpu", "tf-nightly")
        if self.minor < (2, 1):
            return ("tensorflow-gpu",) if device is Device.GPU else ("tensorflow",)
        return ("tensorflow",) if device is Device.GPU else ("tensorflow-cpu", "tensorflow")


def snapshot() -> list[Release]:
    return releases_of(json.loads(SNAPSHOT.read_text()))


def known() -> list[Release]:
    """All that can be named without the network, oldest version first."""
    cached = json.loads(_cached().read_text()) if _cached().exists() else {}
    return releases_of(cached | json.loads(SNAPSHOT.read_text()))


def refreshed(*, force: bool = False) -> list[Release]:
    if force or not _cached().exists() or time.time() - _cached().stat().st_mtime > FRESH_FOR:
        write_atomically(_cached(), json.dumps(fetch()))
    return known()


def releases_of(listing: Listing) -> list[Release]:
    releases = (Release(Version(version), files) for version, files in listing.items())
    return sorted(releases, key=lambda release: release.version)


def _cached() -> Path:
    return paths.cache() / "releases.json"


def fetch() -> Listing:
    days: dict[tuple[Version, str], set[date]] = defaultdict(set)
    pythons: dict[tuple[Version, str], set[int]] = defaultdict(set)
    for package in PACKAGES:
        for filename, uploaded in published_files(package):
            for version, arch, python in _linux_builds(filename):
                key = version, f"{package} {arch}"
                pythons[key].add(python)
                days[key].update([uploaded] if uploaded else [])
    listing: Listing = defaultdict(dict)
    for key in sorted(pythons):
        day = str(min(days[key])) if days[key] else "?"
        listing[str(key[0])][key[1]] = " ".join([day, *(f"3.{p}" for p in sorted(pythons[key]))])
    return listing


def _linux_builds(filename: str) -> Iterator[tuple[Version, str, int]]:
    try:
        _, version, _, tags = parse_wheel_filename(filename)
    except InvalidWheelFilename:
        return
    for tag in tags:
        if version >= OLDEST and tag.interpreter.startswith("cp3") and "manylinux" in tag.platform:
            python = int(tag.interpreter[3:])
            for arch in ("x86_64", "aarch64"):
                if python >= 7 and tag.platform.endswith(arch):
                    yield version, arch, python


def published_files(package: str) -> Iterator[tuple[str, date | None]]:
    """The name and upload day of each file of a package, on every index served over HTTP."""
    import pypi_simple  # slow to import, and most runs never ask the index
    import requests

    from tfmatrix.releases.indexes import settings

    for url in (url for url in settings().urls if url.startswith("http")):
        try:
            with pypi_simple.PyPISimple(url) as index:
                index.s.verify = settings().ca_bundle or True
                page = index.get_project_page(package, timeout=15)
        except pypi_simple.NoSuchProjectError:
            continue
        except (requests.RequestException, ValueError) as error:
            raise Failure(f"the package index did not answer ({type(error).__name__})") from error
        for file in page.packages:
            if not file.is_yanked:
                yield file.filename, file.upload_time.date() if file.upload_time else None
