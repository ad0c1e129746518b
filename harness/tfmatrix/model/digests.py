"""Short names for content."""

import functools
import hashlib
import json


def digest(*parts: object) -> str:
    """Of any JSON-like content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@functools.cache
def slow_digest(text: str) -> str:
    """Of text that may hold a password. It is the same on every machine, and costly to guess at."""
    secret = text.encode(errors="surrogateescape")
    return hashlib.scrypt(secret, salt=b"tfmatrix", n=2**14, r=8, p=1, dklen=8).hex()
