"""The one error that stands for bad input, and wording that many messages share."""

import re
import shlex
import sys
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause; the command line exits with 2."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The likely fix for a name that is not known, as a sentence with a space before it, or nothing."""
    lowered = {candidate.lower(): candidate for candidate in known}
    if close := get_close_matches(name.lower(), lowered, n=1):
        return f" Did you mean '{lowered[close[0]]}'?"
    if ":" in name:
        return " Put a space after the colon."
    if name.isdigit():
        return " Write decimals with a point, and thousands with no comma."
    return ""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Says that there is no such thing, with the likely fix and the choices.

    Args:
        kind: What was looked for, such as "method".
        name: What the user typed.
        known: The names that there are.
    """
    known = list(known)
    choices = f" Choose from: {', '.join(known)}." if known else ""
    return f"there is no {kind} '{name}'.{suggestion(name, known)}{choices}"


def shell_command(words: Iterable[object], platform: str = sys.platform) -> str:
    """A command that can be pasted into this platform's shell."""
    quote = _quoted_for_windows if platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _quoted_for_windows(word: str) -> str:
    """For both PowerShell and cmd. Where no spelling suits both, it is PowerShell's."""
    if re.fullmatch(r"[\w.:/\\=+-]+", word):
        return word
    if re.search(r'[$`"]', word):
        return "'" + word.replace("'", "''") + "'"
    return f'"{word}"'


def counted(number: int, noun: str) -> str:
    """Such as "1 fit" or "1,200 fits"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
