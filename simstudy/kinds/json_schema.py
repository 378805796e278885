"""The JSON Schema of a study file, for editors. `python -m simstudy.kinds.json_schema` prints it."""

import json
from typing import Any

from pydantic.json_schema import models_json_schema

from simstudy.estimators.catalog import METHODS
from simstudy.kinds.regression.design import DesignSpec
from simstudy.kinds.regression.laws import LAWS, LawOptions
from simstudy.kinds.regression.origin import FurtherRows
from simstudy.kinds.regression.real import RealDataSpec
from simstudy.kinds.regression.slopes import SlopeList, SlopesSpec
from simstudy.study.schema import StudyFile, Tune, Use

Schema = dict[str, Any]

_FILLED_IN = {
    "anyOf": [
        {"type": "string", "pattern": r"^\$", "description": "The level of a factor of the grid."},
        {"type": "object", "required": ["formula"], "description": "Arithmetic on factors."},
    ]
}
_SPACED = {
    "type": "array",
    "items": {"type": "number"},
    "minItems": 3,
    "maxItems": 3,
    "description": "First, last, count.",
}


def study_schema() -> Schema:
    schema = StudyFile.model_json_schema()
    forms = {
        use: {name: model for name, law in LAWS.items() if (model := getattr(law, attribute))}
        for use, attribute in (("RowLaw", "row_schema"), ("NumberLaw", "number_schema"))
    }
    models: list[Any] = [DesignSpec, RealDataSpec, FurtherRows, SlopesSpec, SlopeList, LawOptions, Use, Tune]
    references, found = models_json_schema(
        [(model, "validation") for model in [*models, *(m for own in forms.values() for m in own.values())]]
    )
    filled, of = found["$defs"], {model: reference for (model, _), reference in references.items()}
    for use, own in forms.items():
        properties = filled["LawOptions"]["properties"] | {name: of[model] for name, model in own.items()}
        properties |= filled["FileSpec"]["properties"] if "file" in own else {}
        filled[use] = {
            "type": ["object", "string"],
            "description": "One law and its parameters: one of these, or any of scipy.stats.",
            "properties": json.loads(json.dumps(properties)),
        }
    filled["Slopes"] = {"anyOf": [of[SlopeList], of[SlopesSpec], {"type": "number"}]}
    filled["Use"]["properties"]["use"]["examples"] = list(METHODS)
    filled["Use"]["additionalProperties"] = {
        "if": {"type": "object", "required": ["tune", "by"]},
        "then": of[Tune],
    }
    filled["Generator"] = {
        "allOf": [of[Use]],
        "properties": {
            name: {"anyOf": [part, True]} for name, part in filled.pop("FurtherRows")["properties"].items()
        },
    }
    for definition in filled.values():
        _allow_references(definition)
    schema["$defs"] |= filled | {"FilledIn": _FILLED_IN}
    top = schema["properties"]
    top["data"]["anyOf"] = [of[DesignSpec], of[RealDataSpec], _defined("Generator"), _defined("FilledIn")]
    top["methods"]["additionalProperties"] = {"anyOf": [of[Use], {"type": "string"}]}
    top["grid"]["additionalProperties"] = {"properties": {"logspace": _SPACED, "linspace": _SPACED}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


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
    if form := schema.pop("form", None):  # checked by code of its own, not by its field
        schema = {"anyOf": [_defined(form), {"type": "null"}, *[{"type": "number"}] * (form == "NumberLaw")]}
    _allow_references(schema)
    return notes | {"anyOf": [*schema.get("anyOf", [schema]), _defined("FilledIn")]}


if __name__ == "__main__":
    print(json.dumps(study_schema(), indent=1))
