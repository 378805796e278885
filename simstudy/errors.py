"""The one error that stands for bad input, and wording that many messages share."""

import re
import shlex
import sys
from collections.abc import Iterable
from difflib import get_close_matches

from simstudy.vocabulary import ADVICE, SYNONYMS

_LEAST_LIKENESS = 0.75


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause; the command line exits with 2."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The likely fix for a name that is not known, as a sentence with a space before it, or nothing."""
    known = [candidate for candidate in known if candidate != name]
    word = _letters(name)
    spellings = {_letters(candidate): candidate for candidate in known}
    if word in spellings:
        return f" Did you mean '{spellings[word]}'?"
    for ours, words in SYNONYMS.items():
        if ours in known and word in words.split():
            return f" Here it is called '{ours}'."
    for needed, words, advice in ADVICE:
        if word in words.split() and set(needed.split()) <= set(known):
            return f" {advice}"
    if slip := _slip_of(word, spellings):
        return f" Did you mean '{spellings[slip]}'?"
    if ":" in name:
        return " Put a space after the colon."
    if name.isdigit():
        return " Write decimals with a point, and thousands with no comma."
    return ""


def _letters(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())


def _slip_of(word: str, spellings: Iterable[str]) -> str | None:
    """The spelling of which this is a typo. Another initial makes another word: power is not lower."""
    rivals = [each for each in spellings if each[:1] == word[:1]]
    same_letters = [each for each in rivals if set(each) == set(word) and abs(len(each) - len(word)) <= 1]
    close = same_letters or get_close_matches(word, rivals, n=1, cutoff=_LEAST_LIKENESS)
    return close[0] if close else None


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
