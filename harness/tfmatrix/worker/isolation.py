"""The files that samples see. Each starts from the same ones; only downloads are kept.

The worker's folder holds `files/`, the user's files under their own absolute paths; `work/`, the
copy of them that samples use; `home/`; and `downloads/`, to which the caches in that home link.
"""

from __future__ import annotations

import contextlib
import os
import pwd
import sys
import tempfile
from typing import Iterator

from . import overlay, snapshot
from .protocol import Isolation, Request, Setting

DOWNLOAD_CACHES = (
    ".keras/datasets", ".keras/models", ".cache/kagglehub", ".cache/torch/hub",
    ".cache/huggingface/hub", ".cache/huggingface/datasets/downloads",  # not what `map` computed
    "tensorflow_datasets", "scikit_learn_data", "tfhub_modules",
)  # fmt: skip
NOT_SEARCHED = ("/proc", "/sys", "/opt/env", "/opt/python", "/opt/cuda", "/ptx")


class SampleFiles:
    def __init__(self, folder: str, setting: Setting) -> None:
        self._folder = folder = os.path.realpath(folder)
        self._isolation = setting.isolation
        self._copied = setting.copied
        self._downloads, self._work = f"{folder}/downloads", f"{folder}/work"
        # A sample finds the copies where the originals are, if that is possible.
        self._moved = not all(map(self._can_stand_at, setting.copied))
        for cache in DOWNLOAD_CACHES:
            link, kept = f"{folder}/home/{cache}", f"{self._downloads}/{cache}"
            os.makedirs(kept)
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(kept, link)
        os.environ.setdefault("TFHUB_CACHE_DIR", f"{self._downloads}/tfhub_modules")

    def freeze(self) -> None:
        """Make the copies. This is the state that every sample starts from."""
        in_container = self._isolation is Isolation.CONTAINER
        originals = f"{self._folder}/files"
        copies = "" if in_container and not self._moved else self._work
        sources = {}
        for folder, _, names in os.walk(originals):
            os.makedirs(copies + folder[len(originals) :] or "/", exist_ok=True)
            for source in (os.path.join(folder, name) for name in names):
                sources[copies + source[len(originals) :]] = source
        for path, source in sources.items():
            snapshot.copy(source, path)
        roots = [f"{self._folder}/home", self._work]
        self._snapshot = snapshot.Snapshot(self._writable() if in_container else roots, sources)

    def locate(self, path: str) -> str:
        """Where a sample finds what the user has at this path."""
        return self._work + path if self._moved else path

    def is_copy(self, path: str) -> bool:
        """Whether it is one of the worker's own files, or of those that it was sent."""
        ours = (self._folder, sys.prefix, sys.base_prefix, *map(self.locate, self._copied))
        return any(path == place or overlay.is_below(path, place) for place in ours)

    def new_scratch(self) -> str:
        return tempfile.mkdtemp(dir=f"{self._folder}/home")

    def enter(self, scratch: str, request: Request) -> None:
        """Called in each sample, before anything of the workload runs."""
        if self._isolation is not Isolation.OVERLAY:
            return
        kept = (self._downloads, self._work, os.environ.get("CUDA_CACHE_PATH", ""))
        binds = {path: path for path in kept if os.path.isdir(path)}
        binds.update({self.locate(path): self._work + path for path in self._copied})
        named = (word.rpartition("=")[2] for word in (*request.arguments, *os.environ.values()))
        places = [*self._copied, *(word for word in named if word.startswith("/"))]
        with contextlib.suppress(KeyError):
            places.append(pwd.getpwuid(os.geteuid()).pw_dir)
        overlay.enter(tempfile.mkdtemp(dir=scratch), places, binds)
        overlay.allow_renames()

    def restore(self) -> bool:
        """Returns whether samples that ran side by side could have seen each other's writes."""
        return self._snapshot.restore() and self._isolation is not Isolation.OVERLAY

    def count_downloads(self) -> int:
        return sum(len(names) for _, _, names in os.walk(self._downloads))

    def _can_stand_at(self, path: str) -> bool:
        needed = map(os.path.realpath, (self._folder, sys.prefix, sys.base_prefix))
        if any(overlay.is_below(place, os.path.realpath(path)) for place in needed):
            return False
        if self._isolation is Isolation.CONTAINER:
            return os.access(path if os.path.isdir(path) else os.path.dirname(path), os.W_OK)
        return self._isolation is Isolation.OVERLAY and os.path.exists(path)

    def _writable(self) -> Iterator[str]:
        """In a container that is only a few folders, whatever its base image."""
        left_out = (*NOT_SEARCHED, self._downloads, f"{self._folder}/files")
        for folder, names, _ in os.walk("/"):
            if os.access(folder, os.W_OK):
                names.clear()
                yield folder
            names[:] = [name for name in names if os.path.join(folder, name) not in left_out]
