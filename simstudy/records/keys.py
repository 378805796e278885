"""Keys that depend on what something says, never on how it was spelled or ordered."""

import hashlib
import json
from typing import Any

EXACT_INTEGERS = 2**53

_sorted_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def canonical(value: Any) -> Any:
    """Plain data with each whole number as an int, so that 100 and 100.0 read alike."""
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) <= EXACT_INTEGERS else value
    if isinstance(value, dict):
        return {name: canonical(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [canonical(item) for item in value]
    return value


def canonical_text(value: Any) -> str:
    """The `canonical` value as JSON, with the keys of each mapping in order."""
    return _sorted_json(canonical(value))


def digest_bytes(content: bytes) -> str:
    """128 bits, as 32 hexadecimal digits."""
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def content_key(*parts: Any) -> str:
    """A digest of what some plain data say."""
    return digest_bytes(canonical_text(parts).encode())
