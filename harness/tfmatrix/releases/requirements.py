"""The user's own requirements file, as a target."""

import re
import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path

from tfmatrix.errors import Failure, UsageError
from tfmatrix.files import read_users_text
from tfmatrix.model.states import Origin
from tfmatrix.releases import catalogue, spec
from tfmatrix.releases.indexes import run_uv
from tfmatrix.releases.resolve import name_of, uv_platform
from tfmatrix.releases.targets import Target

PYTHONS = ("3.10", "3.7", "3.12", "3.9")  # tried in turn if none is given
PROJECTS = ("pyproject.toml", "setup.py", "setup.cfg")
LARGEST = 5 * 10**6
# What `pip freeze` lists on Windows and macOS, and Linux has no use for.
ELSEWHERE = ("tensorflow-intel", "tensorflow-metal", "pywin32", "pywinpty", "appnope")


def target_of(path: Path, shape: Target) -> Target:
    """Its pins hold; whatever it leaves open is resolved as pip would today."""
    if path.stat().st_size > LARGEST:
        raise UsageError(f"{path} is over the limit of {LARGEST // 10**6} MB")
    _refuse_projects(path, set())
    failures = []
    for python in [shape.python] if shape.python else PYTHONS:
        try:
            pins = _compile(path, python, shape.arch)
            break
        except Failure as failure:
            if "Failed to fetch" in failure.log:  # another Python would not help
                raise
            failures.append(failure)
    else:
        raise UsageError(f"{path}: {failures[0]}")
    version = next((pins[name] for name in catalogue.PACKAGES if name in pins), None)
    if version is None:
        raise UsageError(f"{path} does not ask for tensorflow")
    # CUDA comes from the CUDA table, and --with wins over the file.
    others = {*catalogue.PACKAGES, *map(name_of, shape.packages)}
    packages = [
        f"{n}=={v}" for n, v in pins.items() if n not in others and not n.startswith("nvidia-")
    ]
    release = spec.resolve_one(version)
    return replace(
        shape,
        release=release,
        python=python,
        packages=(*packages, *shape.packages),
        origin=Origin.REQUIREMENTS,
        named=path.name,
    )


def _refuse_projects(path: Path, seen: set[Path]) -> None:
    """To learn what a project needs, uv would build it, and leave files in the user's folder."""
    seen.add(path.resolve())
    text = read_users_text(path)
    lines = _static_dependencies(path, text) if path.name in PROJECTS else text.splitlines()
    for line in (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines):
        if included := re.match(r"(?:-[rc]|--requirement|--constraint)[ =]*(.+)", line):
            other = path.parent / included[1].strip("'\"")
            if other.is_file() and other.resolve() not in seen:
                _refuse_projects(other, seen)
        elif re.match(r"-e|--editable|(?!-)[^;]*[/@$]|\.", line):
            raise UsageError(f"{path}: `{line}` is not from an index, so it cannot be locked")


def _static_dependencies(path: Path, text: str) -> list[str]:
    try:
        project = tomllib.loads(text).get("project", {}) if path.suffix == ".toml" else {}
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not TOML: {error}") from None
    if "dependencies" not in project:
        raise UsageError(
            f"{path} does not list its dependencies in a [project] table, and your project is "
            "never built; write them to a file with `pip freeze` or `poetry export`"
        )
    return list(map(str, project["dependencies"]))


def _compile(path: Path, python: str, arch: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "excluded.txt").write_text("\n".join(ELSEWHERE))
        if path.name in PROJECTS:  # only its list, so that uv never sees the project
            listed = _static_dependencies(path, read_users_text(path))
            (path := Path(folder) / "wanted.in").write_text("\n".join(listed))
        command = ["pip", "compile", str(path.absolute()), "--no-header", "--no-annotate"]
        command += ["--excludes=excluded.txt", *uv_platform(python, arch)]
        listing = run_uv(command, cwd=Path(folder), doing=f"resolving it for Python {python}")
    pins = {}
    for line in listing.splitlines():
        if not (found := re.fullmatch(r"([\w.-]+)==(\S+)", line)):
            raise UsageError(f"{path}: `{line}` is not from an index, so it cannot be locked")
        pins[found[1]] = found[2]
    return pins
