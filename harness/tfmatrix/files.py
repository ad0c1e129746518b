"""Writing files and building folders so that nobody ever sees half of one."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

READY = ".ready"


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_users_text(path: Path) -> str:
    """As people save it: in UTF-8, with or without a BOM, or in PowerShell's UTF-16."""
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), errors="replace")


def write_atomically(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as stream:
            stream.write(content.encode(errors="replace") if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_built(folder: Path) -> bool:
    return (folder / READY).exists()


def build_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Fill a folder in place (its path gets baked in) unless some run has already finished it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not is_built(folder):
            shutil.rmtree(folder, ignore_errors=True)
            try:
                folder.mkdir()
                fill(folder)
                (folder / READY).touch()
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
    return folder


def discard(folder: Path) -> None:
    (folder / READY).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
