"""From a target to its lock: committed, cached, or resolved as of the day after the release."""

import tempfile
import tomllib
from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfmatrix import paths
from tfmatrix.errors import Failure
from tfmatrix.files import write_atomically
from tfmatrix.model.digests import digest
from tfmatrix.model.states import Device, Origin
from tfmatrix.releases import catalogue, cuda, interpreter
from tfmatrix.releases.locks import Lock, Pin, committed_path
from tfmatrix.releases.targets import Target


def lock_for(target: Target, needs: Sequence[str] = (), *, like: Lock | None = None) -> Lock:
    """`needs` are a workload's own requirements. `like` keeps its versions wherever they fit."""
    if target.lock and like is None:
        return target.lock
    asked = {name_of(requirement) for requirement in target.packages}
    extras = sorted({*target.packages, *(n for n in needs if name_of(n) not in asked)})
    if target.swaps_keras:
        extras.append("tf-keras=={}.{}.*".format(*target.release.minor))
    wanted = (str(target.release), target.python_version, target.arch, target.device)
    committed = committed_path(target.release.minor, target.device)
    if not extras and like is None and committed.exists():
        lock = Lock.read(committed)
        if (lock.tensorflow, lock.python, lock.arch, lock.device) == wanted:
            return lock
    key = digest(wanted, extras, target.origin is not Origin.RELEASE_DAY, like and like.digest)
    cached = paths.cache() / "locks" / f"{target.release}-{key}.txt"
    if not cached.exists():
        if extras and like is None and target.origin is Origin.RELEASE_DAY:
            like = lock_for(Target(target.release, target.arch, target.device, target.python))
        write_atomically(cached, str(resolve(target, extras, like)))
    return Lock.read(cached)


def resolve(target: Target, extras: Sequence[str] = (), like: Lock | None = None) -> Lock:
    wheels = target.wheels
    requirements = [f"{wheels.package}=={target.release}", *extras]
    preferred = [f"{pin.name}=={pin.version}" for pin in like.pins] if like else []
    if target.device is Device.GPU:
        row = cuda.generation_of(target.release.version)
        requirements += row.wheels
        requirements += [f"{wheels.package}[{row.extra}]"] if row.extra else []
        preferred = preferred or row.prefer

    def attempt(as_of: str, dating: list[str]) -> Lock:
        others = [name for name in catalogue.PACKAGES if name != wheels.package]
        pins = compile_pins(
            requirements, target.python_version, target.arch, dating, preferred, others
        )
        return Lock(
            str(target.release),
            target.python_version,
            target.arch,
            target.device,
            as_of,
            pins,
            " ".join(map(name_of, extras)),
        )

    if target.origin is not Origin.RELEASE_DAY:
        return attempt("today", [])
    if wheels.uploaded is None:
        raise Failure(
            f"the index gives no upload day for {target.release}, so it cannot be resolved"
        )
    day = wheels.uploaded + timedelta(days=1)
    # A package asked for by version is wanted even if it came out later than the release.
    exempt = [f"--exclude-newer-package={name_of(r)}=false" for r in requirements[1:] if "==" in r]
    try:
        return attempt(str(day), [f"--exclude-newer={day}T23:59:59Z", *exempt])
    except Failure as failure:
        if not extras or "No solution" not in failure.log:
            raise
    # Something asked for did not exist yet. `preferred` holds everything else at release day.
    return attempt(f"{day}, but for what was asked", [])


def compile_pins(
    requirements: Iterable[str],
    python: str,
    arch: str,
    options: Sequence[str] = (),
    preferred: Iterable[str] = (),
    excluded: Iterable[str] = (),
) -> tuple[Pin, ...]:
    from tfmatrix.releases.indexes import run_uv

    command = [
        "pip",
        "compile",
        "--no-header",
        "--no-annotate",
        *options,
        *uv_platform(python, arch),
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "wanted.in").write_text("\n".join(requirements))
        (folder / "excluded.txt").write_text("\n".join(excluded))
        (folder / "pins.txt").write_text("\n".join(preferred))  # uv keeps what its output holds
        first = ["wanted.in", "--excludes=excluded.txt", "--output-file=pins.txt"]
        run_uv([*command, *first], cwd=folder, doing="resolving")
        # This format lists only the files that suit the platform, and so only their hashes.
        second = ["pins.txt", "--no-deps", "--format=pylock.toml"]
        listing = tomllib.loads(run_uv([*command, *second], cwd=folder, doing="resolving"))
    pins = []
    for package in listing["packages"]:
        files = package.get("wheels") or [package["sdist"]]
        hashes = sorted({file["hashes"]["sha256"] for file in files})
        pins.append(Pin(package["name"], package["version"], tuple(hashes)))
    return tuple(sorted(pins))


def uv_platform(python: str, arch: str) -> list[str]:
    return [
        f"--python={interpreter.native(python)}",
        f"--python-version={python}",
        f"--python-platform={arch}-manylinux_2_28",
    ]


def name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)
