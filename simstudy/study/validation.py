"""Check plain data against a pydantic model, and say what is wrong in the file's own terms."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from simstudy.errors import unknown
from simstudy.records.keys import canonical
from simstudy.study.formulas import refuse_unfilled
from simstudy.study.problems import Place, Problem, UnknownKey
from simstudy.study.scalars import read_scalar, spelling


def _as_number(given: Any) -> Any:
    """Where only a number will do, "100" and 100.0 are 100."""
    refuse_unfilled(given)
    if isinstance(given, str):
        given = read_scalar(given)
    return canonical(given)


_LENIENT = BeforeValidator(_as_number)

Number = Annotated[float, Field(strict=True, allow_inf_nan=False), _LENIENT]
Positive = Annotated[float, Field(strict=True, allow_inf_nan=False, gt=0), _LENIENT]
Share = Annotated[float, Field(strict=True, ge=0, le=1), _LENIENT]
Correlation = Annotated[float, Field(strict=True, gt=-1, lt=1), _LENIENT]
Count = Annotated[int, Field(strict=True, ge=0), _LENIENT]
PositiveCount = Annotated[int, Field(strict=True, ge=1), _LENIENT]


def _as_text(value: Any) -> Any:
    """A level such as 100 or true is matched by its label."""
    return spelling(value) if isinstance(value, int | float) else value


def as_list(value: Any) -> Any:
    """A lone value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
Names = Annotated[tuple[Name, ...], BeforeValidator(as_list, json_schema_input_type=Name | list[Name])]

Model = TypeVar("Model", bound=BaseModel)

SEVERAL_VALUES = "To compare several values, list them under grid with a NAME, and write $NAME here."

_EXPECTED = {
    "model_type": "a mapping, written {key: value}",
    "dict_type": "a mapping, written {key: value}",
    "list_type": "a list, written [a, b]",
    "float_type": "a number",
    "int_type": "a whole number",
    "string_type": "text",
    "too_short": "at least one entry",
    "string_pattern_mismatch": "a name of lower-case letters, digits, - and _",
}


class Section(BaseModel):
    """A mapping in a study file. A key that it does not declare is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def validate(model: type[Model], content: Any, place: Place = ()) -> Model:
    """Check content against a model, or raise a `Problem` about its most telling mistake.

    Args:
        model: What the content should be.
        content: Plain data from a study.
        place: Where it stands in the study.
    """
    try:
        return model.model_validate(content)
    except ValidationError as failure:
        error = max(failure.errors(), key=lambda error: _relevance(content, error))
        inner = _within(content, error["loc"])
        place = (*place, *inner)
        if error["type"] == "extra_forbidden":
            raise UnknownKey(place, _unknown_key(model, error["loc"])) from None
        raise Problem(place, _message(error) + _mapping_advice(model, inner, error["type"])) from None


def _relevance(content: Any, error: ErrorDetails) -> tuple[bool, int, bool]:
    """A misspelt key explains a missing one, and a union's deepest complaint is about the form intended."""
    is_unknown_key = error["type"] == "extra_forbidden"
    depth = len(_within(content, error["loc"]))
    has_right_type = not error["type"].endswith("_type")
    return is_unknown_key, depth, has_right_type


def _within(content: Any, location: Place) -> Place:
    """Pydantic's location, less the steps that name a union's branch or a missing key."""
    place = []
    for step in location:
        in_list = isinstance(content, list) and isinstance(step, int)
        if in_list or (isinstance(content, dict) and step in content):
            place.append(step)
            content = content[step]
    return tuple(place)


def _unknown_key(model: type[BaseModel], location: Place) -> str:
    return unknown("key", str(location[-1]), _keys_at(model, location[:-1]))


def _mapping_advice(model: type[BaseModel], location: Place, kind: str) -> str:
    """The keys of the mapping that could stand where a plain value does."""
    keys = _keys_at(model, location) if kind in ("model_type", "literal_error") else []
    if not keys:
        return ""
    if location and location[-1] in keys:
        return f" Put {location[-1]} under a name of your choice, as in main: {{{location[-1]}: ...}}."
    return f" A mapping here has the keys: {', '.join(keys)}."


def _keys_at(model: type[BaseModel], location: Place) -> list[str]:
    schema = model.model_json_schema()
    return list(dict.fromkeys(_keys(schema, location, schema)))


def _message(error: ErrorDetails) -> str:
    kind = error["type"]
    if kind == "missing":
        return f"'{error['loc'][-1]}' is missing. Add it."
    if kind == "value_error":
        return str(error["ctx"]["error"])
    expected = _EXPECTED.get(kind) or error["msg"].removeprefix("Input should be ")
    found = "nothing" if error["input"] is None else f"'{spelling(error['input'])[:60]}'"
    return f"expected {expected}, but found {found}.{_way_to_list(kind, error['input'])}"


def _way_to_list(kind: str, given: Any) -> str:
    """Advice for someone who seems to have meant several values."""
    if isinstance(given, list) and kind in ("int_type", "float_type"):
        return f" {SEVERAL_VALUES}"
    if isinstance(given, str) and re.fullmatch(r"(c|seq)\(.*\)|[-\d.]+([ ,]+[-\d.]+)+", given):
        return " A list has brackets and commas, as in [20, 30]."
    return ""


def _keys(schema: dict[str, Any], location: Place, root: dict[str, Any]) -> Iterator[str]:
    """The keys that a JSON Schema allows at a location."""
    if "$ref" in schema:
        yield from _keys(root["$defs"][schema["$ref"].rpartition("/")[2]], location, root)
    for branch in schema.get("anyOf", ()):
        yield from _keys(branch, location, root)
    if not location:
        yield from schema.get("properties", ())
        return
    inner_schemas = [
        schema.get("properties", {}).get(location[0]),
        schema.get("items"),
        *schema.get("patternProperties", {}).values(),
        schema.get("additionalProperties"),
    ]
    for inner in inner_schemas:
        if isinstance(inner, dict):
            yield from _keys(inner, location[1:], root)
            return
