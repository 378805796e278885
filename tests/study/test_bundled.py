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
from simstudy.study.template import starting_files

ROOT = Path(__file__).parents[2]
PUBLISHED = json.loads((ROOT / "docs/study.schema.json").read_text())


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


@pytest.mark.parametrize("kind", ["regression", "python", "r"])
def test_each_start_meets_the_schema(tmp_path, kind):
    path, text = starting_files(tmp_path / "mine.yaml", kind)[0]
    path.write_text(text)
    assert not complaints(path)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*/*.yaml")), ids=lambda path: path.parent.name)
def test_each_example_meets_the_schema(path):
    assert not complaints(path)


@pytest.mark.parametrize(
    "changes", [{"seed:": "sead:"}, {"beta:": "betta:"}, {"sd: 6": "sd: -6"}, {"$n": "n"}]
)
def test_the_schema_catches_mistakes(study_file, changes):
    assert complaints(study_file(changes))


@pytest.mark.parametrize(
    ("part", "is_sound"),
    [
        ({"data": {"n": 9, "beta": [1], "family": "$family", "fixed": ["x", "beta"]}}, True),
        ({"data": {"n": 9, "beta": [1], "family": "binomial", "outliers": {"count": 1, "flip": True}}}, True),
        ({"data": {"file": "a.csv", "response": "y", "family": "poisson", "split": {"folds": "n"}}}, True),
        ({"data": {"use": "own.py:draw", "truth": {"effect": "$theta"}}}, True),
        ({"methods": {"A": {"use": "own.py:fit", "gives": ["B", "C"], "terms": {"effect": "x1"}}}}, True),
        ({"measures": [{"of": "reject", "alpha": "$alpha", "times": {"formula": "1 / n"}}]}, True),
        ({"data": {"n": 9, "beta": [1], "family": "logit"}}, False),
        ({"data": {"n": 9, "beta": [1], "fixed": ["y"]}}, False),
        ({"measures": [{"of": "me", "times": "twice"}]}, False),
    ],
)
def test_the_schema_knows_families_and_the_keys_beside_a_call(part, is_sound):
    study = {"replications": 1, "data": {"n": 9, "beta": [1]}, "methods": {"A": "oracle"}} | part
    assert Draft202012Validator(PUBLISHED).is_valid(study) == is_sound
