"""The JSON Schema of a study file, for editors. `python -m simstudy.kinds.json_schema` prints it."""

import copy
import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from simstudy.estimators.catalog import METHODS
from simstudy.kinds.regression.design import DesignSpec
from simstudy.kinds.regression.laws import LAWS, LawOptions
from simstudy.kinds.regression.origin import FurtherRows
from simstudy.kinds.regression.real import RealDataSpec
from simstudy.kinds.regression.slopes import SlopeList, SlopesSpec
from simstudy.study.schema import StudyFile, Tune, Use

Schema = dict[str, Any]

_SECTIONS: list[type[BaseModel]] = [
    DesignSpec,
    RealDataSpec,
    FurtherRows,
    SlopesSpec,
    SlopeList,
    LawOptions,
    Use,
    Tune,
]
_FILLED_IN = {
    "anyOf": [
        {"type": "string", "pattern": r"^\$", "description": "The level of a factor of the grid."},
        {"type": "object", "required": ["formula"], "description": "Arithmetic on factors."},
    ]
}
_BESIDE_GENERATOR = {
    "truth": {
        "type": "object",
        "description": "The estimands and their true values. The generator then returns only the data.",
    }
}
_BESIDE_METHOD = {
    "gives": {"type": "array", "description": "The labels of the methods whose results one call returns."},
    "terms": {"type": "object", "description": "For each estimand, the fitted model's name for it."},
}
_SPACED = {
    "type": "array",
    "items": {"type": "number"},
    "minItems": 3,
    "maxItems": 3,
    "description": "First, last, count.",
}


def study_schema() -> Schema:
    """The schema of `StudyFile`, with those parts filled in that it leaves to the kinds and the plug-ins."""
    row_laws = {name: law.row_schema for name, law in LAWS.items() if law.row_schema}
    number_laws = {name: law.number_schema for name, law in LAWS.items() if law.number_schema}
    models = [*_SECTIONS, *row_laws.values(), *number_laws.values()]
    by_model_and_mode, generated = models_json_schema([(model, "validation") for model in models])
    references = {model: reference for (model, _), reference in by_model_and_mode.items()}

    definitions = generated["$defs"]
    options = definitions["LawOptions"]["properties"]
    row_forms = {name: references[model] for name, model in row_laws.items()}
    number_forms = {name: references[model] for name, model in number_laws.items()}
    # The reader's options stand beside `file`, and not under it.
    definitions["RowLaw"] = _law(options | row_forms | definitions["FileSpec"]["properties"])
    definitions["NumberLaw"] = _law(options | number_forms)
    definitions["Slopes"] = {"anyOf": [references[SlopeList], references[SlopesSpec], {"type": "number"}]}
    definitions["Use"]["properties"]["use"]["examples"] = list(METHODS)
    definitions["Use"]["additionalProperties"] = {
        "if": {"type": "object", "required": ["tune", "by"]},
        "then": references[Tune],
    }
    definitions["Generator"] = _call_with(definitions.pop("FurtherRows")["properties"] | _BESIDE_GENERATOR)
    definitions["Method"] = _call_with(_BESIDE_METHOD)
    for definition in definitions.values():
        _allow_references(definition)

    schema = StudyFile.model_json_schema()
    schema["$defs"] |= definitions | {"FilledIn": _FILLED_IN}
    measure_keys = schema["$defs"]["MeasureSpec"]["properties"]
    measure_keys["times"] = _or_reference(measure_keys["times"] | {"type": "number", "exclusiveMinimum": 0})
    keys = schema["properties"]
    keys["data"]["anyOf"] = [
        _defined(name) for name in ("DesignSpec", "RealDataSpec", "Generator", "FilledIn")
    ]
    keys["methods"]["additionalProperties"] = {"anyOf": [_defined("Method"), {"type": "string"}]}
    keys["grid"]["additionalProperties"] = {"properties": {"logspace": _SPACED, "linspace": _SPACED}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _law(properties: Schema) -> Schema:
    return {
        "type": ["object", "string"],
        "description": "One law and its parameters: one of these, or any of scipy.stats.",
        "properties": copy.deepcopy(properties),
    }


def _call_with(keys_beside: Schema) -> Schema:
    """`use`, its parameters, and these keys. Each may hold anything, as a parameter may share its name."""
    properties = {name: {"anyOf": [copy.deepcopy(part), True]} for name, part in keys_beside.items()}
    return {"allOf": [_defined("Use")], "properties": properties}


def _defined(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _allow_references(schema: Any) -> None:
    """Let `$factor` or a formula stand for any value within this one."""
    if not isinstance(schema, dict):
        return
    for branch in schema.get("anyOf", ()):
        _allow_references(branch)
    if "properties" in schema:
        schema["properties"] = {name: _or_reference(part) for name, part in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _or_reference(schema[key])


def _or_reference(schema: Schema) -> Schema:
    schema = dict(schema)
    notes = {key: schema.pop(key) for key in ("title", "description", "default") if key in schema}
    form = schema.pop("form", None)
    if form:  # the field takes anything, and code of its own checks it
        schema = {"anyOf": [_defined(form), {"type": "null"}]}
    if form == "NumberLaw":
        schema["anyOf"].append({"type": "number"})
    _allow_references(schema)
    return notes | {"anyOf": [*schema.get("anyOf", [schema]), _defined("FilledIn")]}


if __name__ == "__main__":
    print(json.dumps(study_schema(), indent=1))
