"""What a plug-in's source says, leaving out all that cannot change a result.

Stores hold the digests that are made here, so a change to how they are made would make every fit stale.
"""

import ast
import pickletools
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import resolve_name
from typing import Any, NamedTuple

from simstudy.records.keys import digest_bytes

ANY_MODULE = "*"
"""Among the imports: one whose name is computed."""

AS_SCRIPT = "__main__"
"""As an entry: the file may be run as a script, so all of it counts."""

# Code that mentions one of these may reach a function without naming it.
_REFLECTION = {"globals", "locals", "vars", "eval", "exec", "modules", "__dict__", "__globals__"}
_SCRIPT_GUARD = ast.dump(ast.parse("__name__ == '__main__'", mode="eval").body)

_R_QUOTED = rb""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|%[^%\n]*%"""
_R_COMMENT_OR_LINE_BREAK = rb"(?:\s*#[^\n]*)+\s*|\s*\n\s*"
_R_TOKEN = re.compile(b"(" + _R_QUOTED + b")|" + _R_COMMENT_OR_LINE_BREAK, re.DOTALL)
_R_RAW_TEXT = re.compile(rb"""[rR]["']-*[({\[]""")
_R_PACKAGE = re.compile(
    rb"""(?:library|require|requireNamespace|loadNamespace)\(\s*["']?([\w.]+)|([\w.]+)::"""
)


class Reading(NamedTuple):
    """What some Python source says.

    Attributes:
        digest: Of all in it that can change a result.
        imports: Every module that it may import, at any depth, and some names that are no modules.
        texts: Its string literals, without the docstrings.
    """

    digest: str
    imports: frozenset[str] = frozenset()
    texts: frozenset[str] = frozenset()


@lru_cache(maxsize=256)
def read_source(text: bytes, package: str, entry: str | None = None) -> Reading:
    """Read a Python module. Comments, docstrings and layout do not count.

    Args:
        text: Its source.
        package: The package that relative imports start from.
        entry: If given, the functions that this name cannot reach do not count, nor do their imports.
            What runs only in a script counts only for `AS_SCRIPT`.
    """
    try:
        statements = _statements(text, as_script=entry == AS_SCRIPT)
    except (SyntaxError, ValueError, RecursionError):  # in a module that is imported only on some paths
        return Reading(digest_bytes(text.replace(b"\r\n", b"\n")))
    idle_imports = []
    if entry and entry != AS_SCRIPT:
        statements = _reachable(statements, entry)
        used = {entry}.union(*map(_names, statements))
        idle_imports = [each for each in statements if _is_idle_import(each, used)]
    nodes: list[ast.AST] = []
    plain = _plain([each for each in statements if each not in idle_imports], nodes)
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    texts = frozenset(value for value in constants if isinstance(value, str))
    imports = frozenset(name for node in [*nodes, *idle_imports] for name in _imports(node, package))
    return Reading(digest_bytes(repr(plain).encode()), imports, texts)


def imports_for_effect(text: bytes) -> set[str]:
    """What a module imports at its top level and never uses, which it may do for the side effects."""
    statements = _statements(text, as_script=False)
    used = set[str]().union(*map(_names, statements))
    idle_imports = (each for each in statements if _is_idle_import(each, used))
    return {name for each in idle_imports for name in _imports(each, "")}


def defined_functions(text: bytes) -> set[str]:
    """The names of the functions at the top level of a module."""
    return {each.name for each in _statements(text, as_script=False) if isinstance(each, ast.FunctionDef)}


def digest_r_source(text: bytes) -> str:
    """Comments, blank lines and indentation do not count, unless a raw string makes them hard to tell."""
    return digest_bytes(_r_without_comments(text))


def r_texts(text: bytes) -> set[str]:
    """The string literals of some R source."""
    quoted = (each for each in _R_TOKEN.findall(text) if each.startswith((b'"', b"'")))
    return {each[1:-1].decode(errors="replace") for each in quoted}


def r_packages(text: bytes) -> set[str]:
    """The packages that some R source loads, or takes a function from."""
    matches = _R_PACKAGE.findall(_r_without_comments(text))
    return {(loaded or prefix).decode() for loaded, prefix in matches}


def pickled_texts(pickled: bytes) -> set[str]:
    """The strings in a pickle, which include the literals of its functions and the names of its modules."""
    if not pickled:
        return set()
    return {argument for _, argument, _ in pickletools.genops(pickled) if isinstance(argument, str)}


def _r_without_comments(text: bytes) -> bytes:
    if _R_RAW_TEXT.search(text):
        return text
    return _R_TOKEN.sub(lambda match: match[1] or b"\n", text).strip()


@lru_cache(maxsize=256)  # the plug-ins of one file then share its nodes, whose `_names` are cached
def _statements(text: bytes, as_script: bool) -> list[ast.stmt]:
    """Those at the top level that run when the file is imported, or when it is run as a script."""
    with warnings.catch_warnings(action="ignore"):  # of its style, as about an invalid escape
        module = ast.parse(text)
    return [each for each in module.body if as_script or not _is_script_guard(each)]


def _plain(value: Any, nodes: list[ast.AST]) -> Any:
    """Nested lists that are the same in every version of Python. Adds each node that it meets to `nodes`."""
    if isinstance(value, list):
        return [_plain(item, nodes) for item in value if not _is_docstring(item)]
    if not isinstance(value, ast.AST):
        return value
    nodes.append(value)
    if isinstance(value, ast.Constant):
        return ascii(value.value)
    fields = ((name, getattr(value, name, None)) for name in value._fields if name != "ctx")
    return [type(value).__name__, *((name, _plain(field, nodes)) for name, field in fields if field)]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_script_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.dump(node.test) == _SCRIPT_GUARD


def _reachable(statements: list[ast.stmt], entry: str) -> list[ast.stmt]:
    """All but the plain functions that nothing names. A decorator could register one, so those stay."""
    unreached = [each for each in statements if isinstance(each, ast.FunctionDef) and not each.decorator_list]
    named = {entry, "__getattr__"}.union(*(_names(each) for each in statements if each not in unreached))
    while True:
        reached = [each for each in unreached if each.name in named or named & _REFLECTION]
        if not reached:
            return [each for each in statements if each not in unreached]
        for function in reached:
            named |= _names(function)
            unreached.remove(function)


def _is_idle_import(node: ast.stmt, used: set[str]) -> bool:
    """Whether this is an import that binds none of the `used` names."""
    if not isinstance(node, ast.Import | ast.ImportFrom) or getattr(node, "module", "") == "__future__":
        return False
    bound = {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    return "*" not in bound and used.isdisjoint(bound | _REFLECTION)


@lru_cache(maxsize=1024)
def _names(statement: ast.stmt) -> frozenset[str]:
    """The names that it mentions. Words in strings count too, since a model formula can call a function."""
    nodes = list(ast.walk(statement))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = [getattr(node, field, None) for node in nodes for field in ("id", "attr")]
    texts += [node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return frozenset(word for text in texts if isinstance(text, str) for word in re.findall(r"\w+", text))


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    """The modules that one node may import."""
    depth = len(package.split(".")) if package else 0
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level) if level <= depth:
            base = resolve_name("." * level + (module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in names)
        case ast.Attribute(ast.Name("simstudy"), name):  # which imports its names on first use
            yield f"simstudy.{name}"
        case ast.Call(
            ast.Name("import_module" | "__import__") | ast.Attribute(_, "import_module"), [first, *_]
        ):
            given = first.value if isinstance(first, ast.Constant) else None
            yield given if isinstance(given, str) and not given.startswith(".") else ANY_MODULE
