"""Keeping what a user passed, and the names of people and machines, out of what is published.

An argument or a variable is shown only if its value is known to be harmless, whatever its name.
Any other becomes a gap such as `<hidden-1a2b3c>`, and is from then on taken out of all messages.
"""

import getpass
import os
import re
import socket
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from tfmatrix import paths
from tfmatrix.model.digests import slow_digest

HIDDEN = "<hidden>"
GAP = re.compile(r"<hidden-[0-9a-f]{6}>")
_SWITCH = re.compile(r"true|false|yes|no|on|off|none|auto|cpu|gpu|", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
_OPTION = re.compile(r"-[A-Za-z]|--?[a-z]{1,15}\d{0,2}([-_.][a-z]{1,15}\d{0,2})*|--")
# Their values are settings that a library defines, so no secret has any reason to be in one.
_SETTINGS = re.compile(
    r"KERAS_BACKEND|(TF_)?XLA_FLAGS|TF_GPU_(ALLOCATOR|THREAD_MODE)|(ONEDNN|DNNL)_MAX_CPU_ISA"
    r"|KMP_AFFINITY|OMP_(PROC_BIND|PLACES|SCHEDULE|WAIT_POLICY)|PYTHON(MALLOC|HASHSEED|WARNINGS)"
    r"|MPLBACKEND|CUDA_VISIBLE_DEVICES|LANG|LC_ALL|TZ"
)
_USERINFO = re.compile(r"(?<=://)[^/\s]+@")
_COMMON_NAMES = {"root", "tf", "tensorflow", "keras", "python", "user", "test", "train", "model"}
FRAGMENT = 8  # characters of a hidden value that give it away
_credentials: dict[str, str] = {}
_hidden: set[str] = set()


def is_harmless(value: str) -> bool:
    """A switch, or a number too round to be a PIN: three significant digits, or a power of two."""
    if not _NUMBER.fullmatch(value):
        return bool(_SWITCH.fullmatch(value))
    digits = re.sub(r"[eE].*|\D", "", value)
    return len(digits.strip("0")) <= 3 or (value.isdigit() and int(value).bit_count() == 1)


def hide(value: str) -> None:
    """Have `scrub` remove this value, and any part of it, from now on."""
    # Inside a setting, a list or an address, a part may be the secret.
    inner = re.findall(r"[=:]([^=:&;,@/\s\"']{3,})", value) + re.findall(r"://[^:/]*:(.+)@", value)
    for part in (value, *inner, *map(unquote, inner)):
        if not is_harmless(part) and len(part.strip()) > 1:  # a separator is in every message
            _hidden.update(
                (part, quote(part, errors="replace"), ascii(part)[1:-1], repr(part)[1:-1])
            )


def shown_value(value: str) -> str:
    """A gap has the same name for the same value, so that cells can still be told apart."""
    hide(value)
    return value if is_harmless(value) else f"<hidden-{slow_digest(value)[:6]}>"


def shown_variable(name: str, value: str) -> str:
    known = _SETTINGS.fullmatch(name) and without_names(value) == value
    return f"{name}={value if known else shown_value(value)}"


def shown_arguments(arguments: Sequence[str]) -> tuple[str, ...]:
    shown = []
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if _OPTION.fullmatch(name) and (name.startswith("--") or len(name) == 2):
            shown.append(name + equals + shown_value(value))
        else:
            shown.append(shown_value(argument))
    return tuple(shown)


def hide_credential(secret: str, stand_in: str = "***") -> None:
    """For tfmatrix's own logins, which not even the terminal or a log may show."""
    if len(secret) >= 4:  # anything shorter would mangle ordinary words, and so give itself away
        _credentials[secret] = stand_in


def without_credentials(text: str) -> str:
    text = _USERINFO.sub("", text)
    for secret in sorted(_credentials, key=len, reverse=True):
        text = text.replace(secret, _credentials[secret])
    return text


def without_names(text: str) -> str:
    text = without_credentials(text).replace(str(paths.cache()), "<cache>")
    text = text.replace(f"{Path.home()}/", "~/") if Path.home() != Path("/") else text
    for name, stand_in in ((socket.gethostname(), "<host>"), (getpass.getuser(), "<user>")):
        if name not in _COMMON_NAMES:
            text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", stand_in, text)
    return text


def scrub(text: str) -> str:
    """A message from a script or an installer, made safe to publish."""
    for value in sorted(_hidden, key=len, reverse=True):
        whole = (
            re.escape(value)
            if len(value) >= FRAGMENT
            else rf"(?<![^\W_]){re.escape(value)}(?![^\W_])"
        )
        text = re.sub(whole, HIDDEN, text)
    # A path that exists is private, but its words are not secrets.
    values = "\0".join(v for v in _hidden if not os.path.exists(unquote(v))).casefold()
    words = set(re.findall(r"[^\W_]{4,}", values))

    def unless_harmless(found: re.Match[str]) -> str:
        word = found[0].casefold()
        if word.startswith("<"):
            return found[0]
        pieces = (word[start : start + FRAGMENT] for start in range(len(word) - FRAGMENT + 1))
        part_of_one = word in words or any(piece in values for piece in pieces)
        # The ends of a key, as services quote them: "sk-abc...wxyz".
        part_of_one |= len(word) >= 4 and not word.isalpha() and word in values
        return HIDDEN if part_of_one or _looks_random(found[0]) else found[0]

    return without_names(re.sub(r"<hidden[-\w]*>|[^\W_]+", unless_harmless, text))


def _looks_random(word: str) -> bool:
    """A key from a file of the script's own, or one that it encoded, does not read as words."""
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", word)
    is_address = re.fullmatch("0x[0-9a-f]{12}", word)
    return len(word) >= 12 and sum(len(run) <= 2 for run in runs) >= 4 and not is_address
