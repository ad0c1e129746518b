"""Each session calls the command line. Its arguments follow `--`."""

import hashlib
from pathlib import Path

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.reuse_venv = "yes"
BYTECODE = {"PYTHONDONTWRITEBYTECODE": None}  # or every start would compile pandas again


def install(session: nox.Session, extras: str = "") -> None:
    """Only when pyproject.toml has changed, so that a second run is quick and needs no network."""
    wanted = hashlib.sha256(Path("pyproject.toml").read_bytes() + bytes(Path.cwd())).hexdigest()
    stamp = Path(session.bin) / ".installed"
    if not stamp.exists() or stamp.read_text() != wanted:
        session.install("--editable", f".{extras}")
        stamp.write_text(wanted)


def tfmatrix(session: nox.Session, *command: str) -> None:
    install(session)
    with session.chdir(session.invoked_from):  # the user's paths are relative to where they are
        session.run("tfmatrix", *command, *session.posargs, env=BYTECODE)


@nox.session
def matrix(session: nox.Session) -> None:
    """Run scenarios, or your own files, on many releases."""
    tfmatrix(session, "matrix")


@nox.session
def images(session: nox.Session) -> None:
    """Build images, or local environments."""
    tfmatrix(session, "build")


@nox.session
def bisect(session: nox.Session) -> None:
    """Find the release, then the package, at which a cost changed."""
    tfmatrix(session, "bisect")


@nox.session
def report(session: nox.Session) -> None:
    """Write the stored results as results/report.html, or in the form that is asked for."""
    asked = any(
        word.startswith(("--format", "--output", "--json", "--from")) for word in session.posargs
    )
    tfmatrix(session, "report", *([] if asked else [f"--output={Path.cwd()}/results/report.html"]))


@nox.session
def lock(session: nox.Session) -> None:
    """Regenerate the locks under images/."""
    tfmatrix(session, "lock")


@nox.session
def bench(session: nox.Session) -> None:
    """Time tfmatrix against asv; `-- commands` times every command."""
    install(session, "[bench]")
    session.run("python", "-m", "benchmarks.speed", *session.posargs, env=BYTECODE)


@nox.session
def calibrate(session: nox.Session) -> None:
    """Measure how often a verdict is wrong."""
    install(session)
    session.run("python", "-m", "benchmarks.calibrate", *session.posargs, env=BYTECODE)


@nox.session
def docs(session: nox.Session) -> None:
    """Write docs/scenarios.md and the rendered reference report again."""
    install(session)
    session.run("python", "docs/generate.py")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests; `-- -m slow` runs the longest, and `-- -m gpu` those that need a GPU."""
    install(session, "[test]")
    session.run("pytest", *session.posargs, env=BYTECODE)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on everything, and mypy and import-linter on the source."""
    install(session, "[lint]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")
