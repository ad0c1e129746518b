"""The files in which people keep their keys."""

import ast
import io
import re
from collections.abc import Iterable
from pathlib import Path

from tfmatrix import privacy
from tfmatrix.files import read_users_text

_VARIABLES = re.compile(r"\.env([._-].*)?|.*\.env|\.envrc|\.flaskenv")
_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties")
_NAMED_KEY = r"""(?i)(?:passw(?:or)?d|_pass|secret|token|[_-]key|apikey)["']?\s*[:=]\s*"""
LARGEST = 10**6


def is_private(path: Path) -> bool:
    """Any hidden file may be one: .netrc and .pypirc are, as well as .env."""
    return path.name.startswith(".") or bool(_VARIABLES.fullmatch(path.name))


def hide_values_in(files: Iterable[Path]) -> None:
    """So that none is published through a script's exception. Of a file of variables that is every
    value. Other settings are too many words to hide, so there it is those named as keys."""
    for path in files:
        is_variables = _VARIABLES.fullmatch(path.name)
        if (
            (is_variables or path.suffix in _SETTINGS)
            and path.is_file()
            and path.stat().st_size < LARGEST
        ):
            text = read_users_text(path)
            named = re.findall(_NAMED_KEY + r"""["']?([^\s"',]+)""", text)
            for value in _variables_in(text) if is_variables else named:
                privacy.hide(value)


def hide_values_set_by(trees: Iterable[ast.AST]) -> None:
    """The variables that a script sets, as with %env, and the keys that it spells out."""
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
            target, value = ast.unparse(node.targets[0]), str(node.value.value)
            if variable := re.search(r"environ\['(\w+)'\]$", target):
                privacy.shown_variable(variable[1], value)  # which hides it, unless it is harmless
            elif re.search(_NAMED_KEY, f"{target.removesuffix(']')}="):
                privacy.hide(value)


def _variables_in(text: str) -> list[str]:
    from dotenv.parser import parse_stream

    # A script with its own parser may accept a line that this one does not.
    lines = parse_stream(io.StringIO(text))
    return [line.original.string.strip() if line.error else line.value or "" for line in lines]
