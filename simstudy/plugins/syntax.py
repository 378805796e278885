"""What a module's source says, leaving out all that cannot change a result."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import resolve_name
from typing import Any, NamedTuple

from simstudy.records.keys import digest_bytes

ANY_MODULE = "*"

# Code that mentions one of these may reach a function without naming it.
_REFLECTION = {"globals", "locals", "vars", "eval", "exec", "modules", "__dict__", "__globals__"}
_R_TEXT_OR_COMMENT = re.compile(
    rb"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|%[^%\n]*%)|(?:\s*#[^\n]*)+\s*|\s*\n\s*""", re.DOTALL
)
_R_RAW_TEXT = re.compile(rb"""[rR]["']-*[({\[]""")
_SCRIPT_GUARD = ast.dump(ast.parse("__name__ == '__main__'", mode="eval").body)


class Reading(NamedTuple):
    """`imports` holds every module that the code may import, at any depth, and some names that are none."""

    digest: str
    imports: frozenset[str] = frozenset()


@lru_cache(maxsize=256)
def read_source(text: bytes, package: str, entry: str | None = None) -> Reading:
    """Comments, docstrings and layout do not count, nor do functions that `entry` cannot reach."""
    try:
        statements = ast.parse(text).body
    except (SyntaxError, ValueError):  # in a module that is imported only on some paths
        return Reading(digest_bytes(text))
    statements = [each for each in statements if not _is_script_guard(each)]
    if entry:
        statements = _reachable(statements, entry)
    nodes: list[ast.AST] = []
    counted = [each for each in statements if not entry or not _is_idle_import(each, statements, entry)]
    digest = digest_bytes(repr(_plain(counted, nodes)).encode())
    nodes += [each for each in statements if each not in counted]
    imports = frozenset(name for node in nodes for name in _imports(node, package))
    return Reading(digest, imports)


def digest_r_source(text: bytes) -> str:
    """Comments, blank lines and indentation do not count, unless a raw string makes them hard to tell."""
    if not _R_RAW_TEXT.search(text):
        text = _R_TEXT_OR_COMMENT.sub(lambda match: match[1] or b"\n", text).strip()
    return digest_bytes(text)


def _plain(value: Any, nodes: list[ast.AST]) -> Any:
    """Nested lists that are the same in every version of Python. Gathers the nodes on the way."""
    if isinstance(value, list):
        return [_plain(item, nodes) for item in value if not _is_docstring(item)]
    if isinstance(value, ast.Constant):
        nodes.append(value)
        return ascii(value.value)
    if not isinstance(value, ast.AST):
        return value
    nodes.append(value)
    fields = ((name, getattr(value, name, None)) for name in value._fields if name != "ctx")
    return [type(value).__name__, *((name, _plain(field, nodes)) for name, field in fields if field)]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_script_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.dump(node.test) == _SCRIPT_GUARD


def _reachable(statements: list[ast.stmt], entry: str) -> list[ast.stmt]:
    """All but the plain functions that nothing names. A decorator could register one, so those stay."""
    waiting = {each: each.name for each in statements if isinstance(each, ast.FunctionDef)}
    waiting = {each: name for each, name in waiting.items() if not each.decorator_list}
    named = {entry, "__getattr__"}.union(*(_names(each) for each in statements if each not in waiting))
    while reached := [each for each, name in waiting.items() if name in named or named & _REFLECTION]:
        for function in reached:
            named |= _names(function)
            del waiting[function]
    return [each for each in statements if each not in waiting]


def _is_idle_import(node: ast.stmt, statements: list[ast.stmt], entry: str) -> bool:
    if not isinstance(node, ast.Import | ast.ImportFrom) or getattr(node, "module", "") == "__future__":
        return False
    bound = {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    return not (bound | _REFLECTION) & {entry, "*"}.union(*map(_names, statements))


@lru_cache(maxsize=1024)
def _names(statement: ast.stmt) -> frozenset[str]:
    """Words in strings count too, since a model formula can call a function."""
    nodes = list(ast.walk(statement))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = [getattr(node, field, None) for node in nodes for field in ("id", "attr")]
    texts += [node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return frozenset(word for text in texts if isinstance(text, str) for word in re.findall(r"\w+", text))


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level) if level <= len(package.split(".")) * bool(package):
            base = resolve_name("." * level + (module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in names))
        case ast.Attribute(ast.Name("simstudy"), name):
            yield f"simstudy.{name}"
        case ast.Call(
            ast.Name("import_module" | "__import__") | ast.Attribute(_, "import_module"), [first, *_]
        ):
            given = first.value if isinstance(first, ast.Constant) else None
            yield given if isinstance(given, str) and not given.startswith(".") else ANY_MODULE
