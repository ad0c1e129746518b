"""A private view of the machine's files, in which writes succeed and then are thrown away.

The process gets a mount namespace of its own. Every mount in it is read-only, but for overlays on
the folders that a script may write to. So a folder that cannot be overlaid is safe all the same.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import pathlib
import re
import shutil
import struct
import sys
import tempfile
from typing import Any, Callable, Iterable, Mapping

libc = ctypes.CDLL(None, use_errno=True)
CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWUSER = 0x20000, 0x8000000, 0x10000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
SYS_MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE = 442, -100, 0x8000  # from Linux 5.12
O_PATH = 0o10000000  # some builds of Python 3.7 lack the name
# Nothing that a script would write to; leaving them out saves a mount each.
SYSTEM = re.compile(r"/(proc|sys|dev|run|usr|etc|s?bin|lib.*|boot|snap|lost\+found)$")


def enter(layers: str, places: Iterable[str], binds: Mapping[str, str]) -> None:
    """`layers` is an empty folder, to hold the writes. Besides the top-level folders, all of
    `places` are made writable. `binds` says what is really written to, by where it appears."""
    _unshare()
    _mount("none", "/", flags=MS_REC | MS_PRIVATE)
    folders = _to_overlay([layers, *places])
    # Named by descriptor, since the mounts that follow hide them, and a path may hold a comma.
    opened = {path: _opened(path) for path in (*folders, *binds.values())}
    try:
        mounted = _overlay_all(folders, opened, _opened(layers))
    except OSError:  # not every file system can hold an upper layer
        _mount("tmpfs", layers, "tmpfs")
        mounted = _overlay_all(folders, opened, _opened(layers))
    if os.path.isdir("/dev/shm"):
        _mount("tmpfs", "/dev/shm", "tmpfs")
        mounted.append("/dev/shm")
    for target, source in binds.items():
        _mount(opened[source], target, flags=MS_BIND)
    _set_read_only("/", True, AT_RECURSIVE)
    for path in ("/proc", *mounted, *binds):
        with contextlib.suppress(OSError):  # a later mount may have covered it
            _set_read_only(path, False)
    os.chdir(os.getcwd())  # or relative paths would lead past the overlays


def allow_renames() -> None:
    """The kernel renames nothing from one mount to another, nor an overlaid folder. Without our
    mounts the script's rename would have worked, so it becomes a move."""

    def lenient(rename: Callable[..., None]) -> Callable[..., None]:
        def renaming(src: Any, dst: Any, **options: Any) -> None:
            try:
                rename(src, dst, **options)
            except OSError as error:
                if error.errno != errno.EXDEV or options:
                    raise
                if os.path.isdir(src) and not os.path.islink(src):
                    with contextlib.suppress(FileNotFoundError):
                        os.rmdir(dst)
                    shutil.copytree(src, dst, symlinks=True)
                    shutil.rmtree(src)
                else:
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(dst)
                    shutil.copy2(src, dst, follow_symlinks=False)
                    os.unlink(src)

        return renaming

    for name in ("rename", "replace"):
        setattr(os, name, lenient(getattr(os, name)))
        if hasattr(pathlib, "_NormalAccessor"):  # up to Python 3.10 it keeps its own
            setattr(pathlib._NormalAccessor, name, staticmethod(getattr(os, name)))


def _unshare() -> None:
    """Root needs no user namespace, and in one it could not read other users' files."""
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(CLONE_NEWNS | CLONE_NEWIPC):
        _check(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWIPC), "making a user namespace")
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as stream:
                stream.write(text)


def _to_overlay(places: list[str]) -> list[str]:
    """The one that holds the first place comes first, and each comes before those inside it."""
    with open("/proc/self/mountinfo", "rb") as lines:
        escaped = [line.split()[4].decode("unicode_escape") for line in lines]
    mounts = [os.fsdecode(path.encode("latin-1")) for path in escaped]
    tops = [f"/{name}" for name in os.listdir("/") if not SYSTEM.match(f"/{name}")]
    found: list[str] = []
    for place in map(os.path.realpath, (*places, "/tmp", "/var/tmp", *tops)):
        parts = place.split("/")
        way = ["/".join(parts[:end]) for end in range(2, len(parts) + 1)]
        # The kernel overlays no folder with a mount below it, which the overlay would uncover.
        way = [x for x in way if os.path.isdir(x) and not any(is_below(m, x) for m in mounts)]
        if way and not place.startswith(("/proc/", "/sys/", "/dev/")):
            # Nor can it copy up another user's folder; but the root of an overlay needs no copy.
            foreign = [x for x in way[1:] if os.geteuid() and not _is_ours(x)]
            found += [way[0], *foreign[-1:]]
    return list(dict.fromkeys(found))


def is_below(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/") and path != folder


def _is_ours(path: str) -> bool:
    status = os.stat(path)
    return (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())


def _opened(path: str) -> str:
    return f"/proc/self/fd/{os.open(path, O_PATH)}"


def _overlay_all(folders: list[str], opened: Mapping[str, str], layers: str) -> list[str]:
    mounted = []
    for number, folder in enumerate(folders):
        upper, work = f"{layers}/{number}", f"{layers}/{number}-work"
        os.mkdir(upper)
        os.mkdir(work)
        options = f"lowerdir={opened[folder]},upperdir={upper},workdir={work},userxattr,volatile"
        try:
            _mount("overlay", folder, "overlay", options=options)
            mounted.append(folder)
        except OSError:
            if not mounted:  # the worker's own folder, without which no sample can run
                raise
    return mounted


def _mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    words = (os.fsencode(word) for word in (source, target, kind))
    _check(
        libc.mount(*words, ctypes.c_ulong(flags), options.encode()), f"mounting {kind or target}"
    )


def _set_read_only(path: str, read_only: bool, flags: int = 0) -> None:
    change = struct.pack("4Q", read_only, not read_only, 0, 0)
    size = ctypes.c_size_t(len(change))
    status = libc.syscall(SYS_MOUNT_SETATTR, AT_FDCWD, os.fsencode(path), flags, change, size)
    _check(status, "making the mounts read-only")


def _check(status: int, doing: str) -> None:
    if status:
        number = ctypes.get_errno()
        raise OSError(number, f"{doing}: {os.strerror(number)}")


if __name__ == "__main__":  # the host asks whether this machine allows it; the folder is its own
    try:
        enter(tempfile.mkdtemp(dir=sys.argv[1]), [], {})
    except OSError as error:
        sys.exit(error.strerror)
