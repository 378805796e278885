"""Keys that depend on what something says, never on how it was spelled or ordered."""

import hashlib
import json
from typing import Any

EXACT_INTEGERS = 2**53


def canonical(value: Any) -> Any:
    """Plain data with each whole number as an int, so that 100 and 100.0 read alike."""
    if isinstance(value, dict):
        return {name: canonical(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) <= EXACT_INTEGERS:
        return int(value)
    return value


def canonical_text(value: Any) -> str:
    return json.dumps(canonical(value), sort_keys=True, separators=(",", ":"))


def content_key(*parts: Any) -> str:
    """128 bits, as 32 hexadecimal digits, of plain data."""
    return hashlib.blake2b(canonical_text(parts).encode(), digest_size=16).hexdigest()
