"""Reading a Python file as Python itself would, and a notebook as one script."""

import ast
import re
import shlex
import tokenize
import warnings
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.console import say_once
from tfmatrix.errors import UsageError

LARGEST = 50 * 10**6  # bytes; notebooks carry their plots
_MAGIC = re.compile(r"(\s*)(?:([\w, ]+?)\s*=\s*)?([!%?].*|[\w.]+\?\??|pip3? install .*)")
_PIP = re.compile(r"\bpip3? +(?:-\S+ +)*install +([^;&|>#]*(?:[>][=\d][^;&|>#]*)*)")
_PIP_TAKES_VALUE = (
    "-r",
    "-c",
    "-e",
    "-i",
    "-f",
    "--index-url",
    "--extra-index-url",
    "--find-links",
)
_RUNS_ITS_BODY = ("time", "timeit", "capture", "prun")


@dataclass(frozen=True)
class Source:
    text: str  # valid Python
    tree: ast.Module
    pip_installs: list[str]


def read(path: Path) -> Source:
    try:
        if path.stat().st_size > LARGEST:
            raise UsageError(f"{path} is over the limit of {LARGEST // 10**6} MB")
        cells = _notebook_cells(path) if path.suffix.lower() == ".ipynb" else [_text(path)]
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    magics: list[str] = []
    where = (f"{path}, cell {n}" if len(cells) > 1 else str(path) for n in range(1, len(cells) + 1))
    text = "\n".join(_plain(cell, place, magics) for cell, place in zip(cells, where, strict=True))
    tree = _parse(text)
    if not tree.body:
        raise UsageError(f"{path} holds no code")
    exported = re.findall(r"get_ipython\(\)\.\w+\((.*)\)", text)
    lines = [*magics, *(re.sub(r"', '|^'|'$", " ", call) for call in exported)]
    return Source(text, tree, [name for line in lines for name in _pip_packages(line)])


def _text(path: Path) -> str:
    try:
        with tokenize.open(path) as stream:
            text = stream.read()
    except (SyntaxError, UnicodeDecodeError):
        text = "\0"
    if "\0" in text:
        raise UsageError(f"{path} is not Python source in UTF-8; save it as UTF-8")
    return text


def _notebook_cells(path: Path) -> list[str]:
    import nbformat

    try:
        with warnings.catch_warnings(action="ignore"):
            notebook = nbformat.reads(path.read_text("utf-8-sig"), as_version=4)  # type: ignore[no-untyped-call]
        cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    except (ValueError, AttributeError, TypeError, nbformat.ValidationError):
        raise UsageError(f"{path} is not a Jupyter notebook in UTF-8") from None
    return [cell.replace("\r\n", "\n") for cell in cells]


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _plain(cell: str, where: str, magics: list[str]) -> str:
    """Only lines that Python rejects are taken for magics, so a `%` in a string is safe."""
    if found := re.match(r"\s*%%(\w+)(.*)\n?", cell):
        body = cell[found.end() :]
        if found[1] == "writefile":
            return f"__import__('pathlib').Path({found[2].split()[-1]!r}).write_text({body!r})"
        if found[1] not in _RUNS_ITS_BODY:
            say_once(f"{where}: the %%{found[1]} cell is left out")
            magics += body.splitlines()
            return ""
        cell = "\n" + body
    lines = cell.split("\n")
    while True:
        try:
            _parse("\n".join(lines))
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            magic = _MAGIC.fullmatch(lines[index].rstrip())
            if not magic:
                raise UsageError(f"{where}, line {error.lineno}: {error.msg}") from None
            indent, target, command = magic.groups()
            following = index + 1
            while command.endswith("\\") and following < len(lines):
                command, lines[following] = command[:-1] + lines[following], ""
                following += 1
            magics.append(command)
            lines[index] = indent + _translate(target, command, where)
        else:
            return "\n".join(lines)


def _translate(target: str | None, command: str, where: str) -> str:
    name, _, rest = command.partition(" ")
    if name in ("%time", "%timeit", "%prun"):
        statement = re.sub(r"^(-[nrp] ?\d+ +|-[oqtc] +)+", "", rest.strip())
        return f"{target} = {statement}" if target else statement
    if name == "%env" and (setting := re.fullmatch(r"(\w+)[= ]\s*(.*)", rest.strip())):
        return f"__import__('os').environ[{setting[1]!r}] = {setting[2]!r}"
    if name == "%run":
        return f"globals().update(__import__('runpy').run_path({rest.strip()!r}, None, '__main__'))"
    if name.startswith("!") and not _PIP.search(command):
        say_once(f"{where}: the shell line `{command[:40]}` is left out")
    return f"{target} = []" if target else "pass"


def _pip_packages(line: str) -> list[str]:
    found = _PIP.search(line)
    try:
        words = shlex.split(found[1]) if found else []
    except ValueError:
        return []
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if re.match(r"[A-Za-z]", word) and before not in _PIP_TAKES_VALUE and "/" not in word
    ]
