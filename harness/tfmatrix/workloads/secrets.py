"""The files in which people keep their keys."""

import io
import json
import re
from collections.abc import Iterable
from pathlib import Path

from tfmatrix import privacy

_VARIABLES = re.compile(r"\.env([._-].*)?|.*\.env|\.envrc|\.flaskenv")
LARGEST = 10**6


def is_private(path: Path) -> bool:
    """Any hidden file may be one: .netrc and .pypirc are, as well as .env."""
    return path.name.startswith(".") or bool(_VARIABLES.fullmatch(path.name))


def hide_values_in(files: Iterable[Path]) -> None:
    """Of those that set variables, so that no value is published through a script's exception."""
    for path in files:
        if _VARIABLES.fullmatch(path.name) and path.is_file() and path.stat().st_size < LARGEST:
            from dotenv.parser import parse_stream

            data = path.read_bytes()
            text = data.decode(json.detect_encoding(data), errors="replace")
            for found in parse_stream(io.StringIO(text)):
                # A script with its own parser may accept a line that this one does not.
                privacy.hide(found.original.string.strip() if found.error else found.value or "")
