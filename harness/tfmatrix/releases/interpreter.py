"""The Pythons that run on this machine: for local environments, and to build source packages."""

from pathlib import Path

from tfmatrix import paths
from tfmatrix.files import build_once
from tfmatrix.model.digests import digest
from tfmatrix.releases import conda


def specs(python: str, subdir: str) -> tuple[str, ...]:
    """TensorFlow's wheels expect a C++ library, which a small base image may lack."""
    return (f"python={python}", *(["libstdcxx"] if subdir.startswith("linux") else []))


def pins(python: str, arch: str) -> str:
    return conda.pinned(specs(python, conda.SUBDIRS[arch]), conda.SUBDIRS[arch])


def native(python: str) -> Path:
    import rattler

    subdir = str(rattler.Subdir.current())
    if (python, subdir) == ("3.7", "osx-arm64"):
        python = "3.8"  # the oldest there, and old enough for the setup scripts of 2019
    pinned = conda.pinned(specs(python, subdir), subdir)
    folder = paths.cache() / "pythons" / f"{python}-{digest(pinned)}"
    return build_once(folder, lambda prefix: conda.install(pinned, subdir, prefix)) / "bin/python"
