"""The JSON Schema of a study file, for editors. `python -m simstudy.study.json_schema` prints it."""

import json
from typing import Any

from pydantic.json_schema import models_json_schema

from simstudy.estimators.catalog import METHODS
from simstudy.study.data_schema import CovariateLaw, Data, ErrorLaw
from simstudy.study.file_schema import StudyFile, Use

Schema = dict[str, Any]

_REFERENCE = {"type": "string", "pattern": r"^\$", "description": "The level of a factor of the grid."}


def study_schema() -> Schema:
    schema = StudyFile.model_json_schema()
    filled = models_json_schema([(Data, "validation"), (Use, "validation")])[1]["$defs"]
    filled["Use"]["properties"]["use"]["examples"] = list(METHODS)
    for definition in filled.values():
        properties = definition["properties"]
        properties.update({name: _or_reference(part) for name, part in properties.items()})
    for law in (CovariateLaw.__name__, ErrorLaw.__name__):
        filled[law]["type"] = ["object", "string"]
    schema["$defs"] |= filled | {"Reference": _REFERENCE}
    schema["properties"]["data"]["anyOf"] = [_defined("Data"), _defined("Use"), _defined("Reference")]
    schema["properties"]["methods"]["additionalProperties"] = {"anyOf": [_defined("Use"), {"type": "string"}]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _defined(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _or_reference(schema: Schema) -> Schema:
    """Let `$factor` stand for this value, and for any item of it."""
    notes = {key: schema.pop(key) for key in ("title", "description", "default") if key in schema}
    branches = schema.get("anyOf", [schema])
    for branch in branches:
        if "items" in branch:
            branch["items"] = _or_reference(branch["items"])
    return notes | {"anyOf": [*branches, _defined("Reference")]}


if __name__ == "__main__":
    print(json.dumps(study_schema(), indent=1))
