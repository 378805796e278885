"""Any text as LaTeX that pdflatex prints with no package loaded, and a rough reading of LaTeX as text."""

# ruff: noqa: RUF001  (characters that look like others are this module's subject)

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

_ASCII = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{\string"}',
    # At the start of a row, these would be read as options of the line break before them.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
# In these two, each character is followed by the name of its command.
_GREEK = (
    "α alpha β beta γ gamma δ delta ε varepsilon ϵ epsilon ζ zeta η eta θ theta ϑ vartheta ι iota κ kappa "
    "λ lambda μ mu µ mu ν nu ξ xi π pi ρ rho σ sigma ς varsigma τ tau υ upsilon φ varphi ϕ phi χ chi ψ psi "
    "ω omega Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Υ Upsilon Φ Phi Ψ Psi Ω Omega"
)
_SYMBOLS = (
    "≤ leq ≥ geq ≠ neq ≈ approx ∼ sim ≡ equiv ≪ ll ≫ gg ∝ propto ± pm × times ÷ div · cdot ⋅ cdot ∞ infty "
    "√ surd ∑ Sigma ∏ Pi ∂ partial ∇ nabla ∈ in ∉ notin ⊂ subset ⊆ subseteq ∪ cup ∩ cap ∅ emptyset ⊥ perp "
    "→ rightarrow ← leftarrow ↑ uparrow ↓ downarrow ↔ leftrightarrow ⇒ Rightarrow ℓ ell † dagger ‡ ddagger "
    "∗ ast ★ star ‖ Vert ✓ surd"
)
_NAMED = f"{_GREEK} {_SYMBOLS}".split()
_MATHS = {character: "\\" + name for character, name in zip(_NAMED[::2], _NAMED[1::2], strict=True)}
_MATHS |= {"−": "-", "′": "'", "ο": "o", "°": r"^\circ"}
# These Greek capitals have no commands, since they look like Latin ones.
_LOOKALIKES = zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)
_MATHS |= {greek: rf"\mathrm{{{latin}}}" for greek, latin in _LOOKALIKES}


class _Accent(NamedTuple):
    """The commands that stand for a combining mark."""

    in_text: str
    in_maths: str


_ACCENTS = {
    "\u0300": _Accent("`", "grave"),
    "\u0301": _Accent("'", "acute"),
    "\u0302": _Accent("^", "hat"),
    "\u0303": _Accent("~", "tilde"),
    "\u0304": _Accent("=", "bar"),
    "\u0306": _Accent("u", "breve"),
    "\u0307": _Accent(".", "dot"),
    "\u0308": _Accent('"', "ddot"),
    "\u030c": _Accent("v", "check"),
}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}
_ONLY_IN_T1 = "ĄąĘęĮįŲųǪǫÐðÞþĐđŊŋ«»‹›‚„˛"
_ALWAYS_KNOWN = re.compile("[ -~¡-ĥĨ-ķĹ-ľŁ-ňŌ-ťŨ-žȘ-ț–—‘’“”…€]")
_CHARACTER = re.compile(".[\u0300-\u036f]*", re.DOTALL)
_REPEATED_PUNCTUATION = re.compile(r"([-,'])(?=\1)")

_TOKEN = re.compile(r"\\[A-Za-z]+ *|\\.|.", re.DOTALL)
_CONDITIONAL_CHARACTER = re.compile(r"\\ifdefined\\Umathchar (.).*?\\fi\{\}")
_COMMAND_WITH_ARGUMENT = re.compile(r"\\[A-Za-z]+(?=\{[^}])")
_SYMBOL_COMMAND = re.compile(r"\\[A-Za-z]+ *")


def escape_latex(text: str) -> str:
    """LaTeX that prints this text, whatever characters it holds."""
    characters = _CHARACTER.findall(unicodedata.normalize("NFC", text))
    latex = "".join(map(_character, characters))
    return _REPEATED_PUNCTUATION.sub(r"\1{}", latex)  # Or -- would become one dash.


@lru_cache(maxsize=4096)
def latex_words(latex: str) -> tuple[str, ...]:
    """Split LaTeX at the spaces where it can go on in another cell: outside braces and mathematics."""
    words = [""]
    depth = 0
    is_in_dollars = False
    for token in _TOKEN.findall(latex):
        if token in ("{", r"\("):
            depth += 1
        elif token in ("}", r"\)"):
            depth -= 1
        elif token == "$":
            is_in_dollars = not is_in_dollars
        if token.isspace() and depth == 0 and not is_in_dollars:
            words.append("")
        else:
            words[-1] += token
    return tuple(word for word in words if word)


@lru_cache(maxsize=4096)
def printed_text(latex: str) -> str:
    """Plain text that is about as wide as this LaTeX is in print."""
    text = _CONDITIONAL_CHARACTER.sub(r"\1", latex)
    text = _COMMAND_WITH_ARGUMENT.sub("", text)
    text = _SYMBOL_COMMAND.sub("+", text)  # A wide character stands in for any symbol.
    return re.sub(r"\\(.)|[{}$^_]", r"\1", text)


def _character(character: str) -> str:
    """One character, with any combining marks that follow it."""
    if character in _ASCII:
        return _ASCII[character]
    maths = _MATHS.get(character) or _raised_or_lowered(character)
    if maths:
        return f"${maths}$"
    if character in _ONLY_IN_T1:
        return rf"{{\fontencoding{{T1}}\selectfont {character}}}"
    if _ALWAYS_KNOWN.fullmatch(character):
        return character
    if character.isspace():
        return " "
    return _accented(character) or "".join(map(_if_known, character))


def _raised_or_lowered(character: str) -> str | None:
    """The mathematics for a character such as ² or ₁."""
    if len(character) > 1:
        return None
    tag = unicodedata.decomposition(character).partition(" ")[0]
    base = unicodedata.normalize("NFKC", character)
    if tag in _SCRIPTS and (base in _MATHS or base.isascii()):
        return f"{{}}{_SCRIPTS[tag]}{{{_MATHS.get(base, base)}}}"
    return None


def _accented(character: str) -> str | None:
    """A Latin or Greek letter under accents that LaTeX has commands for."""
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if not marks or any(mark not in _ACCENTS for mark in marks):
        return None
    if not letter.isalpha() or not (letter.isascii() or letter in _MATHS):
        return None
    if letter.isascii() and len(marks) == 1:
        return rf"\{_ACCENTS[marks[0]].in_text}{{{letter}}}"
    accented = _MATHS.get(letter, rf"\mathrm{{{letter}}}")
    for mark in marks:
        accented = rf"\{_ACCENTS[mark].in_maths}{{{accented}}}"
    return f"${accented}$"


def _if_known(character: str) -> str:
    """The character where the engine or the document's packages can print it, and otherwise its code."""
    code = f"{{[U+{ord(character):04X}]}}"
    if not character.isprintable():
        return code
    if character.isascii() or character in _ONLY_IN_T1 or character in _MATHS:
        return _character(character)
    # XeTeX and LuaTeX define \Umathchar. The braces hide pdflatex's own test from pandoc.
    for_pdflatex = rf"\ifcsname u8:\detokenize{{{character}}}\endcsname {character}\else{code}\fi"
    return rf"\ifdefined\Umathchar {character}\else{{{for_pdflatex}}}\fi{{}}"
