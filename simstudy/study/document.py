"""Strict YAML: a file's plain content, with the line and spelling of every value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
import yaml

from simstudy.errors import InputError
from simstudy.plugins.objects import is_object, pack_object
from simstudy.plugins.plugin import describe_error
from simstudy.study import limits
from simstudy.study.problems import Place, Problem
from simstudy.study.scalars import read_scalar, spelling

_UNQUOTED = "unquoted"
_PLAIN_TAGS = {_UNQUOTED, *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map"))}
_MERGE = "<<"
_MOST_STEPS_SHOWN = 10
_TOO_DEEP = f"this is nested more deeply than the limit of {limits.DEPTH} levels, or contains itself."


@dataclass
class Document:
    """A study as plain data, with what a message needs to point into its file.

    Attributes:
        source: What messages call it.
        content: Its mappings, lists, numbers and text.
        lines: The line on which each value stands.
        unquoted: The spelling of each value that was typed without quotes.
        objects: The pickled functions and estimators of a dict, by the names that replace them in `content`.
    """

    source: str
    content: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    unquoted: dict[Place, str] = field(default_factory=dict)
    objects: dict[str, bytes] = field(default_factory=dict)

    def error(self, problem: Problem) -> InputError:
        """The problem as the user reads it: with the file, the line and the keys that lead to it."""
        where = self.source
        line = self._line_of(problem.place)
        if line is not None:
            where += f", line {line}"
        if problem.place:
            where += f": {_path(problem.place)}"
        return InputError(f"{where}: {problem.message}")

    def _line_of(self, place: Place) -> int | None:
        """A key that is missing has the line of the mapping that should hold it."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place)


def _path(place: Place) -> str:
    """Such as data.x.mixture[2]."""
    path = ""
    for step in place[:_MOST_STEPS_SHOWN]:
        path += f"[{step + 1}]" if isinstance(step, int) else f".{step}"
    return path.removeprefix(".")


class _Loader(yaml.BaseLoader):
    """Tells unquoted scalars from quoted ones, and interprets neither."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        # Text pasted from a web page or a paper is often spaced with these.
        self.buffer = self.buffer.replace("\N{NO-BREAK SPACE}", " ")


_Loader.add_implicit_resolver(_UNQUOTED, re.compile(""), None)


def read_document(path: Path) -> Document:
    """Read a study file, or raise an `InputError` that names the line."""
    document = Document(str(path))
    try:
        root = _compose(path)
        if root is not None:
            document.content = _Reader(document).read(root, (), root)
    except Problem as problem:
        raise document.error(problem) from None
    document.lines.pop((), None)  # what is wrong with the whole file has no line
    return document


def _compose(path: Path) -> yaml.Node | None:
    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
        if len(content) > limits.FILE_BYTES:
            raise Problem((), f"the file is larger than the limit of {limits.FILE_BYTES:,} bytes.")
        return yaml.compose(content, _Loader)
    except OSError as error:
        raise Problem((), f"the file cannot be read: {error.strerror}.") from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, error) from None
    except RecursionError:
        raise Problem((), _TOO_DEEP) from None


def _syntax_error(path: Path, error: yaml.MarkedYAMLError) -> InputError:
    where = str(path)
    if error.problem_mark:
        where += f", line {error.problem_mark.line + 1}"
    cause = str(error.problem)
    if error.context_mark:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    fix = "Check the indentation and the brackets, and quote text that has punctuation in it."
    if "'\\t'" in str(error.problem):
        fix = "Use spaces instead of tabs."
    return InputError(f"{where}: this is not valid YAML: {cause}. {fix}")


class _Entry(NamedTuple):
    key: yaml.Node
    value: yaml.Node


class _Reader:
    """Turns YAML's nodes into plain data, and notes their lines and spellings in the document."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._values_read = 0

    def read(self, node: yaml.Node, place: Place, start: yaml.Node) -> Any:
        """The value of `node`, whose line is that of `start`: its key, where it has one."""
        self._note_line(place, start)
        self._check_limits(place, len(place))
        if node.tag not in _PLAIN_TAGS:
            raise Problem(place, f"a study file takes no YAML tags. Remove {node.tag}, or quote the text.")
        if isinstance(node, yaml.MappingNode):
            entries = self._entries(node, place, len(place))
            return {name: self.read(value, (*place, name), key) for name, (key, value) in entries.items()}
        if isinstance(node, yaml.SequenceNode):
            return self._items(node, place)
        if node.tag != _UNQUOTED:
            return node.value
        self.document.unquoted[place] = node.value
        try:
            return read_scalar(node.value)
        except ValueError as error:
            raise Problem(place, str(error)) from None

    def _note_line(self, place: Place, node: yaml.Node) -> None:
        self.document.lines[place] = node.start_mark.line + 1

    def _check_limits(self, place: Place, depth: int) -> None:
        self._values_read += 1
        if depth > limits.DEPTH:
            raise Problem(place, _TOO_DEEP)
        if self._values_read > limits.VALUES:
            message = f"with its aliases written out, the file passes the limit of {limits.VALUES:,} values."
            raise Problem(place[:1], message)

    def _items(self, node: yaml.SequenceNode, place: Place) -> list[Any]:
        items = [self.read(item, (*place, index), item) for index, item in enumerate(node.value)]
        for index, (before, item) in enumerate(pairwise(node.value), start=1):
            if _is_cut_number(before, item):
                typed = f"{before.value},{item.value}"
                fix = "Write thousands with no comma, and decimals with a point."
                raise Problem((*place, index), f"{typed} would be read as two values. {fix}")
        return items

    def _entries(self, node: yaml.Node, place: Place, depth: int) -> dict[str, _Entry]:
        """A mapping's keys and values by name, with those that `<<` merges into it."""
        if not isinstance(node, yaml.MappingNode):
            raise Problem(place, "<< merges a mapping, or a list of mappings.")
        own: dict[str, _Entry] = {}
        for key, value in node.value:
            self._check_limits(place, depth)
            if not isinstance(key, yaml.ScalarNode):
                raise Problem(place, "a key must be plain text. Quote it if it has brackets.")
            if key.value in own:
                self._note_line((*place, key.value), key)
                first = own[key.value].key.start_mark.line + 1
                message = f"'{key.value}' is given twice, first on line {first}. Remove or rename one."
                raise Problem((*place, key.value), message)
            own[key.value] = _Entry(key, value)
        if _MERGE not in own:
            return own
        merged = own.pop(_MERGE).value
        sources = merged.value if isinstance(merged, yaml.SequenceNode) else [merged]
        inherited: dict[str, _Entry] = {}
        for source in sources:
            for name, entry in self._entries(source, place, depth + 1).items():
                inherited.setdefault(name, entry)
        return inherited | own


def _is_cut_number(before: yaml.Node, after: yaml.Node) -> bool:
    """Whether two entries of a list are what YAML makes of 1,000 or of 0,05."""
    only_a_comma_between = after.start_mark.index == before.end_mark.index + 1
    both_unquoted = before.tag == after.tag == _UNQUOTED
    return only_a_comma_between and both_unquoted and re.match(r"0[0-9]", after.value) is not None


def document_of(content: Mapping[str, Any]) -> Document:
    """A study given in Python, as the plain data that a file would hold."""
    document = Document("the study")
    try:
        document.content = _plain(content, (), document.objects)
    except Problem as problem:
        raise document.error(problem) from None
    return document


def _plain(value: Any, place: Place, objects: dict[str, bytes]) -> Any:
    if len(place) > limits.DEPTH:
        raise Problem(place, _TOO_DEEP)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {spelling(key): _plain(item, (*place, spelling(key)), objects) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        if len(value) > limits.COLUMNS:
            raise Problem(place, f"this list is longer than the limit of {limits.COLUMNS:,} values.")
        return [_plain(item, (*place, index), objects) for index, item in enumerate(value)]
    if isinstance(value, PurePath):
        return str(value)
    if value is None or isinstance(value, int | float | str):
        return value
    if not is_object(value):
        raise Problem(place, f"a study holds numbers, text, lists, mappings and functions, not {value!r}.")
    try:
        packed = pack_object(value)
    except Exception as error:
        raise Problem(place, f"this cannot be sent to a worker: {describe_error(error)}") from None
    objects[packed.use] = packed.pickled
    return packed.use
