"""Printing a command's result, or writing it where --output says."""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from tfmatrix.cli.options import Writing
from tfmatrix.cli.parser import FORMATS
from tfmatrix.console import say, show
from tfmatrix.errors import UsageError
from tfmatrix.files import write_atomically
from tfmatrix.model.record import Record
from tfmatrix.report import pages, tables
from tfmatrix.report.cells import cells_of
from tfmatrix.store import store
from tfmatrix.workloads import secrets

TEMPLATES = {"html": "page.html", "svg": "heatmap.svg"}
CODE = (".py", ".ipynb")


def check_outputs(options: Writing, inputs: Iterable[Path] = ()) -> None:
    """Refuse now, and not after the measuring, a path that cannot be written or must not be."""
    paths, inputs = [path.resolve() for path in options.outputs], list(inputs)
    if len(set(paths)) < len(paths):
        raise UsageError(f"{paths[0]} is named for two outputs")
    for given, path in zip(options.outputs, paths, strict=True):
        if given.exists() and not given.is_file() and not given.is_dir():  # /dev/stdout, or a pipe
            continue
        folder = (
            next(parent for parent in path.parents if parent.exists()) if path.parents else path
        )
        if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise UsageError(f"cannot write to {given}")
        if what := _what_it_would_destroy(path, inputs, options.arguments):
            raise UsageError(f"writing to {given} would overwrite {what}; choose another name")


def _what_it_would_destroy(path: Path, inputs: list[Path], arguments: Sequence[str]) -> str | None:
    if path.name == store.PACK or (path.parent / store.MARK).exists():
        return "stored results"
    if not path.exists():
        return None
    if path.suffix.lower() in CODE or secrets.is_private(path):
        return "your code or its settings"
    if any(path.is_relative_to(given.resolve()) for given in inputs):
        return "a file that this command reads"
    scripts = (given.read_bytes() for given in inputs if given.suffix.lower() in CODE)
    name = os.fsencode(path.name)
    if any(name in text for text in (*scripts, *map(os.fsencode, arguments))):
        return "a file that the script names"
    return None


def emit(text: str, path: Path | None, what: str = "") -> None:
    if path is None:
        show(text)
    elif path.exists() and not path.is_file():  # /dev/stdout, or a pipe
        with contextlib.suppress(BrokenPipeError):
            path.write_text(text + "\n", encoding="utf-8")
    else:
        write_atomically(path.resolve(), text + "\n")
        say(f"wrote {what} to {path}" if what else f"wrote {path}")


def in_format(render: Callable[[str], str], options: Writing) -> None:
    ending = options.output.suffix.lower().removeprefix(".") if options.output else ""
    chosen = options.format or (ending if ending in FORMATS else None)
    if options.output:
        emit(render(chosen or ("json" if options.json else "table")), options.output)
    if options.json or not options.output:
        show(render("json" if options.json else chosen or "table"))


def show_cells(records: Sequence[Record], options: Writing, outdated: Sequence[str] = ()) -> None:
    cells = cells_of(records, outdated)

    def render(chosen: str) -> str:
        if chosen in TEMPLATES:
            return pages.render(TEMPLATES[chosen], cells, records)
        return tables.FORMATS[chosen](cells)

    in_format(render, options)


def name_logs(logs: Sequence[Path]) -> None:
    for log in list(dict.fromkeys(logs))[:3]:
        say(f"what it printed is in {log}")
