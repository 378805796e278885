"""The studies that we ship, and the schema that editors check them with."""

import json
import math
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from simstudy.kinds.json_schema import study_schema
from simstudy.study.bundled import bundled_studies
from simstudy.study.document import read_document
from simstudy.study.load import load_study
from simstudy.study.template import TEMPLATE

PUBLISHED = json.loads((Path(__file__).parents[2] / "docs/study.schema.json").read_text())


def complaints(path):
    return [
        error.message for error in Draft202012Validator(PUBLISHED).iter_errors(read_document(path).content)
    ]


def test_the_published_schema_is_current():
    Draft202012Validator.check_schema(PUBLISHED)
    assert study_schema() == PUBLISHED, "run: python -m simstudy.kinds.json_schema > docs/study.schema.json"


@pytest.mark.parametrize("name", bundled_studies())
def test_a_bundled_study_loads_and_meets_the_schema(name):
    assert load_study(name).name == name
    assert not complaints(bundled_studies()[name])


def test_the_high_dimensional_axis_is_the_rate():
    for level in load_study("high_dimension").factors["shape"].values():
        assert level["rate"] == round(math.sqrt(math.log(level["d"]) / level["n"]), 4)


def test_the_template_loads_and_meets_the_schema(tmp_path):
    (tmp_path / "mine.yaml").write_text(TEMPLATE)
    assert len(load_study(tmp_path / "mine.yaml").scenarios) == 4
    assert not complaints(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    "changes", [{"seed:": "sead:"}, {"beta:": "betta:"}, {"sd: 6": "sd: -6"}, {"$n": "n"}]
)
def test_the_schema_catches_mistakes(study_file, changes):
    assert complaints(study_file(changes))
