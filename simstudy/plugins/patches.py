"""Tells from a plug-in's code whether it changes a library, which other methods in its process would see.

A false alarm costs only time, since such a plug-in gets a process of its own.
"""

import ast
import dis
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any

from simstudy.plugins.objects import pickle_object

_SETTER = re.compile(
    r"set_.*|reset.*|.*patch.*|.*config.*|register.*|enable.*|disable.*|use|activate|install|reload"
    r"|chdir|putenv|seterr|setlocale|setcontext|setrecursionlimit|threadpool_limits",
    re.IGNORECASE,
)
_CHANGES_A_CONTAINER = {"update", "setdefault", "pop", "clear", "append", "insert", "extend", "remove"}
_FINDS_A_MODULE = {"import_module", "__import__"}
_LOOKS_INSIDE = {"getattr", "vars"}
_SETS_AN_ATTRIBUTE = {"setattr", "delattr"}
# These are set afresh for each call, or cannot change a number.
_HARMLESS = re.compile(
    r"warnings\.(resetwarnings|showwarning|formatwarning|filters.*)|numpy\.(seterr|random\.set_state)"
    r"|(sys\.path|logging|matplotlib)(\..*)?"
)


def source_changes_libraries(text: bytes) -> bool:
    """Whether a module assigns to something that it imported, or calls a library to change its settings."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):  # it cannot run either
        return False
    imported = _imported_names(nodes)
    for target in _changed_objects(nodes):
        name = _library_name(target, imported)
        if name and not _HARMLESS.fullmatch(name):
            return True
    return False


def _changed_objects(nodes: list[ast.AST]) -> Iterator[ast.expr]:
    for node in nodes:
        match node:
            case (
                ast.Subscript(slice=ast.Constant(value=str(key)))
                | ast.Expr(value=ast.Call(args=[ast.Constant(value=str(key)), *_]))
            ) if key.endswith("_NUM_THREADS"):
                pass  # the libraries of a worker have one thread already
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                yield node
            case ast.Call(func=ast.Name(id=name), args=[target, *_]) if name in _SETS_AN_ATTRIBUTE:
                yield target
            case ast.Expr(value=ast.Call(func=function)):  # a call that is made only for its effect
                name = _last_name(function)
                if _SETTER.fullmatch(name) or name in _CHANGES_A_CONTAINER:
                    yield function
            case ast.Call(func=function) if "patch" in ast.unparse(function).split("."):
                yield function  # unittest.mock's, which lasts once it is started


def _last_name(node: ast.expr) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _imported_names(nodes: list[ast.AST]) -> dict[str, str]:
    """The full name behind each variable that stands for a library or for a part of one."""
    imported: dict[str, str] = {}
    parameters: dict[str, list[str]] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                imported[alias.asname or package] = alias.name if alias.asname else package
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                imported[alias.asname or alias.name] = f"{node.module}.{alias.name}"
        elif isinstance(node, ast.FunctionDef):
            parameters[node.name] = [parameter.arg for parameter in node.args.args]

    bindings: list[tuple[str, ast.expr]] = []
    for node in nodes:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=variable)], value=value)
                | ast.For(target=ast.Name(id=variable), iter=ast.Tuple([value, *_]) | ast.List([value, *_]))
            ):
                bindings.append((variable, value))
            case ast.Call(func=ast.Name(id=function), args=arguments) if function in parameters:
                bindings += zip(parameters[function], arguments, strict=False)
    for variable, value in bindings:
        name = _library_name(value, imported)
        if name:
            imported.setdefault(variable, name)
    return imported


def _library_name(node: ast.expr, imported: dict[str, str]) -> str:
    """The full name of what an expression stands for, or nothing if that is no part of a library."""
    match node:
        case ast.Name(id=variable):
            return imported.get(variable, "")
        case ast.Attribute(value=owner, attr=attribute):
            name = _library_name(owner, imported)
            return name and f"{name}.{attribute}"
        case ast.Subscript(value=owner):
            name = _library_name(owner, imported)
            is_a_value = isinstance(node.ctx, ast.Load) and name != "sys.modules"  # as of `np.r_[1, 2]`
            return "" if is_a_value else name
        case ast.Call(func=ast.Name(id=function), args=[owner, *_]) if function in _LOOKS_INSIDE:
            return _library_name(owner, imported)
        case ast.Call(func=function) if _last_name(function) in _FINDS_A_MODULE:
            return "a module"
    return ""


def object_changes_libraries(value: Any) -> bool:
    """The same for an object from a notebook. It has no source, so the test is coarser."""
    parts: list[Any] = []
    pickle_object(value, parts.append)
    return any(_code_changes_libraries(part) for part in parts if isinstance(part, CodeType))


def _code_changes_libraries(code: CodeType) -> bool:
    operations = {instruction.opname for instruction in dis.get_instructions(code)}
    is_method = code.co_varnames[:1] == ("self",)
    if operations & {"STORE_ATTR", "DELETE_ATTR"} and not is_method:
        return True
    return any(_SETTER.fullmatch(name) or name in _SETS_AN_ATTRIBUTE for name in code.co_names)
